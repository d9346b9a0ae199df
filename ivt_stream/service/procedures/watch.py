"""Collects the samples that arrive while a target is on the screen."""

import asyncio
from contextlib import suppress

import numpy as np

from ivt_stream.loop import within
from ivt_stream.samples import SAMPLE, Samples
from ivt_stream.sources.base import Source

#: How much longer than their own duration samples may take to arrive.
_LATE_S = 3.0
#: Over twice what the longest target gives at the highest rate. A clock that stands ends here.
_MAX_SAMPLES = 60_000


class Watch:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._packed = bytearray()
        self._end_us: int | None = None
        self._complete = asyncio.Event()

    def add(self, packed: bytes) -> None:
        if self._end_us is None or self._complete.is_set() or not packed:
            return
        self._packed += packed
        newest_us = np.frombuffer(packed, SAMPLE)["time_us"][-1]
        if newest_us >= self._end_us or len(self._packed) >= _MAX_SAMPLES * SAMPLE.itemsize:
            self._complete.set()

    def cut_short(self) -> None:
        self._complete.set()

    async def samples(self, start_us: int, end_us: int) -> Samples:
        """Returns at `end_us`, or with what there is if the samples have stopped."""
        self._end_us = end_us
        self._complete.clear()
        patience_s = (end_us - start_us) / 1e6 / (self._source.speed or 1) + _LATE_S
        try:
            with suppress(asyncio.TimeoutError):
                await within(patience_s, self._complete.wait())
            return np.frombuffer(self._packed, SAMPLE)
        finally:
            self._end_us, self._packed = None, bytearray()
