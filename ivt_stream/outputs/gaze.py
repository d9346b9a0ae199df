"""The `gaze` and `fixation` messages, for displays."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivt_stream.items import Note
from ivt_stream.messages.base import Event
from ivt_stream.messages.state import Gaze, OpenFixation
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.outputs.base import Output
from ivt_stream.pipeline import Pipeline
from ivt_stream.pipeline.pipeline import FIXATION_INTERVAL_US
from ivt_stream.samples import NO_TIME, Break, Setup
from ivt_stream.screen import Screen

#: A replay that is faster than real time sends the open fixation no more often than this.
_FIXATION_PAUSE_S = 0.02


class GazeOutput(Output):
    """Publishes the engine's trace in batches."""

    def __init__(self, publisher: Publisher, pipeline: Pipeline, interval_ms: float) -> None:
        self._publisher, self._engine = publisher, pipeline.engine
        self._interval_s = interval_ms / 1000
        self._screen = self._engine.setup.screen
        self._timer: asyncio.TimerHandle | None = None

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if not isinstance(item, bytes):
            if item is None or isinstance(item, Setup | Break):
                self._publish()
                self._screen = self._engine.setup.screen
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(self._interval_s, self._publish)

    def _publish(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if gaze := gaze_message(self._engine.take_trace(), self._screen):
            self._publisher.state(gaze)


class FixationOutput(Output):
    def __init__(self, publisher: Publisher, pipeline: Pipeline) -> None:
        self._publisher, self._pipeline = publisher, pipeline
        self._slot, self._published_s = 0, 0.0

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        state = self._pipeline.rest.state
        if state is None or (slot := state.time_us // FIXATION_INTERVAL_US) == self._slot:
            return
        if (now_s := perf_counter()) - self._published_s >= _FIXATION_PAUSE_S:
            self._slot, self._published_s = slot, now_s
            position = self._pipeline.engine.setup.screen.position(state.x_mm, state.y_mm)
            times = state.start_us, state.time_us - state.start_us
            self._publisher.state(
                OpenFixation(state.fixation_id, *times, *position, state.sure_start_us)
            )


def gaze_message(trace: NDArray[np.void], screen: Screen) -> Gaze | None:
    time_us = trace["time_us"].tolist()
    if NO_TIME in time_us:
        return gaze_message(trace[trace["time_us"] != NO_TIME], screen)
    if not time_us:
        return None
    sources, factors, powers, known = _units(screen)
    # All columns in one go, as each call into NumPy costs more than a batch's arithmetic.
    values = np.array([trace["x_mm"], trace["y_mm"], trace["velocity"]])[sources]
    lists = (np.rint(values * factors) / powers).tolist()
    columns: list[Any] = [column if ok else None for column, ok in zip(lists, known, strict=True)]
    return Gaze(time_us, *columns)


@lru_cache(maxsize=1)
def _units(screen: Screen) -> tuple[Any, Any, Any, list[bool]]:
    """For each column: what it is made from, its scale, its rounding, and whether it is known."""
    far_mm = 1e9  # so that rounding does not show in the scales
    scales = [*(unit and unit / far_mm for unit in screen.position(far_mm, far_mm)), 1.0]
    powers = 10.0 ** np.array([[6], [6], [3], [3], [2], [2], [2]])
    factors = np.array([[scale or 0] for scale in scales]) * powers
    return np.array([0, 1, 0, 1, 0, 1, 2]), factors, powers, [s is not None for s in scales]
