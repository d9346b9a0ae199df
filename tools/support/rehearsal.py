"""The simulated participant, a pipeline and the procedures in one process, without a broker."""

import asyncio

import msgspec
import numpy as np

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.messages.control import Reply
from ivt_stream.outputs.base import Output
from ivt_stream.outputs.recording import Recording
from ivt_stream.pipeline import Pipeline
from ivt_stream.samples import SAMPLE
from ivt_stream.service.flow import Flow
from ivt_stream.service.procedures import REQUESTS, Procedures
from ivt_stream.sources.participant import Participant


class Rehearsal(Output):
    """Runs as fast as it can, unless `settings` has a `speed`. It keeps all that happens."""

    def __init__(self, rate_hz=120, offset_deg=0, source=None, **settings):
        self._settings = Settings(**{"speed": "max", **settings})
        self.source = source or Participant(rate_hz, self._settings, offset_deg)
        self.events, self.notes, self._packed = [], [], bytearray()

    async def __aenter__(self):
        setup = await self.source.open()
        pipeline = Pipeline(setup, self._settings)
        self.procedures = Procedures(self.source, self.feed, lambda: setup)
        self._outputs = [self, self.procedures]
        if self._settings.record:
            self._outputs.append(Recording(self._settings, pipeline, self.source.info, "run", None))
        self._flow = Flow(pipeline, self._outputs, lambda event: None)
        self._flow.begin()
        self._running = asyncio.create_task(self.source.run(self))
        return self

    async def __aexit__(self, *_):
        await cancel(self._running)
        self._flow.finish()
        for output in self._outputs:
            await output.close()

    def receive(self, item, events):
        self.events += events

    def feed(self, item):
        self.notes.append(item)
        self._flow.feed(item)

    def feed_packed(self, samples):
        self._packed += samples
        self._flow.feed_packed(samples)

    async def room(self, hurried):
        pass

    async def request(self, name, payload, timeout=None):
        """What `Client.request` does, through the same JSON."""
        try:
            request = msgspec.json.decode(msgspec.json.encode(payload), type=REQUESTS[name])
        except msgspec.ValidationError as error:
            raise UserError(str(error)) from None
        result = msgspec.json.decode(msgspec.json.encode(await self.procedures.obey(request)))
        return Reply(name, None, True, None, self.source.now_us(), result)

    async def until(self, time_us):
        while not self._packed or self._newest()["time_us"] < time_us:
            assert not self._running.done(), self._running.result()
            await asyncio.sleep(0 if self.source.speed is None else 0.002)

    @property
    def samples(self):
        return np.frombuffer(bytes(self._packed), SAMPLE)

    def gaze_mm(self):
        eyes = self._newest()["left"], self._newest()["right"]
        return np.mean([(eye["gaze_x_mm"], eye["gaze_y_mm"]) for eye in eyes], axis=0)

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def _newest(self):
        return np.frombuffer(self._packed[-SAMPLE.itemsize :], SAMPLE)[0]
