"""Plays recorded items as if a tracker sent them."""

import asyncio
from collections.abc import Iterator
from itertools import chain, islice

from ivt_stream.config.service import ReplaySettings
from ivt_stream.items import Item
from ivt_stream.loop import in_thread
from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import Setup
from ivt_stream.sources.base import Sink
from ivt_stream.sources.faults import with_faults
from ivt_stream.sources.player import Player
from ivt_stream.sources.schedule import Cue, Piece, schedule

#: Pieces that are read ahead in one go, so that the disk never holds up a sample.
_READ_AHEAD = 16


class Replay:
    def __init__(self, items: Iterator[Item], info: SourceInfo, settings: ReplaySettings) -> None:
        self.info = info
        self.clock_name: ClockName = "recording"
        self.speed = None if settings.speed == "max" else settings.speed
        self.counters: dict[str, int] = {}
        self.alarms: list[Alarm] = []
        self._start_after_s = settings.start_after
        self._cues = with_faults(schedule(items), settings.scenario)
        self._player = Player(self.speed)

    async def open(self) -> Setup:
        # A file's first samples are read too, so that a bad file fails before anything is sent.
        setup, *first = await in_thread(self._read_to_first_piece)
        assert isinstance(setup, Setup)
        self._cues = chain(first, self._cues)
        if first and isinstance(piece := first[-1], Piece):
            self._player = Player(self.speed, piece.offsets_us.item(0))
        return setup

    async def run(self, sink: Sink) -> None:
        cues = await in_thread(self._read)
        await asyncio.sleep(self._start_after_s)
        self._player.start()
        try:
            while cues:
                coming = asyncio.ensure_future(in_thread(self._read))
                for cue in cues:
                    if isinstance(cue, Piece):
                        await self._player.play(sink, [cue])
                    else:
                        sink.feed(cue)
                cues = await coming
        finally:
            self._player.stop()

    def now_us(self) -> int:
        return self._player.now_us()

    def _read(self) -> list[Cue]:
        return list(islice(self._cues, _READ_AHEAD))

    def _read_to_first_piece(self) -> list[Cue]:
        cues = []
        for cue in self._cues:
            cues.append(cue)
            if isinstance(cue, Piece):
                break
        return cues
