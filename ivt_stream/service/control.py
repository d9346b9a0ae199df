"""Has each request under `control/` obeyed once and in order, and answers it."""

import asyncio
from collections import Counter, OrderedDict
from typing import NamedTuple

from msgspec.structs import replace

from ivt_stream.errors import UserError
from ivt_stream.messages.control import Reply
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.service import procedures, requests
from ivt_stream.service.orders import Orders

_MAX_WAITING, _REPLIES_KEPT = 2500, 50_000
#: A request that is larger than its limit is still read up to this size, to find its `request_id`.
_MAX_READ_BYTES = 8 * 2**20
_MAX_WAITING_BYTES = 64 * 2**20
#: Replies with a result may be large, so only the newest few are kept whole.
_RESULTS_KEPT = 8


class _Job(NamedTuple):
    name: str
    payload: bytes
    arrived_us: int
    request_id: str | None = None


class Control:
    def __init__(self, publisher: Publisher, orders: Orders) -> None:
        self._publisher, self._orders = publisher, orders
        self._counters = Counter(control_accepted=0, control_refused=0)
        self._rates = requests.Rates()
        self._waiting: asyncio.Queue[_Job] = asyncio.Queue(_MAX_WAITING)
        self._waiting_bytes = 0
        #: The steps of procedures take seconds, so they wait apart and hold up no marker.
        self._steps: asyncio.Queue[_Job] = asyncio.Queue(100)
        #: By `request_id` and topic. None stands for a request that is still being obeyed.
        self._replies: OrderedDict[str, dict[str, Reply | None]] = OrderedDict()
        self._with_results: list[tuple[dict[str, Reply | None], Reply]] = []

    @property
    def counters(self) -> dict[str, int]:
        refused = self._counters["control_refused"] + self._publisher.requests_dropped
        return {**self._counters, "control_refused": refused}

    async def admit(self) -> None:
        """A flood and what was retained are refused without an answer, which would be a flood."""
        while True:
            topic, payload, retained = await self._publisher.requests.get()
            name, payload = topic.rpartition("/")[2], payload[:_MAX_READ_BYTES]
            is_full = self._waiting.full() or self._waiting_bytes > _MAX_WAITING_BYTES
            if retained or is_full or not self._rates.admit(name, len(payload)):
                self._counters["control_refused"] += 1
            else:
                self._waiting_bytes += len(payload)
                self._waiting.put_nowait(_Job(name, payload, self._orders.times.now_us()))

    async def serve(self) -> None:
        """One at a time, so that a marker sent after new areas also comes after them."""
        while True:
            arrived = await self._waiting.get()
            self._waiting_bytes -= len(arrived.payload)
            if job := self._unless_settled(arrived):
                if job.name not in procedures.REQUESTS or self._steps.full():
                    await self._answer(job)
                else:
                    self._steps.put_nowait(job)
            await asyncio.sleep(0)

    async def serve_procedures(self) -> None:
        while True:
            await self._answer(await self._steps.get())

    def _unless_settled(self, job: _Job) -> _Job | None:
        """None for a request that has come too early, or has come before."""
        envelope = requests.envelope(job.payload)
        if envelope.after is not None and envelope.after not in self._replies:
            return None
        if envelope.request_id is None:
            return job
        replies = self._replies.setdefault(envelope.request_id, {})
        if job.name in replies:
            if reply := replies[job.name]:
                self._publisher.state(reply)
            return None
        replies[job.name] = None
        if len(self._replies) > _REPLIES_KEPT:
            self._replies.popitem(last=False)
        return job._replace(request_id=envelope.request_id)

    async def _answer(self, job: _Job) -> None:
        name, request_id = job.name[:64], job.request_id
        try:
            if job.name in procedures.REQUESTS and self._steps.full():
                raise UserError("too many steps are waiting; wait for each one's reply")
            request = requests.read(job.name, job.payload)
            time_us, result = await self._orders.obey(request, job.arrived_us)
        except UserError as error:
            self._counters["control_refused"] += 1
            reply = Reply(name, request_id, False, str(error)[:500], job.arrived_us)
        else:
            self._counters["control_accepted"] += 1
            if request_id is None and requests.KINDS[name].quiet:
                return
            reply = Reply(name, request_id, True, None, time_us, result)
        reply = replace(reply, next_seq=self._publisher.history.next_seq)
        self._remember(job.name, reply)
        self._publisher.state(reply)

    def _remember(self, name: str, reply: Reply) -> None:
        if (replies := self._replies.get(reply.request_id or "")) is None:
            return
        replies[name] = reply
        if reply.result:
            self._with_results.append((replies, reply))
        if len(self._with_results) > _RESULTS_KEPT:
            replies, old = self._with_results.pop(0)
            replies[old.request] = replace(old, result=None)
