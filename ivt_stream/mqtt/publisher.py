"""Publishes one run. Events wait out any outage in the history; other messages do not wait."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

import aiomqtt
from msgspec.structs import force_setattr, replace

from ivt_stream.errors import UserError
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.events import EventsLost, Start
from ivt_stream.messages.state import Status
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.history import History
from ivt_stream.mqtt.link import Incoming, Link, next_link

log = logging.getLogger(__name__)

#: Messages that may await the broker's acknowledgement, and the part of that which resends get.
WINDOW, RESEND_WINDOW = 400, 20
MAX_RESENDS = 100


@dataclass
class _Resend:
    seq: int
    end_seq: int
    topic: str | None


class Publisher:
    def __init__(self, address: Address, stream: str, run_id: str, history_events: int) -> None:
        self.address, self.stream, self.run_id = address, stream, run_id
        self.history = History(history_events)
        self.counters = Counter(events_lost=0, events_resent=0, gaze_dropped=0, reconnects=0)
        #: Gets requests, and everything on the stream's `status` topic.
        self.receive: Callable[[Incoming], None] = lambda _: None
        #: Called first on each new connection, to send the status.
        self.on_connect: Callable[[], None] = lambda: None
        #: The first event not yet sent, and the first that the broker has not acknowledged.
        self.sent_seq = self.delivered_seq = 0
        #: Until this time on the monotonic clock, subscribers may still be asking for events.
        self.busy_until = 0.0
        self._prefix = topics.topic(stream)
        self._link: Link | None = None
        self._in_flight: dict[int, int] = {}
        self._retained: dict[str, bytes] = {}
        self._resends: deque[_Resend] = deque()
        self._progress = asyncio.Event()

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed.done()

    @property
    def undelivered(self) -> int:
        return self.history.next_seq - self.delivered_seq

    @property
    def idle(self) -> bool:
        return self.connected and not (self._in_flight or self._resends or self.undelivered)

    async def connect(self) -> Link:
        will = Status("offline", None, None, False, False, (), {})
        link = Link(
            self.address,
            lambda incoming: self.receive(incoming),
            f"ivt-{self.stream}-{self.run_id}",
            aiomqtt.Will(self._prefix + "status", self._stamp(will), qos=1, retain=True),
        )
        await link.open([(self._prefix + "control/+", 1), (self._prefix + "status", 0)])
        return link

    async def run(self, link: Link) -> None:
        """Publish over `link` and its successors. Cancelling disconnects."""
        try:
            while True:
                self._take(link)
                await asyncio.shield(link.closed)
                if self._link is None:
                    return
                log.warning("Lost the broker at %s. Events wait until it is back.", self.address)
                self._link, link.acknowledged = None, lambda _: None
                link = await next_link(self.connect)
                log.info("The broker is back.")
                self.counters["reconnects"] += 1
                # Subscribers lost the broker too, and need a moment to return and ask.
                self.busy_until = time.monotonic() + 2
        finally:
            link.abort()

    def close(self) -> None:
        """Leave without the last will."""
        if self._link:
            self._link.close()
            self._link = None

    def event(self, event: Event) -> bytes:
        """Number it and send it. Returns it as JSON."""
        seq = self.history.next_seq
        force_setattr(event, "seq", seq)
        payload = self._stamp(event)
        if self._link and self.sent_seq == seq and len(self._in_flight) < WINDOW:
            self.sent_seq += 1
            message_id = self._link.send(f"{self._prefix}events/{event.type}", payload)
            self._in_flight[message_id] = seq + 1
        self.history.append(payload)
        return payload

    def state(self, message: Message) -> None:
        """Any other message. Its type is its topic."""
        name, payload, link = message.type, self._stamp(message), self._link
        if name in topics.RETAINED:
            self._retained[name] = payload
        if name not in topics.FLEETING:
            if link and len(self._in_flight) < 10 * WINDOW:
                retain = name in topics.RETAINED
                self._in_flight[link.send(self._prefix + name, payload, retain=retain)] = 0
        elif link and not link.congested:
            link.send(self._prefix + name, payload, qos=0)
        elif name == "gaze":
            self.counters["gaze_dropped"] += 1

    def resend(self, from_seq: int, to_seq: int | None, topic: str | None) -> None:
        if topic is not None:
            topics.check_reply_topic(self.stream, topic)
        if from_seq > self.history.next_seq:
            raise UserError(f"this run has only {self.history.next_seq} events so far")
        # A client that asks again no longer wants what it asked for before.
        waiting = [job for job in self._resends if topic is None or job.topic != topic]
        if len(waiting) >= MAX_RESENDS:
            raise UserError(f"{MAX_RESENDS} resends are under way; ask again later")
        end_seq = self.sent_seq if to_seq is None else min(to_seq + 1, self.sent_seq)
        self._resends = deque([*waiting, _Resend(from_seq, end_seq, topic)])
        self.busy_until = max(self.busy_until, time.monotonic())
        self._send_waiting()

    async def room(self, backlog: int) -> None:
        """Wait until no more than `backlog` events are undelivered."""
        while self.undelivered > backlog:
            self._progress.clear()
            await self._progress.wait()

    def _take(self, link: Link) -> None:
        self._link, link.acknowledged = link, self._acknowledged
        self._in_flight.clear()
        self._resends.clear()
        self.sent_seq = self.delivered_seq
        self.on_connect()
        for name, payload in self._retained.items():
            if name != "status":
                self._in_flight[link.send(self._prefix + name, payload, retain=True)] = 0
        self._send_waiting()

    def _acknowledged(self, message_id: int) -> None:
        self.delivered_seq = max(self.delivered_seq, self._in_flight.pop(message_id, 0))
        self._progress.set()
        self._send_waiting()

    def _send_waiting(self) -> None:
        """A few at a time, as each acknowledgement calls again: samples must get their turn."""
        for _ in range(4):
            if not (link := self._link):
                return
            if self.sent_seq < self.history.next_seq and len(self._in_flight) < WINDOW:
                self._count_lost()
                message_id, self.sent_seq = self._send_old(link, self.sent_seq, None)
                self._in_flight[message_id] = self.sent_seq
            elif self._resends and len(self._in_flight) < RESEND_WINDOW:
                job = self._resends.popleft()
                if job.seq < job.end_seq:
                    message_id, job.seq = self._send_old(link, job.seq, job.topic)
                    self._in_flight[message_id] = 0
                    self.counters["events_resent"] += 1
                if job.seq < job.end_seq:
                    self._resends.append(job)
                self.busy_until = max(self.busy_until, time.monotonic())
            else:
                return

    def _count_lost(self) -> None:
        if (lost := self.history.first_seq - self.sent_seq) > 0:
            self.counters["events_lost"] += lost
            log.error("%d events were lost: the outage was longer than --history-events.", lost)

    def _send_old(self, link: Link, seq: int, topic: str | None) -> tuple[int, int]:
        """Returns the message's id and the next `seq`. One message stands for all that are gone."""
        kept = max(seq, self.history.first_seq)
        payload = self.history[kept]
        event = wire.decode(payload)
        assert isinstance(event, Event)
        if seq < kept:
            event = EventsLost(seq, kept - 1, decided_us=event.decided_us, seq=kept - 1)
            payload = self._stamp(event)
        elif isinstance(event, Start) and time.time() - event.sent_unix_us / 1e6 > wire.LATE_S:
            payload = wire.encode(replace(event, late=True))
        return link.send(topic or f"{self._prefix}events/{event.type}", payload), event.seq + 1

    def _stamp(self, message: Message) -> bytes:
        # In place, as the message is ours alone and a copy would cost the hot path.
        force_setattr(message, "stream", self.stream)
        force_setattr(message, "run_id", self.run_id)
        force_setattr(message, "sent_unix_us", time.time_ns() // 1000)
        return wire.encode(message)
