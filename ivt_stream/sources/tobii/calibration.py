"""Calibrating a tracker, and telling our own calibrations from those of other programs."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from math import inf
from statistics import fmean
from typing import Any, Literal, TypeVar

from ivt_stream.errors import UserError
from ivt_stream.items import Outcome
from ivt_stream.loop import within
from ivt_stream.messages.procedures import Calibration, CalibrationPoint
from ivt_stream.sources.tobii.connection import Calls
from ivt_stream.sources.tobii.device import Collected, Device, Notice

log = logging.getLogger(__name__)

#: The tracker reports our own calibration to us too, and may do so this long after we finished.
ECHO_US = 1_000_000
#: At the end of a run, the tracker gets this long to finish a step and leave calibration mode.
_LAST_CALLS_S = 10.0

T = TypeVar("T")


class OwnCalibration:
    """Sees to it that the tracker leaves the calibration mode that we have put it in."""

    def __init__(self, calls: Calls, now_us: Callable[[], int]) -> None:
        self._calls, self._now_us = calls, now_us
        #: The connection on which we have entered calibration mode, or are about to.
        self._entered: Device | None = None
        #: Set when a tracker could not be told to leave, so that it is told once it is back.
        self._leave_again = False
        self._step: asyncio.Future[Any] | None = None
        #: Notifications with a time between these two are echoes of our own calls.
        self._ours_from_us, self._ours_until_us = inf, -inf

    @property
    def open(self) -> bool:
        return self._entered is not None

    def caused(self, notice: Notice) -> bool:
        return self._ours_from_us <= notice.time_us <= self._ours_until_us

    async def enter(self, device: Device, force: bool) -> None:
        """With `force`, first leave the mode that a killed run may have left the tracker in."""

        def enter() -> None:
            if force:
                with suppress(Exception):
                    device.leave_calibration()
            try:
                device.enter_calibration()
            except Exception:
                self._entered = None  # If another program has the mode, it is not ours to leave.
                raise

        self._entered = device
        try:
            await self._call("the tracker cannot begin a calibration", enter)
        except UserError:
            # A call that did not answer may have entered the mode nonetheless.
            with suppress(UserError):
                await self.leave()
            raise

    async def collect(self, x: float, y: float) -> bool:
        device = self._device()
        return await self._call("the tracker cannot collect data", lambda: device.collect(x, y))

    async def discard(self, x: float, y: float) -> None:
        device = self._device()
        await self._call("the tracker cannot discard a point", lambda: device.discard(x, y))

    async def compute(self) -> tuple[CalibrationPoint, ...] | None:
        failure = "the tracker cannot compute a calibration"
        points = await self._call(failure, self._device().compute_calibration)
        return None if points is None else tuple(map(_summary, points))

    async def leave(self) -> None:
        if (device := self._entered) is None:
            return

        def leave() -> None:
            # A caller that was cancelled may have left already.
            if self._entered is device:
                self._entered, self._leave_again = None, True
                device.leave_calibration()
                self._leave_again = False

        await self._call("the tracker cannot leave calibration mode", leave)

    async def save(self, device: Device) -> bytes:
        return await self._call("the tracker cannot give its calibration", device.save_calibration)

    async def load(self, device: Device, data: bytes) -> None:
        failure = "the tracker refused the saved calibration"
        await self._call(failure, lambda: device.load_calibration(data))

    async def before_closing(self) -> None:
        """A connection must not close in the middle of a step, or in calibration mode."""

        async def finish() -> None:
            await self.leave()
            if self._step:
                await asyncio.wait([self._step])

        try:
            await within(_LAST_CALLS_S, finish())
        except (UserError, asyncio.TimeoutError) as error:
            log.warning("The tracker may still be in calibration mode. %s", error)
            self._entered, self._leave_again = None, True

    async def after_reconnecting(self, device: Device) -> None:
        if self._leave_again:
            self._leave_again = False
            # It fails if the tracker has left the mode by itself.
            with suppress(UserError):
                await self._call("", device.leave_calibration)

    def _device(self) -> Device:
        if self._entered is None:
            raise UserError("the calibration ended with the tracker's connection; start it again")
        return self._entered

    async def _call(self, failure: str, function: Callable[[], T]) -> T:
        """A step goes on when its caller is cancelled, and the next one waits for it."""
        before = self._step

        async def step() -> T:
            if before:
                await asyncio.wait([before])
            if (now_us := self._now_us()) > self._ours_until_us:
                self._ours_from_us = now_us - 1000
            self._ours_until_us = inf
            try:
                return await self._calls.make(failure, function)
            finally:
                if not self.open:
                    self._ours_until_us = self._now_us() + ECHO_US

        self._step = task = asyncio.ensure_future(step())
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return await asyncio.shield(task)


class OtherCalibration:
    """Turns the tracker's notifications into the events of another program's calibration."""

    def __init__(self) -> None:
        self.open = False
        self._changed = False

    def hear(self, notice: Notice) -> list[Outcome]:
        if notice.kind == "calibration_mode_left":
            return self.end(notice.time_us)
        if notice.kind == "calibration_changed":
            self._changed = self.open
            return [] if self.open else [_outcome(notice.time_us, "applied")]
        if self.open:
            return []
        self.open, self._changed = True, False
        return [_outcome(notice.time_us, "started")]

    def end(self, time_us: int) -> list[Outcome]:
        if not self.open:
            return []
        self.open = False
        return [_outcome(time_us, "applied" if self._changed else "unchanged")]


def _outcome(time_us: int, state: Literal["started", "applied", "unchanged"]) -> Outcome:
    return Outcome(Calibration(time_us, state, "other_program", (), decided_us=time_us))


def _summary(point: Collected) -> CalibrationPoint:
    def centre(places: list[tuple[float, float]]) -> tuple[float | None, float | None]:
        if not places:
            return None, None
        return round(fmean(x for x, _ in places), 6), round(fmean(y for _, y in places), 6)

    target = round(point.x, 6), round(point.y, 6)
    counts = len(point.left), len(point.right)
    return CalibrationPoint(*target, *counts, *centre(point.left), *centre(point.right))
