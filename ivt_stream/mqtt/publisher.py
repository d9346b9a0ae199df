"""Publishes one run. Events wait out any outage in the history; other messages do not wait."""

import asyncio
import logging
from collections import Counter, deque
from dataclasses import dataclass
from time import perf_counter

from msgspec.structs import force_setattr, replace

from ivt_stream.clock import unix_us
from ivt_stream.errors import UserError
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.events import EventsLost, Start
from ivt_stream.messages.state import SILENT_S, Status
from ivt_stream.mqtt import claim, topics
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.history import History
from ivt_stream.mqtt.link import Incoming, Link, Will, first_link, next_link

log = logging.getLogger(__name__)

#: Messages that may await the broker's acknowledgement, and the part of that which resends get.
WINDOW, RESEND_WINDOW = 400, 20
MAX_RESENDS = 100
_MAX_UNREAD_REQUESTS = 5_000

#: After a silence, we listen this long for a service that has taken the name meanwhile.
_LISTEN_S = 0.25


@dataclass
class _Resend:
    seq: int
    end_seq: int
    topic: str | None


class Publisher:
    """Of two services with one name, one that has been silent yields, and otherwise the later."""

    def __init__(self, address: Address, stream: str, run_id: str, history_events: int) -> None:
        self.address, self.stream, self.run_id = address, stream, run_id
        self.history = History(history_events)
        self.counters = Counter(events_lost=0, events_resent=0, gaze_dropped=0, reconnects=0)
        #: What arrives under `control/`. What does not fit is counted.
        self.requests: asyncio.Queue[Incoming] = asyncio.Queue(_MAX_UNREAD_REQUESTS)
        self.requests_dropped = 0
        #: The first event not yet sent, and the first that the broker has not acknowledged.
        self.sent_seq = self.delivered_seq = 0
        #: Until this time on `perf_counter`, subscribers may still be asking for events.
        self.busy_until = 0.0
        #: When another service last spoke under our name, and whether we have left it the name.
        self.rival_s: float | None = None
        self.yielded = False
        self._prefix = topics.topic(stream)
        self._link: Link | None = None
        self._closing = False
        #: When a status last went out, and while set, the timer that ends our listening.
        self._status_s = perf_counter()
        self._listening: asyncio.TimerHandle | None = None
        self._in_flight: dict[int, int] = {}
        self._status: Status | None = None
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
        waiting = self._in_flight or self._resends or self.undelivered or self._listening
        return self.connected and not waiting

    async def connect(self, wait_s: float) -> None:
        self._link = await first_link(self._connect, wait_s)
        self._status_s = perf_counter()

    async def run(self) -> None:
        """Stay connected until `close`. Raises `UserError` on leaving the name to another."""
        try:
            while self._link:
                await asyncio.shield(self._link.closed)
                self._link = None
                if not self._closing:
                    await self._reconnect()
        finally:
            if self._link:
                self._link.abort()
        if self.yielded:
            raise claim.name_taken(self.stream, self.address)

    def close(self) -> None:
        """Leave without the last will."""
        self._closing = True
        if self._link:
            self._link.close()

    def stamp(self, message: Message) -> None:
        # In place, as the message is ours alone and a copy would cost the hot path.
        force_setattr(message, "stream", self.stream)
        force_setattr(message, "run_id", self.run_id)
        force_setattr(message, "sent_unix_us", unix_us())

    def event(self, event: Event) -> None:
        """It is numbered and stamped already."""
        payload, link = wire.encode(event), self._usable_link()
        if link and self.sent_seq == event.seq and len(self._in_flight) < WINDOW:
            self.sent_seq += 1
            message_id = link.send(f"{self._prefix}events/{event.type}", payload)
            self._in_flight[message_id] = self.sent_seq
        self.history.append(payload)

    def state(self, message: Message) -> None:
        """Any other message but the status. Its type is its topic."""
        name, payload, link = message.type, self._encode(message), self._usable_link()
        if name in topics.FLEETING:
            if link and not link.congested:
                link.send(self._prefix + name, payload, qos=0)
            elif name == "gaze":
                self.counters["gaze_dropped"] += 1
            return
        if name in topics.RETAINED:
            self._retained[name] = payload
        if link and len(self._in_flight) < 10 * WINDOW:
            self._send_state(link, name, payload)

    def status(self, status: Status) -> None:
        """Fills in `next_seq`. A run has not finished until its last event is on the way."""
        self._status = status
        if (link := self._usable_link()) and len(self._in_flight) < 10 * WINDOW:
            waiting = status.state == "finished" and self.sent_seq < self.history.next_seq
            state = "streaming" if waiting else status.state
            payload = self._encode(replace(status, state=state, next_seq=self.sent_seq))
            self._send_state(link, "status", payload)
            self._status_s = perf_counter()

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
        self.busy_until = max(self.busy_until, perf_counter())
        self._send_waiting()

    async def room(self, backlog: int) -> None:
        """Wait until no more than `backlog` events are undelivered."""
        while self.undelivered > backlog:
            self._progress.clear()
            await self._progress.wait()

    async def _connect(self) -> Link:
        will = self._encode(Status("offline", None, None, False, False, (), {}))
        link = Link(
            self.address,
            self._receive,
            f"ivt-{self.stream}-{self.run_id}",
            Will(self._prefix + "status", will, qos=1, retain=True),
            acknowledged=self._acknowledged,
        )
        await link.open([(self._prefix + "control/+", 1), (self._prefix + "status", 0)])
        return link

    async def _reconnect(self) -> None:
        log.warning("Lost the broker at %s. Events wait until it is back.", self.address)
        self._link = await next_link(self._connect)
        if self._closing:
            self._link.close()
            return
        log.info("The broker is back.")
        self.counters["reconnects"] += 1
        # Subscribers lost the broker too, and need a moment to return and ask.
        self.busy_until = perf_counter() + 2
        self._in_flight.clear()
        self._resends.clear()
        self.sent_seq = self.delivered_seq
        if self._usable_link():
            self._speak_again()

    def _usable_link(self) -> Link | None:
        """None while there is no link, or while we listen for a rival after a silence."""
        if self._link is None or self._closing or self._listening:
            return None
        if perf_counter() - self._status_s > SILENT_S:
            self._listen(_LISTEN_S)
            return None
        return self._link

    def _listen(self, seconds: float) -> None:
        if self._listening:
            self._listening.cancel()
        self._listening = asyncio.get_running_loop().call_later(seconds, self._speak_again)

    def _speak_again(self) -> None:
        self._listening = None
        if not self.connected:
            return
        self._status_s = perf_counter()
        if self._status:
            self.status(self._status)
        if link := self._usable_link():
            for name, payload in self._retained.items():
                self._send_state(link, name, payload)
        self._send_waiting()

    def _receive(self, incoming: Incoming) -> None:
        if incoming.topic != self._prefix + "status":
            if self.requests.full():
                self.requests_dropped += 1
            else:
                self.requests.put_nowait(incoming)
        elif status := claim.read_status(incoming):
            self._hear_status(status, incoming.retained)

    def _hear_status(self, status: Status, retained: bool) -> None:
        was_silent = self._status is not None and perf_counter() - self._status_s > SILENT_S
        if status.state == "offline" and self._status and not retained:
            self.status(self._status)  # A last will has taken the place of our status.
        elif status.run_id == self.run_id or not status.live:
            return
        elif retained:
            if was_silent:
                self._listen(SILENT_S)  # It may be left from a crash, so wait for a heartbeat.
        elif was_silent or status.run_id < self.run_id:
            self.yielded = True
            self.close()
        else:
            self.rival_s = perf_counter()

    def _acknowledged(self, message_id: int) -> None:
        self.delivered_seq = max(self.delivered_seq, self._in_flight.pop(message_id, 0))
        self._progress.set()
        self._send_waiting()

    def _send_state(self, link: Link, name: str, payload: bytes) -> None:
        self._in_flight[link.send(self._prefix + name, payload, retain=name in topics.RETAINED)] = 0

    def _send_waiting(self) -> None:
        """A few at a time, as each acknowledgement calls again: samples must get their turn."""
        for _ in range(4):
            if not (link := self._usable_link()):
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
                self.busy_until = max(self.busy_until, perf_counter())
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
            payload = self._encode(event)
        elif isinstance(event, Start) and unix_us() - event.sent_unix_us > wire.LATE_S * 1e6:
            payload = wire.encode(replace(event, late=True))
        return link.send(topic or f"{self._prefix}events/{event.type}", payload), event.seq + 1

    def _encode(self, message: Message) -> bytes:
        self.stamp(message)
        return wire.encode(message)
