"""A source that passes another's items on for some seconds, and notes when its samples came."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.items import Item
from ivt_stream.loop import cancel, within
from ivt_stream.messages.state import Alarm
from ivt_stream.samples import SAMPLE, Samples, Setup
from ivt_stream.sources.base import Sink, Source
from ivt_stream.sources.tobii import source as tobii


class Timed:
    """It is also the `Sink` of the source that it holds. Measuring begins once `ready` returns."""

    def __init__(
        self, source: Source, seconds: float, ready: Callable[[], Awaitable[object]]
    ) -> None:
        self._source, self._seconds, self._ready = source, seconds, ready
        self.clock_name, self.speed, self.counters = (
            source.clock_name,
            source.speed,
            source.counters,
        )
        #: False if the run was interrupted.
        self.finished = False
        #: The text of each alarm that the source had at the end.
        self.troubles: list[str] = []
        self._blocks: list[bytes] = []
        self._arrivals_s: list[float] = []

    @property
    def alarms(self) -> list[Alarm]:
        return self._source.alarms

    def now_us(self) -> int:
        return self._source.now_us()

    async def open(self) -> Setup:
        self.setup = await self._source.open()
        self.info = self._source.info
        return self.setup

    async def run(self, sink: Sink) -> None:
        self._sink = sink
        feeding = asyncio.create_task(self._source.run(self))
        try:
            # Without samples or without a subscriber, whatever has come is still reported.
            with suppress(asyncio.TimeoutError, UserError):
                await within(tobii.FIRST_SAMPLE_S, self._ready())
                self._blocks, self._arrivals_s = [], []
                await asyncio.wait([feeding], timeout=self._seconds)
            if feeding.done():
                feeding.result()
            self.troubles, self.finished = [alarm.text for alarm in self.alarms], True
        finally:
            await cancel(feeding)

    def feed(self, item: Item) -> None:
        if isinstance(item, np.ndarray):
            self.feed_packed(item.tobytes())
        else:
            self._sink.feed(item)

    def feed_packed(self, samples: bytes) -> None:
        source = self._source
        arrivals_s = source.arrivals_s if isinstance(source, tobii.Tracker) else None
        self._arrivals_s += arrivals_s or [perf_counter()] * (len(samples) // SAMPLE.itemsize)
        self._sink.feed_packed(samples)
        self._blocks.append(samples)

    async def room(self, hurried: bool) -> None:
        await self._sink.room(hurried)

    def samples(self) -> Samples:
        return np.frombuffer(b"".join(self._blocks), SAMPLE)

    def arrivals_s(self) -> NDArray[np.float64]:
        """When the binding handed each sample over, by `perf_counter`."""
        return np.array(self._arrivals_s)
