"""The filter for those who want a label for each sample."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine.engine import Engine
from ivt_stream.engine.final_labels import LABELLED as LABELLED
from ivt_stream.engine.output import Events
from ivt_stream.engine.plan import Latency
from ivt_stream.samples import LOST_EYE, NO_TIME, Break, Samples, Setup


class Labeller:
    """Takes samples as an `Engine` does, and `take` gives them back with their final events."""

    def __init__(self, setup: Setup, settings: FilterSettings | None = None) -> None:
        self.engine = Engine(setup, settings, labels=True)

    def push(
        self,
        time_us: int,
        left: Sequence[float] = LOST_EYE,
        right: Sequence[float] = LOST_EYE,
        device_us: int = NO_TIME,
    ) -> Events:
        return self.engine.push(time_us, left, right, device_us)

    def push_block(self, samples: Samples) -> Events:
        return self.engine.push_block(samples)

    def feed(self, item: Samples | Setup | Break) -> Events:
        return self.engine.feed(item)

    def flush(self) -> Events:
        return self.engine.flush()

    def take(self) -> NDArray[np.void]:
        """The trace rows settled since the last call, with `event_label` and `event_id`."""
        return self.engine.take_labels()

    @property
    def counters(self) -> dict[str, int]:
        return self.engine.counters

    @property
    def rate_hz(self) -> float:
        return self.engine.rate_hz

    @property
    def velocity_method(self) -> str:
        return self.engine.velocity_method

    @property
    def latency(self) -> Latency:
        return self.engine.latency
