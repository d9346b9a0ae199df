"""Validating, calibrating and steering, written once for both clients.

A procedure is a generator. It yields each thing to do, and is sent what came of it. `run` does
those things in the caller's thread, where a script can draw, and `run_async` awaits them.
"""

import inspect
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Generator, Iterable
from contextlib import suppress
from math import isfinite
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.messages.control import Reply
from ivt_stream.messages.procedures import (
    DRIFT_LIMIT_DEG,
    MAX_CALIBRATION_BYTES,
    MAX_POINTS,
    TARGET_MS,
    VALIDATION_LIMIT_DEG,
    CalibrationResult,
    Validation,
)
from ivt_stream.screen import Screen
from ivt_stream.units import frame

T = TypeVar("T")
Place: TypeAlias = tuple[float, float]
Points: TypeAlias = int | Iterable[Iterable[float]]
Show: TypeAlias = Callable[[float, float], object]
#: Gets the result so far, and returns those of its `points` that are to be shown again.
Redo: TypeAlias = Callable[[Any], Any]

#: A step may wait for a slow tracker or a slowed replay. A dead service is noticed much sooner.
_STEP_TIMEOUT_S, _CANCEL_TIMEOUT_S = 120.0, 5.0


class _Request(NamedTuple):
    name: str
    payload: dict[str, Any]
    timeout_s: float = _STEP_TIMEOUT_S


class _Call(NamedTuple):
    """One of the script's own functions."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


Steps: TypeAlias = Generator[_Request | _Call, Any, T]


def run(steps: Steps[T], request: Callable[[str, dict[str, Any], float], Reply]) -> T:
    resume: Callable[[Any], _Request | _Call] = steps.send
    outcome: Any = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            if isinstance(step, _Request):
                outcome = request(*step).result
            elif inspect.iscoroutine(outcome := step.function(*step.arguments)):
                outcome.close()
                raise UserError("BlockingClient cannot call an async function; use Client")
            resume = steps.send
        except BaseException as error:
            resume, outcome = steps.throw, error


async def run_async(
    steps: Steps[T], request: Callable[[str, dict[str, Any], float], Awaitable[Reply]]
) -> T:
    resume: Callable[[Any], _Request | _Call] = steps.send
    outcome: Any = None
    while True:
        try:
            step = resume(outcome)
        except StopIteration as end:
            result: T = end.value
            return result
        try:
            if isinstance(step, _Request):
                outcome = (await request(*step)).result
            elif inspect.isawaitable(outcome := step.function(*step.arguments)):
                outcome = await outcome
            resume = steps.send
        except BaseException as error:
            resume, outcome = steps.throw, error


class Units:
    """Converts between a script's unit and the display fractions of requests."""

    def __init__(
        self,
        screen: Screen | None,
        unit: str | None = None,
        origin: str | None = None,
        distance_mm: float | None = None,
    ) -> None:
        self._frames = None
        if unit in (None, "fraction") and origin in (None, "top_left"):
            return
        if screen is None:
            raise UserError("the stream has not told its screen, so the unit cannot be converted")
        try:
            script = frame(screen, unit or "fraction", origin, distance_mm)
            self._frames = script, frame(screen, "fraction")
        except UserError as error:
            raise UserError(f"a target {error}") from None

    def to_fractions(self, place: Any) -> Place:
        try:
            x, y = map(float, place)
        except (TypeError, ValueError):
            raise UserError(f"a place is two numbers, x and y, and not {place!r}") from None
        if not (isfinite(x) and isfinite(y)):
            raise UserError(f"a place is two finite numbers, and not {x}, {y}")
        if self._frames:
            script, fractions = self._frames
            x, y = fractions.from_mm(*script.to_mm(x, y))
        return x, y

    def from_fractions(self, place: Place) -> Place:
        if self._frames is None:
            return place
        script, fractions = self._frames
        x, y = script.from_mm(*fractions.to_mm(*place))
        # Adding zero turns -0.0 into 0.0.
        return round(x, 9) + 0.0, round(y, 9) + 0.0


def validate(
    screen: Screen | None,
    show: Show,
    points: Points = 5,
    *,
    redo: Redo | None = None,
    limit_deg: float = VALIDATION_LIMIT_DEG,
    duration_ms: float = TARGET_MS,
    unit: str | None = None,
    origin: str | None = None,
    distance_mm: float | None = None,
) -> Steps[Validation]:
    units = Units(screen, unit, origin, distance_mm)
    # These lie between the calibration's targets, where its errors are not hidden by the fit.
    places = _places(points, units, low=0.2, high=0.8)
    start = {"limit_deg": limit_deg, "duration_ms": duration_ms}
    return _lead("validate", start, Validation, places, units, show, redo)


