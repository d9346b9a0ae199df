"""One calibration or validation, whose targets the participant's page shows."""

import asyncio
from typing import Any, Literal, TypeAlias

from ivt_stream.client import Client
from ivt_stream.errors import UserError
from ivt_stream.messages.procedures import CalibrationResult, Validation

Kind: TypeAlias = Literal["calibrate", "validate"]
Result: TypeAlias = CalibrationResult | Validation
_Phase: TypeAlias = Literal["targets", "review", "accepting", "accepted", "stopped"]


class Procedure:
    """It goes from `targets` to `review`, and back while the experimenter has points redone. It
    ends as `accepted` or as `stopped`. While it is `accepting`, it is too late to stop it.

    `step` counts the targets and reviews. Answers name their step, so that a late or repeated one
    cannot be taken for the answer to the next.
    """

    def __init__(self, client: Client, kind: Kind, points: int) -> None:
        self._client, self._kind = client, kind
        self._phase: _Phase = "targets"
        self._step = 0
        self._place: tuple[float, float] | None = None
        self._targets_begun, self._targets_in_all = 0, points
        self._result: Result | None = None
        self._why_stopped: str | None = None
        self._answer: asyncio.Future[list[int]] = asyncio.Future()
        self._task = asyncio.create_task(self._lead(points))

    @property
    def going_on(self) -> bool:
        return not self._task.done()

    @property
    def is_decided(self) -> bool:
        """The page shows it as over, though its client may still be closing."""
        return self._phase in ("accepted", "stopped")

    def target(self) -> dict[str, Any] | None:
        if self._phase != "targets" or self._place is None:
            return None
        return {"step": self._step, "place": self._place}

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self._kind,
            "phase": self._phase,
            "step": self._step,
            "target": self.target(),
            "progress": (self._targets_begun, self._targets_in_all),
            "result": self._result,
            "why_stopped": self._why_stopped,
        }

    def confirm_shown(self, step: int) -> None:
        if self._awaits("targets", step):
            self._answer.set_result([])

    def decide(self, step: int, redo: list[int]) -> None:
        """`redo` has places in the result's list of points. With none, the result is accepted."""
        if self._result is None or not self._awaits("review", step):
            raise UserError("that result no longer waits for a decision")
        if not set(redo) <= set(range(len(self._result.points))):
            raise UserError("the result has no such point")
        self._answer.set_result(sorted(set(redo)))

    def stop(self, why: str) -> None:
        if self._phase in ("targets", "review"):
            self._phase, self._why_stopped = "stopped", why
            self._task.cancel()

    async def ended(self) -> None:
        await asyncio.wait([self._task])

    def _awaits(self, phase: str, step: int) -> bool:
        return (self._phase, self._step) == (phase, step) and not self._answer.done()

    async def _lead(self, points: int) -> None:
        try:
            async with self._client as client:
                lead = client.calibrate if self._kind == "calibrate" else client.validate
                self._result = await lead(self._show, points, redo=self._review)
                self._phase = "accepted"
        except UserError as error:
            self._phase, self._why_stopped = "stopped", str(error)

    async def _show(self, x: float, y: float) -> None:
        self._place = x, y
        self._targets_begun += 1
        await self._next_answer()

    async def _review(self, result: Result) -> list[Any]:
        self._phase, self._result, self._place = "review", result, None
        redo = await self._next_answer()
        self._phase = "targets" if redo else "accepting"
        self._targets_begun, self._targets_in_all = 0, len(redo)
        return [result.points[at] for at in redo]

    async def _next_answer(self) -> list[int]:
        self._step += 1
        self._answer = asyncio.Future()
        return await self._answer
