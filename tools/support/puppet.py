"""A service that says only what a test tells it to, for what a real one does not do on demand."""

import asyncio
import json

from msgspec.structs import replace

from ivt_stream.clock import unix_us
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event
from ivt_stream.messages.control import Reply
from ivt_stream.messages.events import Marker
from ivt_stream.messages.state import Status
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.link import Link, Will


def status(state="streaming", next_seq=0):
    return Status(state, None, next_seq, False, False, (), {})


class Puppet:
    def __init__(self, port, stream="main", run_id="first"):
        self.port, self.url = port, f"mqtt://127.0.0.1:{port}"
        self.stream, self.run_id = stream, run_id
        self._requests = asyncio.Queue()

    async def connect(self):
        will = Will(self._topic("status"), self._encode(status("offline", None)), 1, True)
        self._link = Link(Address("127.0.0.1", self.port), self._requests.put_nowait, will=will)
        await self._link.open([(self._topic("control/+"), 1)])

    def say(self, message, age_s=0.0):
        name = f"events/{message.type}" if isinstance(message, Event) else message.type
        self.write(name, self._encode(message, age_s))

    def write(self, name, payload):
        self._link.send(self._topic(name), payload, retain=name in topics.RETAINED)

    def mark(self, *seqs):
        for seq in seqs:
            self.say(Marker(seq, f"{self.run_id} {seq}", "client", decided_us=seq, seq=seq))

    async def asked(self, name):
        """The next request of that name."""
        while (incoming := await self._requests.get()).topic != self._topic(f"control/{name}"):
            pass
        return json.loads(incoming.payload)

    def answer(self, request, error=None):
        self.say(Reply("", request["request_id"], error is None, error, 0))

    def die(self):
        self._link.abort()

    def _topic(self, name):
        return topics.topic(self.stream, name)

    def _encode(self, message, age_s=0.0):
        sent_us = unix_us() - round(age_s * 1e6)
        return wire.encode(
            replace(message, stream=self.stream, run_id=self.run_id, sent_unix_us=sent_us)
        )


async def until(condition):
    """`wait_until` for a test that runs on an event loop. Its time limit is the test's."""
    while not (value := condition()):
        await asyncio.sleep(0.005)
    return value
