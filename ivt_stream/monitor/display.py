"""The participant's page of one stream, and the procedure that it shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from ivt_stream.client import Client
from ivt_stream.errors import UserError
from ivt_stream.monitor.fit import Window, why_unfit
from ivt_stream.monitor.procedure import Kind, Procedure
from ivt_stream.monitor.stream import Stream
from ivt_stream.screen import Screen


class Report(Struct, frozen=True):
    """What the participant's page sends for each frame. `shown` is the step of the target that
    stands still on it."""

    window: Window
    shown: int | None = None


class Display:
    """`make_client` gives each procedure a client of its own, which the service knows as its
    owner. So the service ends the procedure even if the monitor is killed."""

    def __init__(self, stream: Stream, make_client: Callable[[], Client]) -> None:
        self._stream, self._make_client = stream, make_client
        self._attached = False
        self._window: Window | None = None
        self._procedure: Procedure | None = None
        self._procedure_for = self._whose_turn()
        self._validation_before = self._latest_validation()

    @contextmanager
    def attach(self) -> Iterator[None]:
        """For as long as the page is connected."""
        if self._attached:
            raise UserError("This stream has a participant's page already. Close one of them.")
        self._attached = True
        try:
            yield
        finally:
            self._attached, self._window = False, None
            self.stop("the participant's page was closed, or lost its connection")

    def answer(self, report: Report, now_s: float) -> dict[str, Any]:
        """The page's next frame."""
        self._window = report.window
        procedure = self._current()
        if problem := self._problem():
            self.stop(problem)
        elif procedure and report.shown is not None:
            procedure.confirm_shown(report.shown)
        return {
            "problem": problem,
            "busy": procedure is not None and procedure.going_on,
            "target": procedure and procedure.target(),
            "head": self._stream.head(now_s),
            "notice": self._stream.run.info and self._stream.run.info.source.notice,
        }

    def summary(self) -> dict[str, Any]:
        """For the experimenter's page."""
        procedure = self._current()
        return {
            "open": self._window is not None,
            "problem": self._problem(),
            "fits": self._window is not None and not why_unfit(self._window, self._screen()),
            "procedure": procedure and procedure.summary(),
        }

    async def start(self, kind: Kind, points: int) -> None:
        if self._procedure and self._procedure.is_decided:
            await self._procedure.ended()
        if problem := self._problem():
            raise UserError(problem)
        if self._procedure and self._procedure.going_on:
            raise UserError("a calibration or validation is under way")
        self._procedure = Procedure(self._make_client(), kind, points)
        self._procedure_for = self._whose_turn()
        self._validation_before = self._latest_validation()

    def decide(self, step: int, redo: list[int]) -> None:
        if (procedure := self._current()) is None:
            raise UserError("no result waits for a decision")
        procedure.decide(step, redo)

    def stop(self, why: str) -> None:
        if self._procedure:
            self._procedure.stop(why)

    async def close(self) -> None:
        self.stop("the monitor has ended")
        if self._procedure:
            await self._procedure.ended()

    def _whose_turn(self) -> tuple[str, int | None]:
        run = self._stream.run
        return run.id, run.study.session.time_us if run.study and run.study.session else None

    def _latest_validation(self) -> int | None:
        study = self._stream.run.study
        return study.validation.time_us if study and study.validation else None

    def _current(self) -> Procedure | None:
        """A result is never shown as the next participant's, nor in place of a newer one."""
        if self._procedure_for != self._whose_turn():
            self.stop("the session has changed")
            return None
        outdated = self._latest_validation() not in (None, self._validation_before)
        procedure = self._procedure
        return None if procedure and outdated and not procedure.going_on else procedure

    def _problem(self) -> str | None:
        run = self._stream.run
        if self._window is None:
            return "the participant's page is not open"
        if not run.going_on:
            return "the service is not running"
        # A simulated participant has no real screen, so one can practise on any.
        simulated = run.info is not None and run.info.source.kind == "simulation"
        return why_unfit(self._window, Screen() if simulated else self._screen())

    def _screen(self) -> Screen:
        return self._stream.run.info.screen if self._stream.run.info else Screen()
