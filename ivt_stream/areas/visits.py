"""A visit begins when gaze rests in an area, and outlasts blinks and noise at the border."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ivt_stream.areas.shapes import Shapes
from ivt_stream.config.areas import AreaSettings
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import AoiDwell, AoiEnter, AoiExit

#: Beyond the margin, gaze must rest this long to have left, as a closing eyelid can feign a short
#: rest. In another area that is this many margins away, it has left at once.
STRAY_US, FAR_MARGINS = 60_000, 4

#: After a blink, the opening eyelid displaces gaze for this long.
LID_US = 100_000

Reason = Literal["left", "lost", "replaced", "finished"]


class Rest(NamedTuple):
    """Gaze rests here at `time_us`, in the fixation that began at `start_us`."""

    time_us: int
    fixation_id: int
    start_us: int
    x_mm: float
    y_mm: float


@dataclass(slots=True)
class _Visit:
    enter_us: int
    seen_us: int
    fixation_id: int
    dwelt: bool = False


class Visits:
    def __init__(self, shapes: Shapes, settings: AreaSettings, since_us: int) -> None:
        self.shapes, self.since_us = shapes, since_us
        self._margin_mm, self._grace_us = settings.aoi_margin_mm, settings.aoi_grace_ms * 1000
        self._open: dict[str, _Visit] = {}
        self._before_us = self._trusted_us = since_us

    def rest(self, rest: Rest) -> list[Event]:
        now_us, fixation_id, start_us, x_mm, y_mm = rest
        events = self._expire(now_us, "lost") if now_us - self._before_us > STRAY_US else []
        inside = self.shapes.containing(x_mm, y_mm)
        arrives = now_us >= self._trusted_us and any(name not in self._open for name in inside)
        for name, visit in list(self._open.items()):
            outside_mm = 0 if name in inside else self.shapes.outside_mm(name, x_mm, y_mm)
            if outside_mm <= self._margin_mm:
                visit.seen_us, visit.fixation_id = now_us, fixation_id
            elif (arrives and outside_mm > FAR_MARGINS * self._margin_mm) or now_us - max(
                visit.seen_us, start_us, self._trusted_us
            ) >= STRAY_US:
                events.append(self._exit(name, "left", now_us))
        for name in inside:
            if name not in self._open:
                # A fixation that drifts in, or is older than the area, counts only from now.
                enter_us = start_us if start_us >= self._before_us else now_us
                self._open[name] = _Visit(enter_us, now_us, fixation_id)
                events.append(AoiEnter(name, enter_us, enter_us, fixation_id, decided_us=now_us))
        for name, visit in self._open.items():
            if not visit.dwelt and visit.seen_us == now_us:
                visit.dwelt = now_us - visit.enter_us >= self.shapes.areas[name].dwell_ms * 1000
                if visit.dwelt:
                    dwell = AoiDwell(name, visit.enter_us, now_us, fixation_id, decided_us=now_us)
                    events.append(dwell)
        self._before_us = now_us
        return events

    def away(self, now_us: int, reason: Reason) -> list[Event]:
        """Gaze rests nowhere."""
        if reason == "lost" and now_us - self._before_us > STRAY_US:
            self._trusted_us = now_us + LID_US
        return self._expire(now_us, reason)

    def _expire(self, now_us: int, reason: Reason) -> list[Event]:
        over = [name for name, v in self._open.items() if now_us - v.seen_us > self._grace_us]
        return [self._exit(name, reason, now_us) for name in over]

    def close(self, now_us: int, reason: Reason) -> list[Event]:
        return [self._exit(name, reason, now_us) for name in list(self._open)]

    def _exit(self, name: str, reason: Reason, now_us: int) -> Event:
        visit = self._open.pop(name)
        times = visit.enter_us, visit.seen_us
        return AoiExit(name, *times, visit.fixation_id, reason, decided_us=now_us)
