"""What each step of a validation and of a calibration does. Places are display fractions."""

import asyncio
from collections.abc import Callable
from math import dist
from typing import Literal, TypeAlias

from msgspec.structs import replace

from ivt_stream.messages.procedures import (
    Calibration,
    CalibrationPoint,
    CalibrationResult,
    Validation,
    ValidationPoint,
)
from ivt_stream.samples import Samples, Setup
from ivt_stream.service.procedures.watch import Watch
from ivt_stream.sources.base import Calibrator, Source
from ivt_stream.validation.measures import measure_point, summarise, with_accuracy

Place: TypeAlias = tuple[float, float]

#: The tracker takes whatever gaze it gets, so the eyes must have arrived before it collects.
_BEFORE_COLLECTING_US = 800_000
#: A tracker keeps places as 32-bit floats, and so returns them slightly changed.
_SAME_PLACE = 1e-5


class Validating:
    def __init__(
        self,
        kind: Literal["validation", "drift_check"],
        limit_deg: float,
        duration_ms: float,
        source: Source,
        watch: Watch,
        setup: Callable[[], Setup],
    ) -> None:
        self.kind = kind
        self.points: dict[Place, ValidationPoint] = {}
        self._limit_deg, self._duration_us = limit_deg, round(duration_ms * 1000)
        self._source, self._watch, self._setup = source, watch, setup
        self._start_us = source.now_us()

    async def point(self, place: Place) -> ValidationPoint:
        shown_us = self._source.now_us()
        end_us = shown_us + self._duration_us
        samples = await self._watch.samples(shown_us, end_us)
        self.points[place] = await asyncio.to_thread(
            measure_point, samples, self._setup(), *place, shown_us, end_us
        )
        return self.points[place]

    async def discard(self, place: Place) -> None:
        del self.points[place]

    async def compute(self) -> Validation:
        points = list(self.points.values())
        return summarise(points, self.kind, self._limit_deg, self._start_us, self._source.now_us())


class Calibrating:
    kind = "calibration"

    def __init__(
        self, tracker: Calibrator, source: Source, watch: Watch, setup: Callable[[], Setup]
    ) -> None:
        self.tracker = tracker
        #: For each target, the samples from just before the tracker collected its own.
        self.points: dict[Place, Samples] = {}
        #: The points of the calibration that the tracker uses now, if that is a new one.
        self.applied: tuple[CalibrationPoint, ...] | None = None
        self._source, self._watch, self._setup = source, watch, setup
        self._result: CalibrationResult | None = None

    async def point(self, place: Place) -> dict[str, float | bool]:
        self._result = None
        if place in self.points:
            await self.tracker.discard(*place)
        shown_us = self._source.now_us()
        self.points[place] = await self._watch.samples(shown_us, shown_us + _BEFORE_COLLECTING_US)
        return {"x": place[0], "y": place[1], "enough_data": await self.tracker.collect(*place)}

    async def discard(self, place: Place) -> None:
        self._result = None
        await self.tracker.discard(*place)
        del self.points[place]

    async def compute(self) -> CalibrationResult:
        if self._result is None:
            used = await self.tracker.compute_calibration()
            points = tuple(self._result_at(place, used or ()) for place in self.points)
            if used is not None:
                self.applied = points
            passed = all(point.enough_data for point in points)
            self._result = CalibrationResult(used is not None, passed, points)
        return self._result

    def _result_at(self, place: Place, used: tuple[CalibrationPoint, ...]) -> CalibrationPoint:
        """A tracker leaves out the points for which it has no data."""
        for point in used:
            if dist(place, (point.x, point.y)) < _SAME_PLACE:
                point = replace(point, x=place[0], y=place[1])
                return with_accuracy(point, self.points[place], self._setup())
        return CalibrationPoint(*place, 0, 0, None, None, None, None)


def calibration_event(
    time_us: int,
    state: Literal["started", "applied", "unchanged", "loaded"],
    points: tuple[CalibrationPoint, ...] = (),
) -> Calibration:
    return Calibration(time_us, state, "client", points, decided_us=time_us)
