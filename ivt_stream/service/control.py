"""Obeys or refuses what clients send under `control/`."""

import asyncio
import time
from collections import Counter, OrderedDict
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ivt_stream.areas.shapes import Shapes
from ivt_stream.config.areas import AreaSettings, as_tables
from ivt_stream.config.load import validate
from ivt_stream.errors import UserError
from ivt_stream.loop import in_thread
from ivt_stream.messages import wire
from ivt_stream.messages.control import (
    AoisRequest,
    MarkerRequest,
    Reply,
    Request,
    RequestId,
    ResendRequest,
)
from ivt_stream.mqtt.link import Incoming
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.samples import AreaChange
from ivt_stream.screen import Screen
from ivt_stream.service.pipeline import Pipeline
from ivt_stream.sources.base import Source


class _Limits(NamedTuple):
    type: type[Request]
    max_bytes: int
    per_second: float
    at_once: int


LIMITS = {
    "marker": _Limits(MarkerRequest, 16 * 2**10, 200, 1000),
    "aois": _Limits(AoisRequest, 512 * 2**10, 60, 120),
    "resend": _Limits(ResendRequest, 2**10, 200, 400),
}
_UNKNOWN = _Limits(Request, 0, 10, 10)
_MAX_WAITING, _REPLIES_KEPT = 1200, 10_000
#: Each such part of a request counts as a request of its own against the rate.
_BYTES_PER_TURN = 8 * 2**10


class _Named(msgspec.Struct):
    request_id: RequestId | None = None


class Control:
    def __init__(self, pipeline: Pipeline, publisher: Publisher, source: Source) -> None:
        self._pipeline, self._publisher, self._source = pipeline, publisher, source
        self.counters = Counter(control_accepted=0, control_refused=0)
        self._waiting: asyncio.Queue[tuple[str, bytes, int]] = asyncio.Queue(_MAX_WAITING)
        self._replies: OrderedDict[str, Reply] = OrderedDict()
        self._paid_until = dict.fromkeys((*LIMITS, ""), 0.0)

    def receive(self, incoming: Incoming) -> None:
        """A flood and what was retained are refused without an answer, which would be a flood."""
        name = incoming.topic.rpartition("/")[2]
        name = name if name in LIMITS else ""
        limits = LIMITS.get(name, _UNKNOWN)
        payload = incoming.payload[: limits.max_bytes + 1]
        now_s = time.monotonic()
        paid_until = max(self._paid_until[name], now_s)
        flooding = paid_until - now_s >= limits.at_once / limits.per_second
        if incoming.retained or flooding or self._waiting.full():
            self.counters["control_refused"] += 1
            return
        turns = 1 + len(payload) // _BYTES_PER_TURN
        self._paid_until[name] = paid_until + turns / limits.per_second
        self._waiting.put_nowait((name, payload, self._source.now_us()))

    async def run(self) -> None:
        """One at a time, so that a marker sent after new areas also comes after them."""
        while True:
            name, payload, arrived_us = await self._waiting.get()
            request_id = None
            with suppress(*wire.UNREADABLE):
                request_id = msgspec.json.decode(payload, type=_Named).request_id
            if (reply := self._replies.get(f"{name} {request_id}")) is None:
                reply = await self._answer(name, payload, request_id, arrived_us)
            if request_id is not None:
                self._replies[f"{name} {request_id}"] = reply
                if len(self._replies) > _REPLIES_KEPT:
                    self._replies.popitem(last=False)
            self._publisher.state(reply)
            await asyncio.sleep(0)

    async def _answer(
        self, name: str, payload: bytes, request_id: str | None, arrived_us: int
    ) -> Reply:
        try:
            time_us = await self._obey(_read(name, payload), arrived_us)
        except UserError as error:
            self.counters["control_refused"] += 1
            return Reply(name, request_id, False, str(error)[:500], arrived_us)
        self.counters["control_accepted"] += 1
        return Reply(name, request_id, True, None, time_us)

    async def _obey(self, request: Request, arrived_us: int) -> int:
        pipeline = self._pipeline
        if isinstance(request, ResendRequest):
            self._publisher.resend(request.from_seq, request.to_seq, request.reply_topic)
        elif isinstance(request, AoisRequest):
            prepared = await in_thread(_prepare, request.aois, pipeline.engine.setup.screen)
            self._check_running()
            pipeline.set_areas(*prepared)
            return self._source.now_us()
        elif isinstance(request, MarkerRequest):
            self._check_running()
            time_us = arrived_us if request.time_us is None else request.time_us
            pipeline.mark(time_us, request.text, "client")
            return time_us
        return arrived_us

    def _check_running(self) -> None:
        if self._pipeline.state == "finished":
            raise UserError("the run has finished")


def _read(name: str, payload: bytes) -> Request:
    if name not in LIMITS:
        raise UserError(f"the control topics are {', '.join(LIMITS)}")
    if len(payload) > (limit := LIMITS[name].max_bytes):
        raise UserError(f"the message is larger than {limit} bytes, the limit")
    try:
        return msgspec.json.decode(payload, type=LIMITS[name].type)
    except wire.UNREADABLE as error:
        raise UserError(f"not a valid {name} request: {error}") from None


def _prepare(tables: list[dict[str, Any]], screen: Screen) -> tuple[Shapes, AreaChange]:
    areas = validate(AreaSettings, {"aois": tables}).aois
    return Shapes(areas, screen), AreaChange(as_tables(areas))
