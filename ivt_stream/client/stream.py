"""One stream as a client deals with it: its current run, and the requests on their way to it."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from math import isfinite
from typing import Any

import msgspec

from ivt_stream.client.areas import Areas, name_of
from ivt_stream.client.outbox import Outbox
from ivt_stream.client.pending import Pending, StreamDown
from ivt_stream.client.presence import AWAY_S, GRACE_S, Absence, Presence
from ivt_stream.client.view import View
from ivt_stream.errors import UserError
from ivt_stream.messages.control import Reply

log = logging.getLogger(__name__)

#: These requests belong to the moment of their call, and so to the run of that moment.
_TIMED = ("marker", "update_aois", "start_trial", "end_trial")
#: These start nothing that a client could own.
_OWNING_NOTHING = ("marker", "aois", "update_aois", "looking", "look_at", "shared", "resend")
_RUNS_REMEMBERED, _FAILURES_KEPT, _BLANKS = 8, 100, 8


class Stream:
    """Any thread may make requests and read. The methods from `begin_run` on are the loop's."""

    def __init__(
        self, name: str, presence: Presence, outbox: Outbox, wake: Callable[[], None]
    ) -> None:
        self.name, self.presence, self.outbox, self._wake = name, presence, outbox, wake
        self.view: View | None = None
        #: Two services may contend for the name. A run that returns goes on where it was.
        self.earlier: deque[View] = deque(maxlen=_RUNS_REMEMBERED)
        self.areas = Areas()
        #: The newest request that may change where gaze is said to rest.
        self.last_change: Pending | None = None
        #: Whether the client may own a trial or a procedure, and so must show that it is alive.
        self.owner = False
        self._failed: deque[Pending] = deque(maxlen=_FAILURES_KEPT)
        self._blanks: list[Pending] = []
        self._unanswered: tuple[Pending | None, float] = None, 0.0

    def absence(self) -> Absence | None:
        return self.presence.absence(self.view)

    def gone(self) -> str | None:
        absence = self.absence()
        return absence.cause if absence and absence.gone else None

    def awaits_answers(self) -> bool:
        """Whether requests that are kept through an outage may still be answered."""
        return not self.gone() and self.outbox.holds(lambda request: request.patient)

    def area_names(self) -> frozenset[str] | None:
        return self.areas.names(self.view.area_names if self.view else None)

    def submit(
        self,
        name: str,
        fields: Mapping[str, Any],
        timeout_s: float | None = None,
        run_id: str | None = None,
    ) -> Pending:
        """Never waits. Without `timeout_s`, the request is kept through an outage."""
        try:
            request = self._blanks.pop()
        except IndexError:
            request = Pending(self.gone)
        request.fill(name, fields, timeout_s)
        if name in _TIMED:
            time_us = fields.get("time_us")
            if isinstance(time_us, float) and not isfinite(time_us):
                raise UserError(f"time_us is {time_us}; give a time that now_us() has returned")
            request.needs_time = time_us is None
            if view := self.view:
                request.run_id, request.clock = view.run_id, view.stream_clock
        request.run_id = run_id or request.run_id
        self.outbox.add(request)
        if name not in ("looking", "marker"):
            self.last_change = request
        self.owner = self.owner or name not in _OWNING_NOTHING
        self._wake()
        return request

    def raise_unseen(self) -> None:
        """Raises the failure of an earlier request whose outcome nobody has asked for."""
        while self._failed:
            request = self._failed.popleft()
            if not request.seen and (error := request.failure):
                self._failed.clear()  # Each cause has been logged, and most follow from this one.
                raise type(error)(f"an earlier {request.name} failed: {error}")

    def begin_run(self, view: View) -> None:
        if self.view:
            self.earlier.append(self.view)
        self.view = view
        self._fail_those_of_other_runs(view)
        if (tables := self.areas.standing()) is not None:
            again = Pending(self.gone).fill("aois", {"aois": tables}, None)
            again.run_id = view.run_id
            self.areas.expect(again, frozenset(map(name_of, tables)))
            self.outbox.put_first(again)
            if self.last_change is None or self.last_change.done():
                self.last_change = again

    def send(self, now_s: float) -> None:
        if self.outbox and (view := self.view) and view.state not in ("finished", "offline"):
            self.outbox.send(view, now_s)
        while len(self._blanks) < _BLANKS:
            self._blanks.append(Pending(self.gone))

    def answered(self, reply: Reply, now_s: float) -> None:
        if not (self.view and (request := self.outbox.answered(self.view, reply, now_s))):
            return
        if reply.accepted:
            self.areas.obeyed(request)
            request.settle(reply)
        else:
            over = request.run_id != reply.run_id or self.view.state == "finished"
            kind = StreamDown if over else UserError
            self._reject(request, kind(f"the stream {self.name!r} refused it: {reply.error}"))

    def give_up_overdue(self, step_s: float, now_s: float) -> None:
        if not self.outbox:
            return
        self.outbox.take_out(Pending.cancelled)
        absence = self.absence()
        if absence and absence.gone:
            self.fail(StreamDown(absence.cause), lambda r: absence.final or not r.patient)
        advice = absence.cause if absence else "is it running, and may this login control it?"
        silence = StreamDown(f"the stream {self.name!r} did not answer: {advice}")
        self.fail(silence, lambda request: now_s > request.deadline_s)
        if self._ignored_s(step_s) > AWAY_S:
            self.fail(silence, lambda request: request.patient)

    def fail(self, error: Exception, which: Callable[[Pending], bool] = lambda _: True) -> None:
        for request in self.outbox.take_out(which):
            self._reject(request, error)

    def _fail_those_of_other_runs(self, view: View) -> None:
        self.fail(
            StreamDown(f"the run of the stream {self.name!r} ended, and another has begun"),
            lambda request: request.run_id not in (None, view.run_id),
        )

    def _ignored_s(self, step_s: float) -> float:
        """How long the service has been heard without answering the oldest request."""
        request, ignored_s = self._unanswered
        if request is not self.outbox.oldest:
            request, ignored_s = self.outbox.oldest, 0.0
        elif request and request.patient:
            ignored_s += step_s if self.presence.quiet_s <= GRACE_S else 0.0
        self._unanswered = request, ignored_s
        return ignored_s

    def _reject(self, request: Pending, error: Exception) -> None:
        if request.patient and request.name == "marker":
            text = msgspec.json.decode(request.body).get("text")
            log.error("The marker %r was not placed: %s", text, error)
        request.settle(error)
        # Areas that were meant for a run that is over are set again in the next.
        superseded = request.name == "aois" and isinstance(error, StreamDown)
        if request.patient and request.name != "marker" and not superseded:
            if not self._failed or str(self._failed[-1].failure) != str(error):
                log.error("%s failed: %s", request.name, error)
            self._failed.append(request)
