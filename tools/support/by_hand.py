"""A real service on a thread of this process, whose samples the test hands in."""

import asyncio
import itertools
import json
import threading
from concurrent.futures import Future

import numpy as np

from ivt_stream.config import Settings
from ivt_stream.loop import new_loop
from ivt_stream.messages.state import SourceInfo
from ivt_stream.mqtt.address import address_of
from ivt_stream.samples import Setup
from ivt_stream.service.service import Service
from tools.support.live import Tap
from tools.support.programs import wait_until
from tools.support.streams import SCREEN, gaze

_numbers = itertools.count()


class _Source:
    """Its clock stands at the newest sample."""

    clock_name, speed = "recording", 1.0

    def __init__(self, setup, kind, start_us):
        self.info, self.counters, self.alarms = SourceInfo(kind, "by hand", None), {}, []
        self.setup, self.time_us = setup, start_us
        self.sink, self.ended = Future(), asyncio.Event()

    async def open(self):
        return self.setup

    async def run(self, sink):
        self.sink.set_result(sink)
        await self.ended.wait()

    def now_us(self):
        return self.time_us


class ByHand:
    """Each gets a stream of its own, so that many can share a broker. Gaze is at 100 Hz."""

    def __init__(self, broker, kind="replay", start_us=0, login=None, **settings):
        given = {"stream": f"s{next(_numbers)}", "linger": 0, **settings}
        self.settings = Settings(broker=broker.url, **given)
        self.stream = self.settings.stream
        self.tap = Tap(broker.port, f"ivt/{self.stream}/#", login=login)
        self._source, self._next_us = _Source(Setup(100.0, SCREEN), kind, start_us), start_us
        self._loop = new_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.outcome = asyncio.run_coroutine_threadsafe(self._serve(), self._loop)

    async def _serve(self):
        service = await Service.open(self._source, self.settings, address_of(self.settings))
        await service.run()

    def __enter__(self):
        wait_until(lambda: self._source.sink.done() or self.outcome.done(), "the service")
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._source.ended.set)
        self.outcome.exception()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.tap.__exit__()

    def call(self, function):
        """On the service's thread."""

        async def called():
            return function()

        return asyncio.run_coroutine_threadsafe(called(), self._loop).result()

    def feed(self, *items):
        def feed_all():
            for item in items:
                if isinstance(item, np.ndarray):
                    self._source.time_us = int(item["time_us"][-1])
                self._source.sink.result().feed(item)

        self.call(feed_all)

    def look(self, degrees):
        """The next samples, from their horizontal angles."""
        self.feed(gaze(degrees, start_us=self._next_us))
        self._next_us += 10_000 * len(degrees)

    @property
    def now_us(self):
        return self._source.time_us

    def send(self, topic, /, **payload):
        self.tap.client.publish(f"ivt/{self.stream}/control/{topic}", json.dumps(payload), 1)

    def ask(self, topic, /, **payload):
        """The reply. All that the service has published before it has arrived too."""
        request_id = f"r{next(_numbers)}"
        self.send(topic, request_id=request_id, **payload)
        return self.wait("reply", lambda reply: reply["request_id"] == request_id)

    def do(self, topic, /, **payload):
        reply = self.ask(topic, **payload)
        assert reply["accepted"], reply["error"]
        return reply

    def refused(self, topic, /, **payload):
        """The reason."""
        reply = self.ask(topic, **payload)
        assert not reply["accepted"]
        return reply["error"]

    def on(self, rest):
        return self.tap.on(rest, self.stream)

    def wait(self, rest, test=lambda _: True):
        return self.tap.wait(rest, test, self.stream)

    def finish(self):
        """Ends the run, and returns all its events. Raises what the service raised."""
        self._loop.call_soon_threadsafe(self._source.ended.set)
        self.outcome.result()
        self.tap.finished(self.stream)
        return self.on("events/+")
