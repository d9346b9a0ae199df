"""From the kernel's output records to messages. Objects are made only when they are asked for."""

import math
import struct
from collections import namedtuple
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivt_stream.engine.labels import FIXATION, GAP, SACCADE, UNCLASSIFIED
from ivt_stream.engine.state import NO_ID, OUTPUT, Kind, Reason
from ivt_stream.messages import events
from ivt_stream.messages.base import Event
from ivt_stream.screen import Screen

# `struct` reads one record several times sooner than NumPy does, which the live path notices.
_NAMES = OUTPUT.names or ()
_Row: Any = namedtuple("_Row", _NAMES)  # type: ignore[misc]
_LAYOUT = struct.Struct("".join(OUTPUT[name].char for name in _NAMES))
_START, _END, _RETRACT, _TIMELINE, _RATE, _LOOK = map(int, Kind)
_STARTS = {FIXATION: events.FixationStart, SACCADE: events.SaccadeStart, GAP: events.GapStart}
_GAZE = {FIXATION: "resting", SACCADE: "moving", GAP: "lost", UNCLASSIFIED: "stopped"}
_REASONS: list[Any] = [reason.name for reason in Reason]


class Look(NamedTuple):
    """What gaze does, as far as is known at `time_us`. The other fields hold while it rests:
    the open fixation's mean position, and its position of late."""

    time_us: int
    gaze: str  # resting, moving, lost or stopped
    fixation_id: int
    start_us: int
    x_mm: float
    y_mm: float
    recent_x_mm: float
    recent_y_mm: float


class Events:
    """What one call to the engine decided. Iterate over it for the messages, in order."""

    __slots__ = ("_data", "_screen")

    def __init__(self, data: bytes, screen: Screen) -> None:
        self._data = data
        self._screen = screen

    def __bool__(self) -> bool:
        return bool(self._data)

    def __iter__(self) -> Iterator[Event]:
        return (item for item in self.with_looks() if not isinstance(item, Look))

    def with_looks(self) -> list[Event | Look]:
        return [_message(_Row._make(row), self._screen) for row in _LAYOUT.iter_unpack(self._data)]

    def ends(self) -> list[events.End]:
        rows = _LAYOUT.iter_unpack(self.finals.tobytes())
        return [_end(_Row._make(row), self._screen) for row in rows]

    @property
    def finals(self) -> NDArray[np.void]:
        """The final events as one array: `id`, `label`, `start_us`, `end_us`, `sample_count`,
        and for fixations `x_mm` and `y_mm`."""
        records = np.frombuffer(self._data, OUTPUT)
        return records.take(np.flatnonzero(records["kind"] == _END))


def _known(value: float, digits: int) -> float | None:
    return round(value, digits) if math.isfinite(value) else None


def _message(row: Any, screen: Screen) -> Event | Look:
    kind, now = row.kind, row.decided_us
    if kind == _START:
        position = screen.position(row.x_mm, row.y_mm)
        return _STARTS[row.label](row.id, row.start_us, *position, row.late, decided_us=now)
    if kind == _END:
        return _end(row, screen)
    if kind == _LOOK:
        positions = row.x_mm, row.y_mm, row.to_x_mm, row.to_y_mm
        return Look(now, _GAZE[row.label], row.id, row.start_us, *positions)
    if kind == _RETRACT:
        into = None if row.merged_into == NO_ID else row.merged_into
        return events.Retract(row.id, _REASONS[row.reason], into, decided_us=now)
    if kind == _TIMELINE:
        return events.Timeline(row.start_us, row.end_us, decided_us=now)
    return events.RateChange(round(row.rate_hz, 2), round(row.previous_rate_hz, 2), decided_us=now)


def _end(row: Any, screen: Screen) -> events.End:
    times = row.id, row.start_us, row.end_us, row.end_us - row.start_us, row.sample_count
    if row.label == FIXATION:
        return events.FixationEnd(
            *times,
            *screen.position(row.x_mm, row.y_mm),
            _known(row.size_deg, 3),
            _known(row.pupil_mm, 3),
            (),
            decided_us=row.decided_us,
        )
    if row.label == SACCADE:
        direction = math.degrees(math.atan2(row.y_mm - row.to_y_mm, row.to_x_mm - row.x_mm))
        return events.SaccadeEnd(
            *times,
            *screen.position(row.x_mm, row.y_mm),
            *screen.position(row.to_x_mm, row.to_y_mm),
            _known(row.size_deg, 3),
            _known(row.peak_velocity, 2),
            _known(row.mean_velocity, 2),
            _known(round(direction, 1) % 360, 1),
            row.touches_gap,
            decided_us=row.decided_us,
        )
    if row.label == GAP:
        cause: Any = "no_samples" if row.no_samples else "eyes_not_found"
        return events.GapEnd(*times, cause, row.likely_blink, decided_us=row.decided_us)
    return events.UnclassifiedEnd(*times, decided_us=row.decided_us)
