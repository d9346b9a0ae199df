"""The small interface that all bindings are fitted to. Every call may block without limit, and
the SDK's errors share no base class."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple, Protocol, TypeAlias

#: The modules that can reach a tracker, the most preferred first. `tobii_research` pushes its
#: samples, but exists for Python 3.10 only. `TittaPy_v1` has the trackers that SDK 2 has dropped.
BINDINGS = ("tobii_research", "TittaPy_v2", "TittaPy_v1")

#: The SDK's status when a calibration gets no data, or cannot be computed.
OPERATION_FAILED = 214

#: Top left, top right and bottom left, in user coordinates.
Corners: TypeAlias = tuple[Sequence[float], Sequence[float], Sequence[float]]
Point: TypeAlias = tuple[float, float, float]

#: Whether the gaze point and the eye's position are valid, those two in user coordinates, whether
#: the pupil is valid, and its diameter.
EyeReading: TypeAlias = tuple[int, int, Point, Point, int, float]
#: The system's time, the device's time, the left eye and the right eye.
GazeReading: TypeAlias = tuple[int, int, EyeReading, EyeReading]

#: Passes on what has come by the given time, and returns when to ask again, by `perf_counter`.
Poll: TypeAlias = Callable[[float], float]


class Found(NamedTuple):
    serial: str
    model: str
    address: str
    binding: str


class Notice(NamedTuple):
    """`kind` is the SDK's name of a notification, such as "connection_lost", or "stream_error" or
    "ttl". `value` is the new rate or corners, a text, or the level of the TTL input."""

    kind: str
    value: Any = None
    time_us: int = 0


class Collected(NamedTuple):
    """A calibration's target, and the places of each eye's samples that the tracker used."""

    x: float
    y: float
    left: list[tuple[float, float]]
    right: list[tuple[float, float]]


class Receiver(Protocol):
    """Called from any thread. What is not valid is NaN or None."""

    def gaze(self, reading: GazeReading) -> None: ...
    def openness(self, device_us: int, left_mm: float, right_mm: float) -> None: ...
    def head(self, left: Point | None, right: Point | None) -> None: ...
    def notice(self, notice: Notice) -> None: ...


class Device(Protocol):
    def serial(self) -> str: ...
    def rate_hz(self) -> float: ...
    def rates_hz(self) -> Sequence[float]: ...
    def set_rate(self, rate_hz: float) -> None: ...
    def corners(self) -> Corners: ...

    def apply_licence(self, licence: bytes) -> list[str]:
        """Returns the reasons for which it was refused."""

    def start(self, receiver: Receiver) -> Poll | None:
        """Raises only if there will be no gaze. Other streams that fail become notices. A binding
        without callbacks returns its `Poll`, which never blocks for long."""

    def close(self) -> None:
        """Also without a `start`, after one that failed, and a second time."""

    def enter_calibration(self) -> None: ...
    def collect(self, x: float, y: float) -> bool: ...
    def discard(self, x: float, y: float) -> None: ...
    def compute_calibration(self) -> list[Collected] | None: ...
    def leave_calibration(self) -> None: ...
    def save_calibration(self) -> bytes: ...
    def load_calibration(self, data: bytes) -> None: ...


class Sdk(Protocol):
    def find(self, address: str | None) -> list[Found]:
        """All trackers, or the one at that address."""

    def connect(self, address: str) -> Device: ...
    def now_us(self) -> int: ...


def load_sdk(binding: str) -> Sdk:
    """Each adapter imports its binding, which may not be installed."""
    if binding == "tobii_research":
        from ivt_stream.sources.tobii.research import ResearchSdk

        return ResearchSdk()
    from ivt_stream.sources.tobii.titta import TittaSdk

    return TittaSdk(import_module(binding))


def corners_of(area: dict[str, Any]) -> Corners:
    return area["top_left"], area["top_right"], area["bottom_left"]
