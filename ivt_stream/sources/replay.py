"""Plays recorded or simulated items as if a tracker sent them."""

import asyncio
import threading
import time
from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain, islice
from math import inf

from ivt_stream.config.service import ReplaySettings
from ivt_stream.loop import in_thread
from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import STALL_US, Break, Item, Setup
from ivt_stream.sources.base import Sink
from ivt_stream.sources.faults import inject, load_scenario
from ivt_stream.sources.schedule import Cue, Piece, schedule

#: Pieces that are read ahead in one go, so that the disk never holds up a sample.
_READ_AHEAD = 16


class Replay:
    def __init__(self, items: Iterator[Item], info: SourceInfo, settings: ReplaySettings) -> None:
        self.info = info
        self.clock_name: ClockName = "simulation" if info.kind == "simulation" else "recording"
        self.speed = None if settings.speed == "max" else settings.speed
        self.counters: dict[str, int] = {}
        self.alarms: list[Alarm] = []
        self._start_after_s = settings.start_after
        self._cues = schedule(items)
        if settings.scenario:
            self._cues = inject(self._cues, load_scenario(settings.scenario))
        self._stopped = threading.Event()
        self._start_s = inf
        self._due_us = 0
        #: The stream's clock less the replay's own, as of the newest sample.
        self._offset_us = 0

    async def open(self) -> Setup:
        # A file's first samples are read too, so that a bad file fails before anything is sent.
        setup, *first = await in_thread(self._read)
        assert isinstance(setup, Setup)
        self._cues = chain(first, self._cues)
        times = (cue.samples["time_us"].item(0) for cue in first if isinstance(cue, Piece))
        self._offset_us = next(times, 0)
        return setup

    async def run(self, sink: Sink) -> None:
        cues = await in_thread(self._read)
        await asyncio.sleep(self._start_after_s)
        self._start_s = time.perf_counter()
        try:
            while cues:
                coming = asyncio.ensure_future(in_thread(self._read))
                for cue in cues:
                    await self._play(sink, cue)
                cues = await coming
        finally:
            self._stopped.set()

    def now_us(self) -> int:
        if self.speed is None:
            return self._offset_us + self._due_us
        played_s = max(0, time.perf_counter() - self._start_s)
        return self._offset_us + round(played_s * self.speed * 1e6)

    def _read(self) -> list[Cue]:
        return list(islice(self._cues, _READ_AHEAD))

    async def _play(self, sink: Sink, cue: Cue) -> None:
        if not isinstance(cue, Piece):
            sink.feed(cue)
            return
        await sink.room(hurried=self.speed is None)
        if self.speed is None:
            self._feed(sink, cue.samples.tobytes(), cue.due_us.item(-1), cue.offsets_us.item(-1))
        else:
            await in_thread(self._pace, asyncio.get_running_loop(), sink, cue, self.speed)
        # A thread that was done at once gave the loop no turn to take its samples.
        await asyncio.sleep(0)

    def _pace(
        self, loop: asyncio.AbstractEventLoop, sink: Sink, piece: Piece, speed: float
    ) -> None:
        """On a thread, whose sleep is finer than asyncio's timers. Deadlines are absolute."""
        deadlines_s = (self._start_s + piece.due_us / (speed * 1e6)).tolist()
        due_us, offsets_us = piece.due_us.tolist(), piece.offsets_us.tolist()
        packed, size = piece.samples.tobytes(), piece.samples.itemsize
        silence_s = max(1, 1 / speed) * STALL_US / 1e6
        start, before_s = 0, self._start_s + self._due_us / (speed * 1e6)
        while start < len(deadlines_s):
            if deadlines_s[start] - before_s > silence_s * 1.05 and self._sleep(
                before_s + silence_s
            ):
                loop.call_soon_threadsafe(self._stall, sink)
            if not self._sleep(deadlines_s[start]):
                return
            end = bisect_right(deadlines_s, time.perf_counter(), start + 1)
            samples, last = packed[start * size : end * size], end - 1
            loop.call_soon_threadsafe(self._feed, sink, samples, due_us[last], offsets_us[last])
            start, before_s = end, deadlines_s[last]

    def _sleep(self, until_s: float) -> bool:
        while not self._stopped.is_set() and (left_s := until_s - time.perf_counter()) > 0:
            time.sleep(min(left_s, 0.1))
        return not self._stopped.is_set()

    def _stall(self, sink: Sink) -> None:
        if not self._stopped.is_set():
            sink.feed(Break())

    def _feed(self, sink: Sink, samples: bytes, due_us: int, offset_us: int) -> None:
        if not self._stopped.is_set():
            self._due_us, self._offset_us = due_us, offset_us
            sink.feed_packed(samples)
