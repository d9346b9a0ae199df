"""A PsychoPy window and a client, joined: targets, areas from stimuli, and times at the flip."""

import queue
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from ivt_stream.client import BlockingClient
from ivt_stream.errors import UserError
from ivt_stream.messages.procedures import CalibrationResult, Validation
from ivt_stream.psychopy.placement import Placement
from ivt_stream.psychopy.shapes import shape_of

T = TypeVar("T")
Points = int | Iterable[Iterable[float]]


class Cancelled(UserError):
    """Someone pressed Escape during a calibration, a validation or a drift check."""


class GazeWindow:
    """Every position that it takes or gives is in the window's units.

    `target` is the stimulus that procedures show. With `space_bar`, each target is measured only
    after the space bar is pressed.
    """

    def __init__(
        self, window: Any, client: BlockingClient, target: Any = None, space_bar: bool = False
    ) -> None:
        self._window, self._client = window, client
        self._target, self._space_bar = target, space_bar
        display = window.winHandle.screen
        self._placement = Placement(
            (display.width, display.height),
            window.size,
            window.pos,
            window.monitor,
            window.useRetina,
        )
        self._pixels = self._placement.scale("pix")

    def position(self) -> tuple[float, float] | None:
        """Where the participant looks now, or None while gaze is lost. It never waits."""
        sample = self._client.position()
        return None if sample is None else self.to_window(sample.x, sample.y)

    def to_window(self, x: float | None, y: float | None) -> tuple[float, float] | None:
        """The `x` and `y` of an event, which are display fractions, in the window's units."""
        if x is None or y is None:
            return None
        return self._placement.scale(self._window.units).to_window(x, y)

    def area(
        self, stimulus: Any, name: str, radius: float | None = None, **options: Any
    ) -> dict[str, Any]:
        """An area that covers the stimulus as it is now, or a circle of `radius` around its middle.

        `options` are further keys of the area, such as `dwell_ms`.
        """
        if radius is not None:
            unit_width = self._placement.scale(self._window.units).unit_width
            radius = float(radius) * unit_width / self._pixels.unit_width
        return {"name": name, **shape_of(stimulus, self._pixels, radius), **options}

    def mark_on_flip(self, text: str) -> None:
        """Place a marker at the next flip of the window."""
        self._window.callOnFlip(self._client.mark, text)

    def start_trial_on_flip(
        self,
        name: str,
        variables: Mapping[str, Any] | None = None,
        aois: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Start a trial at the next flip of the window. The client's `end_trial` ends it."""
        self._window.callOnFlip(self._client.start_trial, name, variables=variables, aois=aois)

    def trial(
        self,
        name: str,
        variables: Mapping[str, Any] | None = None,
        aois: Sequence[Mapping[str, Any]] | None = None,
    ) -> AbstractContextManager[Any]:
        """Flip the window, and return the client's `trial`, which begins at that flip."""
        self._window.flip()
        return self._client.trial(name, variables=variables, aois=aois)

    def calibrate(self, points: Points = 5, **options: Any) -> CalibrationResult:
        """The client's `calibrate`, with its targets drawn in the window."""
        return self._lead(self._client.calibrate, points=self._fractions(points), **options)

    def validate(self, points: Points = 5, **options: Any) -> Validation:
        """The client's `validate`, with its targets drawn in the window."""
        return self._lead(self._client.validate, points=self._fractions(points), **options)

    def check_drift(self, point: Iterable[float] = (0, 0), **options: Any) -> Validation:
        """The client's `check_drift`, with its target drawn in the window."""
        place = self._placement.scale(self._window.units).to_fractions(*point)
        return self._lead(self._client.check_drift, point=place, **options)

    def _fractions(self, points: Points) -> Points:
        if not isinstance(points, Iterable):
            return points
        scale = self._placement.scale(self._window.units)
        return [scale.to_fractions(*point) for point in points]

    def _lead(self, procedure: Callable[..., T], **options: Any) -> T:
        """Wait for the service on another thread, and draw on this one.

        This thread goes on taking the system's messages. Windows otherwise greys the window out,
        and drops the hooks through which ioHub hears the keyboard.
        """
        from psychopy import event

        errands = _Errands()
        if options.get("redo"):
            options["redo"] = partial(errands.ask, options["redo"])
        event.getKeys(["escape"])
        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(procedure, partial(errands.ask, self._show), **options)
            try:
                while not outcome.done():
                    errands.do_one(timeout_s=0.01)
                    if event.getKeys(["escape"]):
                        raise Cancelled("cancelled with the Escape key")
            finally:
                self._window.flip()
                while not outcome.done():
                    errands.refuse_one(timeout_s=0.01)
        return outcome.result()

    def _show(self, x: float, y: float) -> None:
        from psychopy import event, visual

        if max(map(abs, self._placement.scale("norm").to_window(x, y))) > 1:
            raise UserError("a target lies outside the window; open the window with fullscr=True")
        if self._target is None:
            self._target = visual.TargetStim(
                self._window,
                units="height",
                radius=0.02,
                fillColor="white",
                borderColor="black",
                innerRadius=0.004,
                innerFillColor="black",
            )
        self._target.pos = self._placement.scale(self._target.units).to_window(x, y)
        self._target.draw()
        self._window.flip()
        if self._space_bar and event.waitKeys(keyList=["space", "escape"]) == ["escape"]:
            raise Cancelled("cancelled with the Escape key")


class _Errands:
    """Calls that one thread asks for and another makes. The asker waits, so one at a time."""

    def __init__(self) -> None:
        self._waiting: queue.Queue[tuple[Callable[[], Any], Future[Any]]] = queue.Queue(1)

    def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        answer: Future[T] = Future()
        self._waiting.put((partial(function, *arguments), answer))
        return answer.result()

    def do_one(self, timeout_s: float) -> None:
        try:
            call, answer = self._waiting.get(timeout=timeout_s)
        except queue.Empty:
            return
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    def refuse_one(self, timeout_s: float) -> None:
        try:
            _, answer = self._waiting.get(timeout=timeout_s)
        except queue.Empty:
            return
        answer.cancel()
