"""Puts each item through the pipeline, and hands it with its events to every output."""

from collections.abc import Callable, Sequence

import numpy as np

from ivt_stream.areas.shapes import Shapes
from ivt_stream.errors import UserError
from ivt_stream.items import Item, Note
from ivt_stream.messages.base import Event
from ivt_stream.outputs.base import Output
from ivt_stream.pipeline import Pipeline


class Flow:
    """The outputs are served in their order, so the one that must be quickest comes first."""

    def __init__(
        self, pipeline: Pipeline, outputs: Sequence[Output], stamp: Callable[[Event], None]
    ) -> None:
        self.pipeline, self._outputs, self._stamp = pipeline, outputs, stamp
        self.finished = False

    def begin(self) -> None:
        self._hand_on(self.pipeline.engine.setup, ())

    def feed_packed(self, samples: bytes) -> None:
        self._hand_on(samples, self.pipeline.feed_packed(samples))

    def feed(self, item: Item, shapes: Shapes | None = None) -> None:
        """Raises `UserError`, and changes nothing, if the item does not fit."""
        if self.finished:
            raise UserError("the run has finished")
        if isinstance(item, np.ndarray):
            self.feed_packed(item.tobytes())
        else:
            self._hand_on(item, self.pipeline.feed(item, shapes))

    def finish(self) -> None:
        self.finished = True
        self._hand_on(None, self.pipeline.finish())

    def _hand_on(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        for event in events:
            self._stamp(event)
        for output in self._outputs:
            output.receive(item, events)
