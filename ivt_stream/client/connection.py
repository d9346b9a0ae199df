"""A client's connection: it stays up, and sorts what arrives into streams and the inbox."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from time import perf_counter
from typing import TYPE_CHECKING

from ivt_stream.client.decoding import UnknownEvent, decode
from ivt_stream.client.inbox import Inbox
from ivt_stream.client.ordering import Order
from ivt_stream.client.outbox import Outbox
from ivt_stream.client.pending import StreamDown
from ivt_stream.client.presence import Presence
from ivt_stream.client.service_clock import ServiceClock
from ivt_stream.client.stream import Stream
from ivt_stream.client.view import View
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.control import GoneRequest, Reply, Request, ResendRequest
from ivt_stream.messages.state import Status
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.link import Incoming, Link, Will, first_link, next_link

if TYPE_CHECKING:
    from ivt_stream.client.arguments import Arguments

MAX_STREAMS = 256
_TICK_S, _TICKS_PER_HEARTBEAT = 0.25, 4


class Connection:
    def __init__(self, arguments: "Arguments") -> None:
        self.arguments = arguments
        self.client_id = secrets.token_hex(8)
        self.inbox = Inbox()
        self.streams: dict[str, Stream] = {}
        #: With `until_finished`: the run has ended, and its last event has arrived.
        self.finished = False
        #: With `until_finished`: why the end of the run is no longer waited for.
        self.abandoned: StreamDown | None = None
        self.closed = False
        self._failure: Exception | None = None
        self._refills = f"resend/{self.client_id}"
        self._loop: asyncio.AbstractEventLoop | None = None
        self._link: Link | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._news = asyncio.Event()
        self._send_is_due = False
        if arguments.stream != topics.ALL_STREAMS:
            self._add_stream(arguments.stream)

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed.done()

    def is_receiving(self) -> bool:
        return self._link is not None and self._link.is_receiving()

    async def open(self) -> None:
        if self._loop:
            raise UserError("a client connects only once; make a new one")
        self._loop = asyncio.get_running_loop()
        self._link = await first_link(self._connect, self.arguments.broker_wait_s)
        self._heartbeat()
        jobs = partial(self._stay_connected, self._link), self._tick
        self._tasks = [asyncio.create_task(self._guarded(job)) for job in jobs]

    async def close(self) -> None:
        self.closed = True
        await cancel(*self._tasks)
        for stream in list(self.streams.values()):
            cause = stream.gone() or f"the stream {stream.name!r} did not answer"
            stream.fail(StreamDown(f"the client was closed, and {cause}"))
            if stream.owner:
                self._announce(stream, "gone")
        if self._link:
            self._link.close()
        self._news.set()

    def raise_failure(self) -> None:
        """What went wrong in the background is raised to the caller."""
        if self._failure:
            raise self._failure

    def check_open(self) -> None:
        self.raise_failure()
        if self.closed:
            raise UserError("this client has been closed; make a new one")
        if self._link is None:
            raise UserError("this client is not connected yet; use it in `async with`")

    def stream(self, name: str | None = None) -> Stream:
        """The stream to make a request to."""
        self.check_open()
        name = name or self.arguments.stream
        if stream := self.streams.get(name):
            return stream
        self.arguments.check_target(name)
        if len(self.streams) >= MAX_STREAMS:
            raise UserError(f"a client follows at most {MAX_STREAMS} streams")
        return self._add_stream(name)

    def view(self, name: str | None = None) -> View | None:
        stream = self.streams.get(name or self.arguments.stream)
        return stream.view if stream else None

    async def news(self, timeout_s: float | None = None) -> None:
        """Wait until a message arrives, or for `timeout_s` at the most."""
        self._news.clear()
        if timeout_s is None:
            await self._news.wait()
            return
        timer = asyncio.get_running_loop().call_later(timeout_s, self._news.set)
        try:
            await self._news.wait()
        finally:
            timer.cancel()

    def _add_stream(self, name: str) -> Stream:
        presence = Presence(name, str(self.arguments.address), self.arguments.broker_wait_s)
        outbox = Outbox(self.client_id, partial(self._publish, name))
        return self.streams.setdefault(name, Stream(name, presence, outbox, self._wake))

    def _wake(self) -> None:
        if self._loop and not self._send_is_due:
            self._send_is_due = True
            self._loop.call_soon_threadsafe(self._send)

    def _send(self) -> None:
        self._send_is_due = False
        try:
            if self.connected:
                for stream in list(self.streams.values()):
                    stream.send(perf_counter())
        except Exception as error:
            self._break_down(error)

    def _publish(self, stream: str, name: str, payload: bytes) -> None:
        # What is lost is sent again, so the broker's acknowledgement would only cost time.
        if self._link and self.connected:
            self._link.send(topics.topic(stream, f"control/{name}"), payload, qos=0)

    def _announce(self, stream: Stream, name: str) -> None:
        self._publish(stream.name, name, wire.encode(Request(client_id=self.client_id)))

    async def _connect(self) -> Link:
        stream, will = self.arguments.stream, None
        if stream != topics.ALL_STREAMS:
            goodbye = wire.encode(GoneRequest(client_id=self.client_id))
            will = Will(topics.topic(stream, "control/gone"), goodbye)
        reliable = ("status", "info", "aois", "events/+", "reply", "looking", self._refills)
        fleeting = self.arguments.also.intersection(topics.FLEETING)
        wanted = dict.fromkeys(reliable, 1) | dict.fromkeys(fleeting, 0)
        link = Link(self.arguments.address, self._receive, will=will)
        await link.open([(topics.topic(stream, name), qos) for name, qos in wanted.items()])
        return link

    async def _stay_connected(self, link: Link) -> None:
        while True:
            await asyncio.shield(link.closed)
            for stream in list(self.streams.values()):
                stream.outbox.start_over()
                if stream.view:
                    stream.view.cut_off()
            self._link = link = await next_link(self._connect)
            self._heartbeat()
            self._send()

    async def _tick(self) -> None:
        while True:
            for _ in range(_TICKS_PER_HEARTBEAT):
                now_s = perf_counter()
                for stream in list(self.streams.values()):
                    stream.give_up_overdue(_TICK_S, now_s)
                    if (view := stream.view) and view.order.overdue(now_s):
                        self._hand_on(view.order.give_up(now_s), -inf)
                    self._mend(stream, now_s)
                self._send()
                self._check_end()
                await asyncio.sleep(_TICK_S)
                for stream in list(self.streams.values()):
                    stream.presence.tick(_TICK_S, self.connected)
            self._heartbeat()

    def _heartbeat(self) -> None:
        for stream in list(self.streams.values()):
            if stream.owner:
                self._announce(stream, "alive")
            self._ask_for_samples(stream)

    def _ask_for_samples(self, stream: Stream) -> None:
        if "sample" in self.arguments.also:
            self._announce(stream, "position")

    async def _guarded(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except Exception as error:
            self._break_down(error)

    def _break_down(self, error: Exception) -> None:
        self._failure = self._failure or error
        for stream in list(self.streams.values()):
            stream.fail(error)
        self._news.set()

    def _receive(self, incoming: Incoming) -> None:
        try:
            if not self.closed and (message := decode(incoming)):
                self._sort(message, incoming, perf_counter())
        except Exception as error:
            self._break_down(error)

    def _sort(self, message: Message, incoming: Incoming, now_s: float) -> None:
        stream = self.streams.get(message.stream)
        if not (stream and stream.view and stream.view.run_id == message.run_id):
            stream = self._begin_run(message, incoming.retained, now_s)
        if not (stream and (view := stream.view)):
            return
        if not incoming.retained:
            stream.presence.heard(isinstance(message, Status) and message.state == "offline")
        if isinstance(message, Event):
            in_time = view.order.complete and not incoming.topic.endswith(self._refills)
            sent_s = view.sent_s(message) if in_time else -inf
            self._hand_on(view.order.add(message, now_s), sent_s)
        elif isinstance(message, Reply):
            stream.answered(message, now_s)
        else:
            view.note(message, not incoming.retained, now_s)
            if message.type in self.arguments.also and not self.finished:
                self.inbox.put(message, now_s)
        if self.connected:
            stream.send(now_s)
        self._mend(stream, now_s)
        self._check_end()
        self._news.set()

    def _begin_run(self, message: Message, retained: bool, now_s: float) -> Stream | None:
        """Follows the message's run from now on, if the message shows that it is the current."""
        stream = self.streams.get(message.stream)
        before = stream.view if stream else None
        earlier = stream.earlier if stream else ()
        view = next((view for view in earlier if view.run_id == message.run_id), None)
        if isinstance(message, Status):
            # The last words of a run that has been succeeded may come late.
            if not message.live and (view or (before and not retained)):
                return None
        elif retained or not isinstance(message, Event):
            return None  # What else is retained may be left from an earlier run.
        if stream is None and len(self.streams) >= MAX_STREAMS:
            return None
        stream = stream or self._add_stream(message.stream)
        if before:
            self._hand_on(before.order.end(now_s), -inf)
        if view is None:
            order = self._first_order(message, retained, now_s) if before is None else None
            began_unseen = retained and self._link is not None
            order = order or Order(message.stream, message.run_id, 0, resumed=began_unseen)
            view = View(order, ServiceClock(self.arguments.on_loopback))
        stream.begin_run(view)
        self._ask_for_samples(stream)
        return stream

    def _first_order(self, message: Message, retained: bool, now_s: float) -> Order | None:
        """Where to begin in the first run that is seen, if not at its start."""
        from_seq, run_id = self.arguments.from_seq, self.arguments.run_id
        if from_seq is not None and run_id in (None, message.run_id):
            return Order(message.stream, message.run_id, from_seq, resumed=run_id is not None)
        if from_seq is not None and run_id and self.arguments.stream != topics.ALL_STREAMS:
            missed = Order(message.stream, run_id, from_seq, resumed=True)
            self._hand_on(missed.end(now_s), -inf)
        elif from_seq is None and isinstance(message, Status) and retained and not self._link:
            return Order(message.stream, message.run_id, message.next_seq or 0, joining=True)
        return None

    def _hand_on(self, events: list[Event], sent_s: float) -> None:
        for event in events:
            if not (isinstance(event, UnknownEvent) or self.finished):
                self.inbox.put(event, sent_s)
                self._news.set()

    def _mend(self, stream: Stream, now_s: float) -> None:
        if stream.view and self.connected and (hole := stream.view.order.wanted(now_s)):
            request = ResendRequest(*hole, topics.topic(stream.name, self._refills))
            self._publish(stream.name, "resend", wire.encode(request))

    def _check_end(self) -> None:
        """With `until_finished`, waits for every run that was under way while we listened."""
        if not self.arguments.until_finished or self.finished or self._link is None:
            return
        any_ended, lost = False, []
        for stream in list(self.streams.values()):
            if not (view := stream.view) or not (view.order.heard or view.order.under_way):
                continue
            if view.order.finished and view.order.complete:
                any_ended = True
            elif not view.order.finished and (cause := stream.presence.given_up(view)):
                lost.append((view, cause))
            else:
                return
        for view, cause in lost:
            self._hand_on(view.order.end(perf_counter()), -inf)
            self.abandoned = StreamDown(f"the run did not finish: {cause}")
        if any_ended or lost:
            self.finished = True
            self._news.set()
