"""A running tracker source in this process, on the stand-in, and the sink that it feeds."""

import asyncio
import threading

import numpy as np

from ivt_stream.config import Settings
from ivt_stream.loop import cancel
from ivt_stream.samples import SAMPLE
from ivt_stream.sources.simulation import simulate
from ivt_stream.sources.tobii import source
from tools.support import tobii
from tools.support.stand_in.desk import GAZE

SAMPLES = simulate(2, 120, seed=3, blinks_per_minute=120).samples
SAMPLES["left"]["openness_mm"] = SAMPLES["right"]["openness_mm"] = np.nan
READINGS = tobii.readings(SAMPLES)


async def until(condition):
    async def poll():
        while not condition():
            await asyncio.sleep(0.002)

    await asyncio.wait_for(poll(), 60)


class Bench:
    def __init__(self, hardware, **settings):
        self.source, self.hardware = source.Tracker(Settings(**settings)), hardware
        self.items, self.threads = [], set()

    async def __aenter__(self):
        self.setup = await self.source.open()
        self._task = asyncio.create_task(self.source.run(self))
        await until(lambda: self.hardware.subscribed(GAZE))
        return self

    async def __aexit__(self, *_):
        assert not self._task.done(), self._task.exception()
        await cancel(self._task)

    def feed(self, item):
        self.items.append(item)
        self.threads.add(threading.current_thread())

    def feed_packed(self, samples):
        self.feed(np.frombuffer(samples, SAMPLE))

    @property
    def samples(self):
        return np.concatenate([SAMPLES[:0], *self.of(np.ndarray)])

    @property
    def alarms(self):
        return {alarm.name: alarm.text for alarm in self.source.alarms}

    def of(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    async def send(self, rows):
        """From another thread, as the SDK does."""
        count = len(self.samples) + len(rows)
        await asyncio.to_thread(lambda: [self.hardware.emit(GAZE, **row) for row in rows])
        await until(lambda: len(self.samples) == count)
