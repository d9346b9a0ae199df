"""Feeds samples at the times at which they are due, and keeps the clock that goes with them."""

import asyncio
import threading
import time
from bisect import bisect_right
from collections.abc import Iterable
from math import inf

from ivt_stream.items import Note
from ivt_stream.loop import in_thread
from ivt_stream.samples import STALL_US, Break
from ivt_stream.sources.base import Sink
from ivt_stream.sources.schedule import Cue, Piece

#: The clock waits for a player that is further behind than this, so that markers stay near their
#: gaze. It runs on through a shorter delay, since clients reckon with a steady clock.
MAX_LAG_S = 2.0


class Player:
    """`speed` is times the wall clock, or None for as fast as possible. Until `start`, the clock
    stands at `first_us`."""

    def __init__(self, speed: float | None, first_us: int = 0) -> None:
        self._speed = speed
        self._stopped = threading.Event()
        self._start_s = inf
        #: On the player's own clock: the newest sample that was fed, and the one waited for.
        self._fed_us = self._awaited_us = 0
        #: The stream's clock less the player's own, as of the newest sample.
        self._offset_us = first_us

    def start(self) -> None:
        self._start_s = time.perf_counter()

    def stop(self) -> None:
        self._stopped.set()

    def now_us(self) -> int:
        if self._speed is None:
            return self._offset_us + self._fed_us
        played_us = round(max(0, time.perf_counter() - self._start_s) * self._speed * 1e6)
        latest_us = self._awaited_us + round(MAX_LAG_S * self._speed * 1e6)
        return self._offset_us + min(played_us, latest_us)

    async def play(self, sink: Sink, cues: Iterable[Cue]) -> None:
        """Each cue is taken from `cues` only when the one before it has been played."""
        await sink.room(hurried=self._speed is None)
        if self._speed is not None:
            await in_thread(self._pace, asyncio.get_running_loop(), sink, cues, self._speed)
            # A thread that was done at once gave the loop no turn to take its samples.
            await asyncio.sleep(0)
            return
        for cue in cues:
            if isinstance(cue, Piece):
                packed = cue.samples.tobytes()
                self._feed(sink, packed, cue.due_us.item(-1), cue.offsets_us.item(-1))
            else:
                sink.feed(cue)
            await asyncio.sleep(0)

    def _pace(
        self, loop: asyncio.AbstractEventLoop, sink: Sink, cues: Iterable[Cue], speed: float
    ) -> None:
        """On a thread, whose sleep is finer than asyncio's timers. Deadlines are absolute."""
        for cue in cues:
            if self._stopped.is_set():
                return
            if isinstance(cue, Piece):
                self._pace_piece(loop, sink, cue, speed)
            else:
                loop.call_soon_threadsafe(self._feed_note, sink, cue)

    def _pace_piece(
        self, loop: asyncio.AbstractEventLoop, sink: Sink, piece: Piece, speed: float
    ) -> None:
        deadlines_s = (self._start_s + piece.due_us / (speed * 1e6)).tolist()
        due_us, offsets_us = piece.due_us.tolist(), piece.offsets_us.tolist()
        packed, size = piece.samples.tobytes(), piece.samples.itemsize
        silence_s = max(1, 1 / speed) * STALL_US / 1e6
        start = 0
        while start < len(deadlines_s):
            before_s = self._start_s + self._awaited_us / (speed * 1e6)
            self._awaited_us = due_us[start]
            stalls = deadlines_s[start] - before_s > silence_s * 1.05
            if stalls and self._sleep(before_s + silence_s):
                loop.call_soon_threadsafe(self._feed_note, sink, Break())
            if not self._sleep(deadlines_s[start]):
                return
            end = bisect_right(deadlines_s, time.perf_counter(), start + 1)
            samples, last = packed[start * size : end * size], end - 1
            loop.call_soon_threadsafe(self._feed, sink, samples, due_us[last], offsets_us[last])
            start, self._awaited_us = end, due_us[last]

    def _sleep(self, until_s: float) -> bool:
        while not self._stopped.is_set() and (left_s := until_s - time.perf_counter()) > 0:
            time.sleep(min(left_s, 0.1))
        return not self._stopped.is_set()

    def _feed_note(self, sink: Sink, note: Note) -> None:
        if not self._stopped.is_set():
            sink.feed(note)

    def _feed(self, sink: Sink, samples: bytes, due_us: int, offset_us: int) -> None:
        if not self._stopped.is_set():
            self._fed_us, self._offset_us = due_us, offset_us
            sink.feed_packed(samples)
