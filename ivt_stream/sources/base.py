"""What the service asks of a source, and what it offers one."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from ivt_stream.items import Item
from ivt_stream.messages.present import Head
from ivt_stream.messages.procedures import CalibrationPoint
from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import Setup


class Sink(Protocol):
    def feed(self, item: Item) -> None:
        """Only from the event loop's thread."""

    def feed_packed(self, samples: bytes) -> None:
        """The same for the bytes of samples, which is quicker for one at a time."""

    async def room(self, hurried: bool) -> None:
        """Wait until more samples cannot cost an event or, if `hurried`, outrun the broker."""


class Source(Protocol):
    info: SourceInfo
    clock_name: ClockName
    #: Times the wall clock, or None for as fast as possible.
    speed: float | None
    counters: dict[str, int]

    @property
    def alarms(self) -> list[Alarm]: ...

    async def open(self) -> Setup:
        """Raises `UserError` if the source cannot serve."""

    async def run(self, sink: Sink) -> None:
        """Feed everything after that first `Setup`, until the end or until cancelled."""

    def now_us(self) -> int:
        """The stream's clock at this moment. A replay's stands still until it begins."""


@runtime_checkable
class Calibrator(Protocol):
    """A source that can be calibrated. Points are display fractions. Each call raises `UserError`
    if it fails. The service makes one call at a time, and always leaves what it has entered."""

    async def enter_calibration(self) -> None: ...

    async def collect(self, x: float, y: float) -> bool:
        """Take data while the participant looks at the point. Returns whether any was got."""

    async def discard(self, x: float, y: float) -> None: ...

    async def compute_calibration(self) -> tuple[CalibrationPoint, ...] | None:
        """Apply a calibration from the data so far. Returns None if none could be computed."""

    async def leave_calibration(self) -> None: ...

    async def save_calibration(self) -> bytes: ...

    async def load_calibration(self, data: bytes) -> None: ...


@runtime_checkable
class HeadTracker(Protocol):
    """A source that knows where the head is."""

    def head(self) -> Head | None:
        """A new message for the present moment, or None if that is not known."""


@runtime_checkable
class Steerable(Protocol):
    """A simulated participant. Places are in millimetres from the top left."""

    def look_at(self, place: tuple[float, float] | None) -> None:
        """A script's order, which holds until None frees the participant."""

    def show_target(self, place: tuple[float, float] | None) -> None:
        """A target of a validation or a calibration has appeared, or has gone."""

    def show_areas(self, areas: Sequence[tuple[float, float, float]], moved: bool) -> None:
        """A script's areas have appeared, in the order given, or the same ones have `moved`. Each
        is a place inside it, and its `dwell_ms`."""
