"""Keeps the one procedure that may be open, and sees to it that each one ends."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.items import BeginSession, EndSession, Item, Note, Outcome
from ivt_stream.loop import cancel
from ivt_stream.messages.base import Event
from ivt_stream.messages.control import Request
from ivt_stream.messages.procedures import (
    MAX_CALIBRATION_BYTES,
    MAX_POINTS,
    CalibrateRequest,
    Calibration,
    CheckDriftRequest,
    LookAtRequest,
    ValidateRequest,
    Validation,
)
from ivt_stream.outputs.base import Output
from ivt_stream.samples import Setup
from ivt_stream.service.procedures.steps import Calibrating, Place, Validating, calibration_event
from ivt_stream.service.procedures.watch import Watch
from ivt_stream.sources.base import Calibrator, Source, Steerable
from ivt_stream.units import Frame, frame

log = logging.getLogger(__name__)

REQUESTS: dict[str, type[Request]] = {
    "validate": ValidateRequest,
    "check_drift": CheckDriftRequest,
    "calibrate": CalibrateRequest,
    "look_at": LookAtRequest,
}

#: Base64 makes a saved calibration a third longer.
MAX_REQUEST_BYTES = dict.fromkeys(REQUESTS, 2**10) | {"calibrate": MAX_CALIBRATION_BYTES * 3 // 2}

#: A procedure that gets no step for this long is given up.
IDLE_S = 300.0


class Procedures(Output):
    def __init__(
        self, source: Source, feed: Callable[[Item], object], setup: Callable[[], Setup]
    ) -> None:
        self._source, self._feed, self._setup = source, feed, setup
        self._watch = Watch(source)
        self._open: Validating | Calibrating | None = None
        #: The `client_id` of whoever started the open procedure.
        self.owner: str | None = None
        #: Why the last procedure ended, if it was given up.
        self._given_up = ""
        self._one_step = asyncio.Lock()
        #: Gives the open procedure up when no step comes, or at once if it is doomed.
        self._deadline: asyncio.Task[None] | None = None
        #: Why the open procedure is to be given up as soon as no step is under way.
        self._doomed: str | None = None
        self._run_ended = False

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if item is None:
            self._run_ended = True
        elif self._open is None:
            return
        elif isinstance(item, bytes):
            self._watch.add(item)
        elif isinstance(item, BeginSession | EndSession):
            # What has been measured belongs to the participant before.
            self._doom("a session began or ended")
            if not self._one_step.locked():
                self._set_deadline()

    async def obey(self, request: Request) -> dict[str, Any] | None:
        """Returns the reply's `result`. Raises `UserError` to refuse the request."""
        if isinstance(request, LookAtRequest):
            self._look_at(request)
            return None
        assert isinstance(request, ValidateRequest | CheckDriftRequest | CalibrateRequest)
        async with self._one_step:
            try:
                await self._give_up_if_doomed()
                if isinstance(request, CheckDriftRequest):
                    result: object = await self._check_drift(request)
                else:
                    result = await self._step(request)
            finally:
                self._set_deadline()
        as_json: dict[str, Any] | None = msgspec.to_builtins(result)
        return as_json

    async def abandon(self) -> None:
        """Give up the open procedure, since its owner has died or the run is ending."""
        self._doom("its script or the run had ended")
        async with self._one_step:
            await self._give_up_if_doomed()

    async def close(self) -> None:
        await self.abandon()
        if self._deadline:
            await cancel(self._deadline)

    async def _step(self, request: ValidateRequest | CalibrateRequest) -> object:
        if request.step == "start":
            await self._start(request)
            return None
        if isinstance(request, CalibrateRequest) and request.step in ("save", "load"):
            return await self._save_or_load(request)
        if request.step == "cancel" and self._open is None:
            return None
        procedure = self._continued_by(request)
        if request.step == "cancel":
            await self._end()
            return None
        if request.step == "point":
            return await self._point(procedure, _place_in(request))
        if request.step == "discard":
            if (place := _place_in(request)) not in procedure.points:
                raise UserError(f"the {procedure.kind} has no point at {place[0]}, {place[1]}")
            await procedure.discard(place)
            return None
        if not procedure.points:
            raise UserError(f"the {procedure.kind} has no point yet; send one, or cancel")
        return await (procedure.compute() if request.step == "compute" else self._finish(procedure))

    async def _start(self, request: ValidateRequest | CalibrateRequest) -> None:
        if isinstance(request, ValidateRequest):
            self._begin(self._validating(request), request)
            return
        tracker = self._tracker()
        self._begin(Calibrating(tracker, self._source, self._watch, self._setup), request)
        try:
            await tracker.enter_calibration()
        except UserError:
            self._open = self.owner = None
            raise
        self._publish(calibration_event(self._source.now_us(), "started"))

    async def _check_drift(self, request: CheckDriftRequest) -> object:
        self._begin(procedure := self._validating(request), request)
        try:
            await self._point(procedure, _place_in(request))
            return await self._finish(procedure)
        finally:
            await self._end()

    def _validating(self, request: ValidateRequest | CheckDriftRequest) -> Validating:
        return Validating(
            "validation" if isinstance(request, ValidateRequest) else "drift_check",
            request.limit_deg,
            request.duration_ms,
            self._source,
            self._watch,
            self._setup,
        )

    def _begin(self, procedure: Validating | Calibrating, request: Request) -> None:
        self._check_none_open()
        self._fractions()
        self._open, self.owner = procedure, request.client_id
        self._given_up, self._doomed = "", None

    def _continued_by(
        self, request: ValidateRequest | CalibrateRequest
    ) -> Validating | Calibrating:
        kind = "validation" if isinstance(request, ValidateRequest) else "calibration"
        if self._open is None or self._open.kind != kind:
            raise UserError(self._given_up or f"no {kind} is open; send the step start first")
        if self.owner not in (None, request.client_id):
            raise UserError(f"the open {kind} belongs to another client")
        return self._open

    async def _point(self, procedure: Validating | Calibrating, place: Place) -> object:
        if place not in procedure.points and len(procedure.points) >= MAX_POINTS:
            raise UserError(f"a {procedure.kind} can have at most {MAX_POINTS} points")
        self._show_target(self._fractions().to_mm(*place))
        result = await procedure.point(place)
        await self._give_up_if_doomed()
        if self._open is None:
            raise UserError(self._given_up)
        return result

    async def _finish(self, procedure: Validating | Calibrating) -> object:
        result = await procedure.compute()
        await self._end()
        if isinstance(result, Validation):
            self._publish(result)
        return result

    async def _end(self) -> None:
        procedure = self._open
        self._show_target(None)
        try:
            if isinstance(procedure, Calibrating):
                await procedure.tracker.leave_calibration()
        finally:
            self._open = self.owner = None
            if isinstance(procedure, Calibrating):
                now_us, points = self._source.now_us(), procedure.applied
                self._publish(
                    calibration_event(now_us, "applied" if points else "unchanged", points or ())
                )

    async def _give_up_if_doomed(self) -> None:
        if self._open is None or self._doomed is None:
            return
        kind = self._open.kind.replace("_", " ")
        self._given_up = f"the {kind} was given up, because {self._doomed}"
        log.warning("%s", self._given_up.capitalize())
        try:
            await self._end()
        except UserError as error:
            log.error("The tracker may still be in calibration mode: %s", error)

    def _doom(self, reason: str) -> None:
        self._doomed = reason
        self._watch.cut_short()

    def _set_deadline(self) -> None:
        """Never while the deadline's own task holds the lock, so this cannot interrupt its work."""
        if self._deadline:
            self._deadline.cancel()
        self._deadline = asyncio.create_task(self._expire()) if self._open else None

    async def _expire(self) -> None:
        if not self._doomed:
            await asyncio.sleep(IDLE_S)
        async with self._one_step:
            self._doomed = self._doomed or f"no step came for {IDLE_S:g} seconds"
            await self._give_up_if_doomed()

    async def _save_or_load(self, request: CalibrateRequest) -> dict[str, bytes] | None:
        tracker = self._tracker()
        self._check_none_open()
        if request.step == "save":
            data = await tracker.save_calibration()
            if not data:
                raise UserError("the tracker has no calibration to save; calibrate first")
            return {"data": data}
        if request.data is None:
            raise UserError("the step load needs the data that the step save gave")
        await tracker.load_calibration(request.data)
        self._publish(calibration_event(self._source.now_us(), "loaded"))
        return None

    def _look_at(self, request: LookAtRequest) -> None:
        if not isinstance(self._source, Steerable):
            raise UserError("only the simulated participant of `ivt-stream demo` can be steered")
        if request.x is None and request.y is None:
            self._source.look_at(None)
        else:
            self._source.look_at(self._fractions().to_mm(*_place_in(request)))

    def _show_target(self, place_mm: Place | None) -> None:
        if isinstance(self._source, Steerable):
            self._source.show_target(place_mm)

    def _publish(self, event: Validation | Calibration) -> None:
        if not self._run_ended:
            self._feed(Outcome(event))

    def _tracker(self) -> Calibrator:
        if not isinstance(self._source, Calibrator):
            raise UserError("a replay cannot be calibrated; rehearse with `ivt-stream demo`")
        return self._source

    def _check_none_open(self) -> None:
        if self._open:
            raise UserError(f"a {self._open.kind} is open; finish or cancel it first")

    def _fractions(self) -> Frame:
        try:
            return frame(self._setup().screen, "fraction")
        except UserError as error:
            raise UserError(f"a target {error}") from None


def _place_in(
    request: ValidateRequest | CheckDriftRequest | CalibrateRequest | LookAtRequest,
) -> Place:
    """Rounded, so that a place which a client has converted to and fro is still the same."""
    if request.x is None or request.y is None:
        raise UserError("give both x and y, as fractions of the screen from its top left corner")
    return round(request.x, 4), round(request.y, 4)
