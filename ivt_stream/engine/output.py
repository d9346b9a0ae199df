"""From the kernel's output records to messages. Objects are made only when they are asked for."""

import math
import struct
from collections import namedtuple
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivt_stream.engine.kernel.labels import FIXATION, GAP, SACCADE, UNCLASSIFIED
from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.kernel.state.layout import dtype_of
from ivt_stream.engine.kernel.state.results import Kind, Output, Reason, TraceRow
from ivt_stream.messages import events
from ivt_stream.messages.base import Event
from ivt_stream.samples import NO_TIME, GazeState
from ivt_stream.screen import Screen

OUTPUT, TRACE = dtype_of(Output), dtype_of(TraceRow)

# `struct` reads one record several times sooner than NumPy does, which the live path notices.
_NAMES = OUTPUT.names or ()
_as_row: Any = namedtuple("Row", _NAMES)._make  # type: ignore[attr-defined]
_LAYOUT = struct.Struct("".join(OUTPUT[name].char for name in _NAMES))
_START, _END, _RETRACT, _TIMELINE, _RATE, _GAZE_STATE, _BLINK_START, _BLINK_END = map(int, Kind)
_STARTS = {FIXATION: events.FixationStart, SACCADE: events.SaccadeStart, GAP: events.GapStart}
_GAZE = {FIXATION: "resting", SACCADE: "moving", GAP: "lost", UNCLASSIFIED: "stopped"}
_REASONS: list[Any] = [reason.name for reason in Reason]


class Events:
    """What one call to the engine decided. Iterate over it for the messages, in order."""

    __slots__ = ("_data", "_screen")

    def __init__(self, data: bytes, screen: Screen) -> None:
        self._data = data
        self._screen = screen

    def __bool__(self) -> bool:
        return bool(self._data)

    def __iter__(self) -> Iterator[Event]:
        return (item for item in self.with_gaze_states() if not isinstance(item, GazeState))

    def with_gaze_states(self) -> list[Event | GazeState]:
        return [_message(_as_row(row), self._screen) for row in _LAYOUT.iter_unpack(self._data)]

    def ends(self) -> list[events.End]:
        """The final events, which tile the timeline."""
        rows = _LAYOUT.iter_unpack(self.finals.tobytes())
        return [_end(_as_row(row), self._screen) for row in rows]

    def blinks(self) -> list[events.BlinkEnd]:
        rows = _LAYOUT.iter_unpack(self._of_kind(_BLINK_END).tobytes())
        return [_blink(_as_row(row)) for row in rows]

    @property
    def finals(self) -> NDArray[np.void]:
        """The final events as one array: `id`, `label`, `start_us`, `end_us`, `sample_count`,
        and for fixations `x_mm` and `y_mm`."""
        return self._of_kind(_END)

    def _of_kind(self, kind: int) -> NDArray[np.void]:
        records = np.frombuffer(self._data, OUTPUT)
        return records.take(np.flatnonzero(records["kind"] == kind))


def _known(value: float, digits: int) -> float | None:
    return round(value, digits) if math.isfinite(value) else None


def _message(row: Output, screen: Screen) -> Event | GazeState:
    kind, now = row.kind, row.decided_us
    if kind == _START:
        position = screen.position(row.x_mm, row.y_mm)
        return _STARTS[row.label](row.id, row.start_us, *position, decided_us=now)
    if kind == _END:
        return _end(row, screen)
    if kind == _GAZE_STATE:
        positions = row.x_mm, row.y_mm, row.to_x_mm, row.to_y_mm
        sure_us = None if row.end_us == NO_TIME else row.end_us
        return GazeState(now, _GAZE[row.label], row.id, row.start_us, *positions, sure_us)
    if kind == _RETRACT:
        into = None if row.merged_into == NO_ID else row.merged_into
        return events.Retract(row.id, _REASONS[row.reason], into, decided_us=now)
    if kind == _BLINK_START:
        return events.BlinkStart(row.id, row.start_us, decided_us=now)
    if kind == _BLINK_END:
        return _blink(row)
    if kind == _TIMELINE:
        return events.Timeline(row.start_us, row.end_us, decided_us=now)
    return events.RateChange(round(row.rate_hz, 2), round(row.previous_rate_hz, 2), decided_us=now)


def _blink(row: Output) -> events.BlinkEnd:
    times = row.start_us, row.end_us, row.end_us - row.start_us
    method: Any = "openness" if row.from_openness else "gap"
    return events.BlinkEnd(row.id, *times, method, decided_us=row.decided_us)


def _end(row: Output, screen: Screen) -> events.End:
    times = row.id, row.start_us, row.end_us, row.end_us - row.start_us, row.sample_count
    if row.label == FIXATION:
        return events.FixationEnd(
            *times,
            *screen.position(row.x_mm, row.y_mm),
            _known(row.size_deg, 3),
            _known(row.pupil_mm, 3),
            (),
            row.overlaps_blink,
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
            row.overlaps_blink,
            decided_us=row.decided_us,
        )
    if row.label == GAP:
        cause: Any = "no_samples" if row.no_samples else "eyes_not_found"
        return events.GapEnd(*times, cause, row.likely_blink, decided_us=row.decided_us)
    return events.UnclassifiedEnd(*times, decided_us=row.decided_us)
