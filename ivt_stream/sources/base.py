"""What the service asks of a source, and what it offers one."""

from typing import Protocol

from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import Item, Setup


class Sink(Protocol):
    def feed(self, item: Item) -> None:
        """Only from the event loop's thread."""

    def feed_packed(self, samples: bytes) -> None:
        """The same for the bytes of samples, which is quicker for one at a time."""

    def add_openness(self, device_us: int, left_mm: float, right_mm: float) -> None:
        """For the sample with that device time, shortly before or after it was fed."""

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
