"""One time axis for a recording whose clock may jump back, and spans of time on it."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivt_stream.messages.events import Timeline


class Span(NamedTuple):
    start_us: int
    end_us: int


def without(span: Span, holes: Sequence[Span]) -> list[Span]:
    """What is left of a span. The holes are in time order and do not overlap."""
    parts, start_us = [], span.start_us
    for index in range(bisect_right(holes, start_us, key=lambda hole: hole.end_us), len(holes)):
        hole = holes[index]
        if hole.start_us >= span.end_us:
            break
        parts.append(Span(start_us, hole.start_us))
        start_us = hole.end_us
    parts.append(Span(start_us, span.end_us))
    return [part for part in parts if part.start_us < part.end_us]


class _Step(NamedTuple):
    """The sample with this number is earlier than the one before it."""

    number: int
    from_us: int
    to_us: int


class TimeAxis:
    """After a jump back, times are shifted so that they go on where the earlier ones ended.

    Without a jump, which is the usual case, every shift is 0.
    """

    def __init__(self) -> None:
        self.sample_count = 0
        self.newest_us: int | None = None
        self._steps_back: list[_Step] = []
        self._jumps: list[_Step] = []
        self._shifts_us = [0]

    @property
    def shift_us(self) -> int:
        """For the final events that the filter gives now."""
        return self._shifts_us[-1]

    def add_samples(self, time_us: NDArray[np.int64]) -> None:
        if not len(time_us):
            return
        if self.newest_us is not None and time_us[0] < self.newest_us:
            self._steps_back.append(_Step(self.sample_count, self.newest_us, int(time_us[0])))
        for at in np.flatnonzero(time_us[1:] < time_us[:-1]).tolist():
            step = _Step(self.sample_count + at + 1, int(time_us[at]), int(time_us[at + 1]))
            self._steps_back.append(step)
        self.sample_count += len(time_us)
        self.newest_us = int(time_us[-1])

    def add_jump(self, event: Timeline) -> None:
        """The filter tells a jump from a stray time only some samples later."""
        unknown = _Step(self.sample_count, event.previous_end_us, event.start_us)
        steps = self._steps_back
        jump = min(steps, key=lambda step: abs(step.to_us - event.start_us), default=unknown)
        self._steps_back = [step for step in steps if step.number > jump.number]
        self._jumps.append(jump)
        self._shifts_us.append(self.shift_us + event.previous_end_us - event.start_us)

    def shift_of_note(self, time_us: int, samples_before: int) -> int:
        passed = bisect_right(self._jumps, samples_before, key=lambda jump: jump.number)
        if passed and (jump := self._jumps[passed - 1]).number == samples_before:
            # A note right at the jump belongs to the side whose time is nearer to its own.
            passed -= abs(time_us - jump.from_us) < abs(time_us - jump.to_us)
        return self._shifts_us[passed]

    def shifts_of_samples(self, first: int, count: int) -> NDArray[np.int64] | int:
        if not self._jumps:
            return 0
        numbers = np.arange(first, first + count)
        passed = np.searchsorted([jump.number for jump in self._jumps], numbers, side="right")
        return np.array(self._shifts_us, np.int64)[passed]
