"""A visit begins when gaze rests in an area, and outlasts blinks and noise at the border."""

from dataclasses import dataclass
from typing import Literal

from ivt_stream.areas.shapes import Shapes
from ivt_stream.config.areas import AreaSettings
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import AoiDwell, AoiEnter, AoiExit
from ivt_stream.samples import GazeState

#: Beyond the margin, gaze must rest this long to have left, as a closing eyelid can feign a short
#: rest. In another area that is this many margins away, it has left at once.
STRAY_US, FAR_MARGINS = 60_000, 4

#: After a blink, the opening eyelid displaces gaze for this long.
LID_US = 100_000

Reason = Literal["left", "lost", "replaced", "finished"]


@dataclass(slots=True)
class _Visit:
    enter_us: int
    #: When gaze last rested in the area, and in which fixation.
    rested_us: int
    fixation_id: int
    #: For how much of the visit the eyes were lost.
    lost_us: int = 0
    dwell: AoiDwell | None = None


class Visits:
    def __init__(self, shapes: Shapes, settings: AreaSettings, since_us: int) -> None:
        self._shapes = shapes
        self._margin_mm, self._grace_us = settings.aoi_margin_mm, settings.aoi_grace_ms * 1000
        self._open: dict[str, _Visit] = {}
        #: When gaze last rested anywhere, and when the last state of any kind came.
        self._rested_us = self._state_us = since_us
        self._where, self._was_lost = (0.0, 0.0), False
        #: Until then an opening eyelid may displace gaze.
        self._trusted_us = since_us

    def follow(self, state: GazeState) -> list[Event]:
        lost = state.gaze == "lost"
        if lost or self._was_lost:
            for visit in self._open.values():
                visit.lost_us += state.time_us - self._state_us
        self._state_us, self._was_lost = state.time_us, lost
        if state.gaze == "resting":
            return self._rest(state)
        if state.gaze == "stopped":
            return self.close(state.time_us, "lost")
        if lost and state.time_us - self._rested_us > STRAY_US:
            self._trusted_us = state.time_us + LID_US
        return self._expire(state.time_us, "lost" if lost else "left")

    def close(self, now_us: int, reason: Reason) -> list[Event]:
        return [self._exit(name, reason, now_us) for name in list(self._open)]

    def dwells(self) -> tuple[AoiDwell, ...]:
        """Those of the areas that hold the place where gaze last rested."""
        return tuple(
            visit.dwell
            for name, visit in self._open.items()
            if visit.dwell and self._shapes.outside_mm(name, *self._where) <= self._margin_mm
        )

    def _rest(self, state: GazeState) -> list[Event]:
        now_us, fixation_id, start_us = state.time_us, state.fixation_id, state.start_us
        self._where = where = state.recent_x_mm, state.recent_y_mm
        events = self._expire(now_us, "lost") if now_us - self._rested_us > STRAY_US else []
        inside = self._shapes.containing(*where)
        arrives = now_us >= self._trusted_us and any(name not in self._open for name in inside)
        for name, visit in list(self._open.items()):
            outside_mm = 0 if name in inside else self._shapes.outside_mm(name, *where)
            stray_us = now_us - max(visit.rested_us, start_us, self._trusted_us)
            if outside_mm <= self._margin_mm:
                visit.rested_us, visit.fixation_id = now_us, fixation_id
            elif stray_us >= STRAY_US or (arrives and outside_mm > FAR_MARGINS * self._margin_mm):
                events.append(self._exit(name, "left", now_us))
        for name in inside:
            if name not in self._open:
                # A fixation that drifts in, or is older than the area, counts only from now.
                enter_us = start_us if start_us >= self._rested_us else now_us
                self._open[name] = _Visit(enter_us, now_us, fixation_id)
                events.append(AoiEnter(name, enter_us, enter_us, fixation_id, decided_us=now_us))
        for name, visit in self._open.items():
            if not visit.dwell and visit.rested_us == now_us and self._has_dwelt(name, visit):
                visit.dwell = AoiDwell(name, visit.enter_us, now_us, fixation_id, decided_us=now_us)
                events.append(visit.dwell)
        self._rested_us = now_us
        return events

    def _has_dwelt(self, name: str, visit: _Visit) -> bool:
        """A blink counts toward the dwell, as long as the eyes were seen for most of the visit."""
        dwell_us = self._shapes.by_name[name].area.dwell_ms * 1000
        passed_us = visit.rested_us - visit.enter_us
        seen_us = passed_us - visit.lost_us
        return seen_us >= dwell_us or (passed_us >= dwell_us and seen_us > visit.lost_us)

    def _expire(self, now_us: int, reason: Reason) -> list[Event]:
        over = [name for name, v in self._open.items() if now_us - v.rested_us > self._grace_us]
        return [self._exit(name, reason, now_us) for name in over]

    def _exit(self, name: str, reason: Reason, now_us: int) -> Event:
        visit = self._open.pop(name)
        times = visit.enter_us, visit.rested_us
        return AoiExit(name, *times, visit.fixation_id, reason, decided_us=now_us)
