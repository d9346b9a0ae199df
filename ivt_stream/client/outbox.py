"""Gets one stream's requests obeyed once each and in order, whatever is lost on the way.

A request is repeated under its `request_id` until it is answered. It names the unanswered one
before it in `after`, so the service ignores it if that one was lost.
"""

import secrets
from collections import deque
from collections.abc import Callable
from itertools import count, islice
from math import inf
from typing import Any, NamedTuple

import msgspec

from ivt_stream.client.pending import Pending
from ivt_stream.client.view import View
from ivt_stream.errors import UserError
from ivt_stream.messages import wire
from ivt_stream.messages.control import Reply

#: So many requests may be under way. With `MAX_WAITING` waiting, more are refused.
WINDOW, MAX_WAITING = 32, 200_000
#: A request is repeated after this time, plus the time that a slow network needs for it.
_REPEAT_S, _SLOW_BYTES_PER_S = 0.5, 10**6
#: If the stream's clock goes back further than this, it has jumped.
_CORRECTION_US = 100_000
_STATUSES_FOR_CLOCK = 3


class _Probe(NamedTuple):
    run_id: str
    request_id: str
    first_sent_s: float
    heard_before: int
    last_sent_s: float


class Outbox:
    """Any thread may `add`. All else belongs to the client's event loop."""

    def __init__(self, client_id: str, publish: Callable[[str, bytes], None]) -> None:
        self._client_id, self._publish = client_id, publish
        self._added: deque[Pending] = deque()
        self._queue: deque[Pending] = deque()
        #: How many at the front of the queue are under way.
        self._sent = 0
        self._moved_s = 0.0
        self._probe: _Probe | None = None
        self._last_stamp = "", 0
        prefix = secrets.token_hex(8)
        self._ids = (f"{prefix}-{number}" for number in count())

    def __len__(self) -> int:
        return len(self._added) + len(self._queue)

    @property
    def oldest(self) -> Pending | None:
        return self._queue[0] if self._queue else None

    def add(self, request: Pending) -> None:
        if len(self) >= MAX_WAITING:
            raise UserError(f"{MAX_WAITING} requests are waiting for the service, the limit")
        self._added.append(request)

    def put_first(self, request: Pending) -> None:
        self._queue.appendleft(request)
        self.start_over()

    def start_over(self) -> None:
        self._sent = 0

    def send(self, view: View, now_s: float) -> None:
        """Send what is new, and repeat what has had no answer."""
        self._take_added()
        if not self._queue:
            return
        if now_s - self._moved_s > _REPEAT_S + len(self._queue[0].body) / _SLOW_BYTES_PER_S:
            self.start_over()
        if not self._sent:
            self._moved_s = now_s
        before = self._queue[self._sent - 1] if self._sent else None
        for request in list(islice(self._queue, self._sent, WINDOW)):
            if request.needs_time and not self._knows_the_clock(view, now_s):
                break
            self._publish(request.name, self._payload(request, before, view))
            request.first_sent_s = min(request.first_sent_s, now_s)
            self._sent, before = self._sent + 1, request

    def answered(self, view: View, reply: Reply, now_s: float) -> Pending | None:
        """Takes out the request that the reply answers, if it is one of ours."""
        if self._probe and self._probe.request_id == reply.request_id:
            view.clock.heard(reply.sent_unix_us, now_s, self._probe.first_sent_s)
        for place, request in enumerate(islice(self._queue, WINDOW)):
            if request.request_id == reply.request_id:
                view.clock.heard(reply.sent_unix_us, now_s, request.first_sent_s)
                del self._queue[place]
                self._sent -= place < self._sent
                if place == 0:
                    self._moved_s = now_s
                return request
        return None

    def holds(self, test: Callable[[Pending], bool]) -> bool:
        self._take_added()
        return any(map(test, self._queue))

    def take_out(self, hopeless: Callable[[Pending], bool]) -> list[Pending]:
        self._take_added()
        kept: deque[Pending] = deque()
        taken: list[Pending] = []
        for request in self._queue:
            (taken if hopeless(request) else kept).append(request)
        if taken:
            self._queue = kept
            self.start_over()
        return taken

    def _take_added(self) -> None:
        while self._added:
            self._queue.append(self._added.popleft())

    def _knows_the_clock(self, view: View, now_s: float) -> bool:
        """The answer to any request shows how the clocks stand, and `alive` changes nothing."""
        if view.clock.measured:
            return True
        probe = self._probe
        if probe is None or probe.run_id != view.run_id:
            probe = _Probe(view.run_id, next(self._ids), now_s, view.clock.messages_heard, -inf)
        # A login that may only send markers must do with what the statuses show.
        if view.clock.messages_heard - probe.heard_before >= _STATUSES_FOR_CLOCK:
            return True
        if now_s - probe.last_sent_s > _REPEAT_S:
            self._publish("alive", wire.encode({"request_id": probe.request_id}))
            self._probe = probe._replace(last_sent_s=now_s)
        return False

    def _stamp(self, request: Pending, view: View) -> int | None:
        """A small correction of the clock must not put a later call before an earlier one."""
        if (time_us := view.time_us(request.made_s, request.clock)) is None:
            return None
        run_id, last_us = self._last_stamp
        if run_id == view.run_id and 0 < last_us - time_us < _CORRECTION_US:
            time_us = last_us
        self._last_stamp = view.run_id, time_us
        return time_us

    def _payload(self, request: Pending, before: Pending | None, view: View) -> bytes:
        fields: dict[str, Any] = msgspec.json.decode(request.body)
        request.request_id = request.request_id or fields.get("request_id") or next(self._ids)
        request.run_id = request.run_id or view.run_id
        if request.needs_time:
            request.time_us, request.needs_time = self._stamp(request, view), False
        if request.time_us is not None:
            fields["time_us"] = request.time_us
        if before:
            fields["after"] = before.request_id
        envelope = {"run_id": request.run_id, "client_id": self._client_id}
        return wire.encode(envelope | fields | {"request_id": request.request_id})
