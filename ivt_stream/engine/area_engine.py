"""An engine together with areas of interest."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ivt_stream.areas.shapes import Shapes
from ivt_stream.areas.watch import AreaWatch
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.engine.engine import Engine, pack_sample
from ivt_stream.engine.output import Events
from ivt_stream.engine.plan import Latency
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import End
from ivt_stream.samples import (
    LOST_EYE,
    NO_TIME,
    SAMPLE,
    Break,
    GazeState,
    Samples,
    Setup,
    raw_gaze,
)

#: How often gaze is tested against the areas.
VISIT_INTERVAL_US = 5_000


class AreaEvents:
    """What one call decided, with the interface of `Events`."""

    __slots__ = ("_decided", "_parts")

    def __init__(self, parts: Sequence[Events], decided: list[Event | GazeState]) -> None:
        self._parts, self._decided = parts, decided

    def __bool__(self) -> bool:
        return any(True for _ in self)

    def __iter__(self) -> Iterator[Event]:
        return (item for item in self._decided if not isinstance(item, GazeState))

    def with_gaze_states(self) -> list[Event | GazeState]:
        return self._decided

    def ends(self) -> list[End]:
        return [item for item in self._decided if isinstance(item, End)]

    @property
    def finals(self) -> NDArray[np.void]:
        return np.concatenate([part.finals for part in self._parts])


class AreaEngine:
    """Takes what an `Engine` takes, and also gives the `aoi_*` events and each fixation's areas.

    Without `visits` it gives only the latter, which is much quicker. While there are no areas, it
    tells gaze states every `idle_interval_us`, or never.
    """

    def __init__(
        self,
        setup: Setup,
        settings: FilterSettings | None = None,
        trace: bool = False,
        labels: bool = False,
        visits: bool = True,
        idle_interval_us: int = 0,
    ) -> None:
        options = settings if isinstance(settings, Settings) else Settings()
        self.areas = AreaWatch(options, setup.screen, options.distance_mm)
        self.engine = Engine(setup, settings, trace, labels)
        self._visits, self._idle_interval_us = visits, idle_interval_us
        self._samples_before_restart = 0
        self._nothing = AreaEvents([self.engine.push_packed(b"")], [])
        self._choose_interval()

    def push(
        self,
        time_us: int,
        left: Sequence[float] = LOST_EYE,
        right: Sequence[float] = LOST_EYE,
        device_us: int = NO_TIME,
    ) -> AreaEvents:
        return self.push_packed(pack_sample(time_us, left, right, device_us))

    def push_packed(self, samples: bytes) -> AreaEvents:
        if self._visits and self.areas.has_boundaries:
            return self._push_across_boundaries(samples)
        events = self.engine.push_packed(samples)
        return self._follow(events) if events else self._nothing

    def push_block(self, samples: Samples) -> AreaEvents:
        if self._visits and self.areas.has_boundaries:
            return self._push_across_boundaries(np.asarray(samples, SAMPLE).tobytes())
        return self._follow(self.engine.push_block(samples))

    def feed(self, item: Samples | Setup | Break) -> AreaEvents:
        if not isinstance(item, Setup | Break):
            return self.push_block(item)
        if isinstance(item, Setup):
            self.areas.fit(item.screen, self.now_us)
        return self._follow(self.engine.feed(item))

    def flush(self) -> AreaEvents:
        events = self.engine.flush()
        decided = self.areas.follow(events.with_gaze_states())
        return AreaEvents([events], [*decided, *self.areas.close(self.now_us, "finished")])

    def restart(self, first_id: int) -> None:
        """After `flush`: as `Engine.restart`. The areas stay."""
        self._samples_before_restart = self.engine.counters["samples"]
        self.engine.restart(first_id)

    def set_areas(self, shapes: Shapes, time_us: int | None = None) -> list[Event]:
        """Replace the areas, as of `time_us` or the newest sample. Returns the visits' exits."""
        now_us = self.now_us
        exits = self.areas.replace(shapes, now_us if time_us is None else time_us, now_us)
        self._choose_interval()
        return exits

    def with_areas(self, events: AreaEvents) -> AreaEvents:
        """Every pushing call gives the areas' events by itself, so this has nothing to add."""
        return events

    def take_trace(self) -> NDArray[np.void]:
        return self.engine.take_trace()

    @property
    def now_us(self) -> int:
        """The time of the newest sample, or `NO_TIME` if none has come since the last restart."""
        has_samples = self.engine.counters["samples"] > self._samples_before_restart
        return self.engine.now_us if has_samples else NO_TIME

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

    def _choose_interval(self) -> None:
        if self._visits:
            interval_us = VISIT_INTERVAL_US if self.areas.shapes else self._idle_interval_us
            self.engine.tell_gaze_every(interval_us)

    def _follow(self, events: Events) -> AreaEvents:
        return AreaEvents([events], self.areas.follow(events.with_gaze_states()))

    def _push_across_boundaries(self, samples: bytes) -> AreaEvents:
        """A crossing comes before all else that its sample decides, however the blocks are cut."""
        parts: list[Events] = []
        decided: list[Event | GazeState] = []
        crossings = [
            (index * SAMPLE.itemsize, crossed)
            for index, gaze in enumerate(raw_gaze(samples, self.engine.settings.eye))
            if (crossed := self.areas.crossed(gaze))
        ]
        start = 0
        for end, crossed in chain(crossings, [(len(samples), [])]):
            if end > start or not parts:
                parts.append(self.engine.push_packed(samples[start:end]))
                decided += self.areas.follow(parts[-1].with_gaze_states()) if parts[-1] else ()
            decided += crossed
            start = end
        return AreaEvents(parts, decided)
