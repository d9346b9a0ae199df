"""The small interface that both bindings are fitted to. Every call may block without limit."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple, Protocol, TypeAlias

from ivt_stream.errors import UserError

#: Top left, top right and bottom left, in user coordinates.
Corners: TypeAlias = tuple[Sequence[float], Sequence[float], Sequence[float]]

#: One sample, with the keys of the SDK's own callback.
GazeReading: TypeAlias = dict[str, Any]


class Found(NamedTuple):
    serial: str
    model: str
    address: str


class Notice(NamedTuple):
    """Anything from the tracker but gaze.

    `kind` is the SDK's name of a notification, such as "connection_lost", or "stream_error" or
    "ttl". `value` is the new rate or corners, a text, or for "ttl" the time and the level.
    """

    kind: str
    value: Any = None


class Openness(NamedTuple):
    device_us: int
    left_mm: float
    right_mm: float


Reading: TypeAlias = GazeReading | Notice | Openness


class Device(Protocol):
    found: Found

    def rate_hz(self) -> float: ...
    def rates_hz(self) -> Sequence[float]: ...
    def set_rate(self, rate_hz: float) -> None: ...
    def corners(self) -> Corners: ...

    def apply_licence(self, licence: bytes) -> list[str]:
        """Returns the reasons for which it was refused."""

    def start(self, put: Callable[[Reading], None]) -> None:
        """`put` is called from the SDK's threads."""

    def stop(self) -> None:
        """Also after a `start` that failed."""


class Sdk(Protocol):
    def find(self) -> list[Found]: ...
    def connect(self, address: str) -> Device: ...
    def now_us(self) -> int: ...


def load_sdk() -> Sdk:
    for module, adapter in (("tobii_research", "research"), ("TittaPy_v2", "titta")):
        try:
            sdk: Sdk = import_module(f"{__package__}.{adapter}")
        except ImportError as error:
            if error.name != module or not isinstance(error, ModuleNotFoundError):
                raise UserError(f"{module} is installed but cannot be loaded: {error}") from None
        else:
            return sdk
    raise UserError(
        'a tracker needs the tobii extra; install it with pip install "ivt-stream[tobii]"'
    )


def choose(found: Sequence[Found], wanted: str | None) -> Found:
    """The only tracker, or the one with that serial number."""
    fitting = [f for f in found if wanted is None or f.serial.lower() == wanted.strip().lower()]
    if len(fitting) == 1:
        return fitting[0]
    if not found:
        raise UserError(
            "no tracker was found; check that Tobii Pro Eye Tracker Manager sees it, or give its "
            "address with --tracker"
        )
    problem = "several trackers were found" if fitting else f"no tracker has the serial {wanted!r}"
    choices = ", ".join(f"{f.serial} ({f.model})" for f in found)
    raise UserError(f"{problem}; choose with --tracker from {choices}")