def calibrate(
    screen: Screen | None,
    show: Show,
    points: Points = 5,
    *,
    redo: Redo | None = None,
    unit: str | None = None,
    origin: str | None = None,
    distance_mm: float | None = None,
) -> Steps[CalibrationResult]:
    units = Units(screen, unit, origin, distance_mm)
    places = _places(points, units, low=0.1, high=0.9)
    return _lead("calibrate", {}, CalibrationResult, places, units, show, redo)


def check_drift(
    screen: Screen | None,
    show: Show,
    point: Iterable[float] | None = None,
    *,
    limit_deg: float = DRIFT_LIMIT_DEG,
    duration_ms: float = TARGET_MS,
    unit: str | None = None,
    origin: str | None = None,
    distance_mm: float | None = None,
) -> Steps[Validation]:
    units = Units(screen, unit, origin, distance_mm)
    x, y = (0.5, 0.5) if point is None else _on_screen(point, units)
    yield _Call(show, units.from_fractions((x, y)))
    payload = {"x": x, "y": y, "limit_deg": limit_deg, "duration_ms": duration_ms}
    return msgspec.convert((yield _Request("check_drift", payload)), Validation)


def save_calibration() -> Steps[bytes]:
    result = yield _Request("calibrate", {"step": "save"})
    return b64decode(result["data"])


def load_calibration(data: bytes) -> Steps[None]:
    if not isinstance(data, bytes | bytearray) or not 0 < len(data) <= MAX_CALIBRATION_BYTES:
        raise UserError(
            "load_calibration takes the bytes that save_calibration returned, at most "
            f"{MAX_CALIBRATION_BYTES // 2**20} MiB; read a file with Path(name).read_bytes()"
        )
    yield _Request("calibrate", {"step": "load", "data": b64encode(data).decode()})


def look_at(
    screen: Screen | None,
    x: float | None,
    y: float | None = None,
    *,
    unit: str | None = None,
    origin: str | None = None,
    distance_mm: float | None = None,
) -> Steps[None]:
    if x is not None or y is not None:
        x, y = Units(screen, unit, origin, distance_mm).to_fractions((x, y))
    yield _Request("look_at", {"x": x, "y": y})


def _lead(
    name: str,
    start: dict[str, Any],
    result_type: type[T],
    places: list[Place],
    units: Units,
    show: Show,
    redo: Redo | None,
) -> Steps[T]:
    started = False
    try:
        yield _Request(name, {"step": "start", **start})
        started = True
        while places:
            for x, y in places:
                yield _Call(show, units.from_fractions((x, y)))
                yield _Request(name, {"step": "point", "x": x, "y": y})
            if redo is None:
                break
            so_far = msgspec.convert((yield _Request(name, {"step": "compute"})), result_type)
            places = _chosen((yield _Call(redo, (so_far,))))
        return msgspec.convert((yield _Request(name, {"step": "finish"})), result_type)
    except GeneratorExit:
        raise
    except BaseException as error:
        # A refused start has opened nothing. One that Ctrl-C interrupted may have.
        if started or not isinstance(error, UserError):
            with suppress(UserError):
                yield _Request(name, {"step": "cancel"}, _CANCEL_TIMEOUT_S)
        raise


def _places(points: Points, units: Units, low: float, high: float) -> list[Place]:
    """`low` and `high` are the edges of the standard layouts."""
    if isinstance(points, Iterable):
        places = [_on_screen(point, units) for point in points]
        if not 0 < len(places) <= MAX_POINTS:
            raise UserError(f"give from 1 to {MAX_POINTS} points, and not {len(places)}")
        if len(set(places)) < len(places):
            raise UserError("the same point is given twice")
        return places
    corners = [(low, low), (high, high), (high, low), (low, high)]
    sides = [(0.5, low), (high, 0.5), (0.5, high), (low, 0.5)]
    layouts = {2: corners[:2], 5: [(0.5, 0.5), *corners], 9: [(0.5, 0.5), *corners, *sides]}
    if points not in layouts:
        raise UserError(f"points is 2, 5, 9 or a list of places, and not {points!r}")
    return layouts[points]


def _on_screen(point: Iterable[float], units: Units) -> Place:
    x, y = (round(value, 9) for value in units.to_fractions(point))
    if not (0 <= x <= 1 and 0 <= y <= 1):
        raise UserError(
            f"the target {point!r} is not on the screen; places are fractions from the top left "
            "corner, unless you give `unit`"
        )
    return x, y


def _chosen(points: Any) -> list[Place]:
    try:
        return [] if points is None else [(point.x, point.y) for point in points]
    except (TypeError, AttributeError):
        raise UserError("redo must return a list of the result's points, or None") from None
