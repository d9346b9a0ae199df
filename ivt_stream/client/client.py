"""The asyncio client."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import Any

import msgspec
from msgspec.structs import replace

from ivt_stream.client.inbox import Inbox
from ivt_stream.client.ordering import Order
from ivt_stream.client.view import View
from ivt_stream.config.broker import BrokerSettings, check_stream_name
from ivt_stream.config.load import load_settings
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.control import AoisRequest, MarkerRequest, Reply, Request, ResendRequest
from ivt_stream.messages.events import AoiDwell, FixationStart
from ivt_stream.messages.state import Info, Status
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.address import address_of
from ivt_stream.mqtt.link import Incoming, Link, first_link, next_link

log = logging.getLogger(__name__)

MAX_STREAMS = 256
_REPEAT_S = 1.0


class Client:
    """Yields a stream's events, each once and in order, across any loss of the broker.

    `also` names further topics to yield, such as "gaze" or "status". A run that is under way is
    joined where it stands, or at `from_seq`; with `run_id`, any other run is read from its start.
    `login` takes the other broker settings, such as `broker_username`.
    """

    def __init__(
        self,
        broker: str | BrokerSettings | None = None,
        stream: str | None = None,
        *,
        also: Iterable[str] = (),
        from_seq: int | None = None,
        run_id: str | None = None,
        until_finished: bool = False,
        **login: Any,
    ) -> None:
        if not isinstance(broker, BrokerSettings):
            given = {"broker": broker, "stream": None if stream == topics.ALL_STREAMS else stream}
            broker = load_settings(
                None, {k: v for k, v in (given | login).items() if v is not None}
            )
        self.stream = stream or broker.stream
        self._address, self._wait_s = address_of(broker), broker.broker_wait
        self._also = {also} if isinstance(also, str) else set(also)
        if unknown := self._also - {*topics.RETAINED, *topics.FLEETING}:
            known = ", ".join((*topics.RETAINED, *topics.FLEETING))
            raise UserError(f"there is no topic {unknown.pop()!r}; choose from {known}")
        if from_seq is not None and from_seq < 0:
            raise UserError("events count from 0, so from_seq cannot be negative")
        self._from_seq, self._run_id, self._until_finished = from_seq, run_id, until_finished
        self._refills = f"resend/{secrets.token_hex(8)}"
        self._views: dict[str, View] = {}
        self._replies: dict[str | None, asyncio.Future[Reply]] = {}
        self._link: Link | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._news = asyncio.Event()
        self.inbox = Inbox()
        #: With `until_finished`: the run has ended, and its last event has arrived.
        self.finished = False

    async def __aenter__(self) -> "Client":
        self._link = await first_link(self._connect, self._wait_s)
        self._tasks = [asyncio.create_task(job) for job in (self._stay(self._link), self._watch())]
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(*self._tasks)
        if self._link:
            self._link.close()
        self.finished = True
        self._news.set()

    def __aiter__(self) -> AsyncIterator[Message]:
        return self

    async def __anext__(self) -> Message:
        while not self.inbox:
            if self.finished:
                raise StopAsyncIteration
            await self.news()
        return self.inbox.take()

    async def news(self) -> None:
        """Wait until any message arrives."""
        self._news.clear()
        await self._news.wait()

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed.done()

    @property
    def info(self) -> Info | None:
        return view.info if (view := self._views.get(self.stream)) else None

    @property
    def status(self) -> Status | None:
        return view.status if (view := self._views.get(self.stream)) else None

    def now_us(self, stream: str | None = None) -> int | None:
        """The stream's clock now, or None before its first sample and in an unpaced replay."""
        return view.now_us() if (view := self._views.get(stream or self.stream)) else None

    async def mark(
        self, text: str, time_us: int | None = None, stream: str | None = None, timeout: float = 5
    ) -> Reply:
        """Place a marker now, or at `time_us`. Raises `UserError` if it is not accepted."""
        first = MarkerRequest(text, time_us, request_id=secrets.token_hex(8))
        # Sent again after an outage, it must still stand at the moment of this call.
        again = first if time_us is not None else replace(first, time_us=self.now_us(stream))
        return await self._request(stream, "marker", first, again, timeout)

    async def set_aois(
        self, aois: Sequence[Mapping[str, Any]], stream: str | None = None, timeout: float = 5
    ) -> Reply:
        """Replace the areas of interest. Raises `UserError` if they are not accepted."""
        request = AoisRequest([dict(area) for area in aois], request_id=secrets.token_hex(8))
        return await self._request(stream, "aois", request, request, timeout)

    async def wait_for_fixation(
        self, area: str | None = None, timeout: float | None = None
    ) -> AoiDwell | FixationStart | None:
        """Wait until gaze has dwelt in the area, or without one, rests anywhere. Returns at once if
        it does now, and None after `timeout` seconds. It takes no event from the iterator."""
        view = self._views.get(self.stream)
        if area and view and view.aois and all(a["name"] != area for a in view.aois.aois):
            raise UserError(f"the stream has no area named {area!r}; send it with set_aois first")
        deadline = perf_counter() + (inf if timeout is None else timeout)
        while True:
            view, now_s = self._views.get(self.stream), perf_counter()
            if view and self.connected and (found := view.resting(area, now_s)):
                return found
            if now_s >= deadline or self.finished:
                return None
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self.news(), min(deadline - now_s, 1))

    async def _request(
        self, stream: str | None, name: str, first: Request, again: Request, timeout: float
    ) -> Reply:
        try:
            stream, payload = check_stream_name(stream or self.stream), _encode_request(first)
        except ValueError as error:
            raise UserError(f"name one stream to send it to: {error}") from None
        answer = self._replies[first.request_id] = asyncio.Future[Reply]()
        deadline = perf_counter() + timeout
        try:
            while not answer.done():
                if (left_s := deadline - perf_counter()) <= 0:
                    raise UserError(
                        f"the stream {stream!r} on {self._address} did not answer. Is it running, "
                        "and may this login control it?"
                    )
                if self._link and self.connected:
                    self._link.send(topics.topic(stream, f"control/{name}"), payload)
                await asyncio.wait([answer], timeout=min(left_s, _REPEAT_S))
                payload = payload if again is first else _encode_request(again)
        finally:
            del self._replies[first.request_id]
        if not (reply := answer.result()).accepted:
            raise UserError(f"the stream {stream!r} refused it: {reply.error}")
        return reply

    async def _connect(self) -> Link:
        fleeting = self._also & set(topics.FLEETING)
        names = ("status", "info", "aois", "events/+", "reply", self._refills, *fleeting)
        link = Link(self._address, self._receive)
        await link.open([(topics.topic(self.stream, n), int(n not in fleeting)) for n in names])
        return link

    async def _stay(self, link: Link) -> None:
        while True:
            await asyncio.shield(link.closed)
            for view in self._views.values():
                view.order.joining = False
            self._link = link = await next_link(self._connect)

    async def _watch(self) -> None:
        while True:
            for view in self._views.values():
                if view.order.overdue(now_s := perf_counter()):
                    self._hand_on(view, view.order.give_up(now_s), -inf)
                self._mend(view, now_s)
            await asyncio.sleep(0.25)

    def _receive(self, incoming: Incoming) -> None:
        now_s = perf_counter()
        try:
            message = wire.decode(incoming.payload)
        except wire.UNREADABLE:
            return  # Not ours, or a type from a later release.
        if not incoming.topic.startswith(topics.topic(message.stream)) or self.finished:
            return
        if (view := self._view_of(message, incoming.retained, now_s)) is None:
            return
        if isinstance(message, Event):
            in_time = view.order.complete and not incoming.topic.endswith(self._refills)
            sent_s = view.sent_s(message, now_s) if in_time else -inf
            self._hand_on(view, view.order.add(message, now_s), sent_s)
        else:
            view.note(message, not incoming.retained, now_s)
            if message.type in self._also:
                self.inbox.put(message, now_s)
            elif isinstance(message, Reply):
                answer = self._replies.get(message.request_id)
                if answer and not answer.done():
                    answer.set_result(message)
        self._mend(view, now_s)
        self._news.set()

    def _view_of(self, message: Message, retained: bool, now_s: float) -> View | None:
        view = self._views.get(message.stream)
        if view and view.order.run_id == message.run_id:
            return view
        # Only a status speaks for a run: what else is retained may be left from an earlier one.
        if not isinstance(message, Status) and (retained or not isinstance(message, Event)):
            return None
        if view and isinstance(message, Status) and message.state == "offline":
            return None
        if view:
            self._hand_on(view, view.order.give_up(now_s), -inf)
        elif len(self._views) >= MAX_STREAMS:
            return None
        order = Order(message.stream, message.run_id, 0)
        if not view and self._from_seq is not None:
            order.next_seq = self._from_seq if self._run_id in (None, message.run_id) else 0
        elif isinstance(message, Status) and retained and self._link is None:
            order = Order(message.stream, message.run_id, message.next_seq or 0, joining=True)
        view = self._views[message.stream] = View(order)
        return view

    def _hand_on(self, view: View, events: list[Event], sent_s: float) -> None:
        for event in events:
            view.follow(event)
            self.inbox.put(event, sent_s)
            self._news.set()

    def _mend(self, view: View, now_s: float) -> None:
        order = view.order
        if order.complete:
            if self._until_finished and order.finished and order.heard:
                self.finished = True
                self._news.set()
        elif self._link and self.connected and (hole := order.wanted(now_s)):
            request = ResendRequest(*hole, topics.topic(order.stream, self._refills))
            self._link.send(topics.topic(order.stream, "control/resend"), wire.encode(request))


def _encode_request(request: Request) -> bytes:
    try:
        # Experiment scripts often hold positions as NumPy numbers and arrays.
        return msgspec.json.encode(request, enc_hook=lambda value: value.tolist())
    except (AttributeError, TypeError, UnicodeEncodeError) as error:
        raise UserError(f"that cannot be sent as JSON: {error}") from None
