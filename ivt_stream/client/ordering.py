"""Puts one run's events in order, each once, and says which to ask for again. It has no I/O."""

from ivt_stream.messages.base import Event
from ivt_stream.messages.events import EventsLost
from ivt_stream.messages.state import Status

#: A broker drops what a subscriber cannot take, so a hole is filled in pages of this many.
PAGE = 500
#: Events that wait behind a hole. Those beyond are let go, and asked for in their turn.
MAX_HELD = 50_000

ASK_AGAIN_S = 0.5
#: How long a hole may stay open while the service is heard or has finished, and while it is away.
PATIENCE_S, PATIENCE_AWAY_S = 10.0, 120.0
_AWAY_S = 3.0


class Order:
    """`next_seq` is the first event wanted. With `joining`, it is only a fallback: the first live
    message says where the run stands, unless the connection is lost before one comes. A run is
    `resumed` if the subscriber is owed all of it from `next_seq`, and has been away."""

    def __init__(
        self, stream: str, run_id: str, next_seq: int, joining: bool = False, resumed: bool = False
    ) -> None:
        self.stream, self.run_id, self.next_seq = stream, run_id, next_seq
        self._joining = joining
        self.finished = False
        #: Whether the run's latest status, which may be a retained one, says that it goes on.
        self.under_way = False
        #: False for a run that is known only from what the broker retained.
        self.heard = resumed
        #: Whether events may have been sent since we last learnt how many there are.
        self._end_unknown = resumed
        self._end_seq = next_seq
        self._held: dict[int, Event] = {}
        self._decided_us = 0
        self._asked_to = -1
        self._heard_s = self._moved_s = self._asked_s = 0.0

    @property
    def complete(self) -> bool:
        return self.next_seq >= self._end_seq

    def add(self, event: Event, now_s: float) -> list[Event]:
        """The events that can be handed on now."""
        if event.seq < self.next_seq:
            return []
        first_seq = event.from_seq if isinstance(event, EventsLost) else event.seq
        self._hear(first_seq, event.seq + 1, now_s)
        if first_seq <= self.next_seq or len(self._held) < MAX_HELD:
            self._held[max(first_seq, self.next_seq)] = event
        return self._release(now_s)

    def status(self, status: Status, live: bool, now_s: float) -> None:
        self.under_way = status.live
        if status.next_seq is None:
            return
        self.finished = status.state == "finished"
        self._end_unknown = self._end_unknown and not self.finished
        if live:
            self._hear(status.next_seq, status.next_seq, now_s)
        else:
            self._extend(status.next_seq, now_s)

    def cut_off(self) -> None:
        self._joining = False
        self.heard = self.heard or self.under_way
        self._end_unknown = not self.finished

    def wanted(self, now_s: float) -> tuple[int, int] | None:
        """The first and last `seq` to ask for, if it is time to ask."""
        answer_due = self.next_seq <= self._asked_to
        if self.complete or (answer_due and now_s - self._asked_s < ASK_AGAIN_S):
            return None
        self._asked_to = min(self._hole_end(), self.next_seq + PAGE) - 1
        self._asked_s = now_s
        return self.next_seq, self._asked_to

    def overdue(self, now_s: float) -> bool:
        away = now_s - self._heard_s > _AWAY_S and not self.finished
        patience_s = PATIENCE_AWAY_S if away else PATIENCE_S
        return not self.complete and now_s - self._moved_s > patience_s

    def give_up(self, now_s: float) -> list[Event]:
        """What is held, with an `EventsLost` in place of each hole."""
        events: list[Event] = []
        while not self.complete:
            last_seq = self._hole_end() - 1
            self._held[self.next_seq] = self._lost(last_seq)
            events += self._release(now_s)
        return events if self.heard else []

    def end(self, now_s: float) -> list[Event]:
        """As `give_up`, for a run that is over. It also tells of an end that was not seen."""
        events = self.give_up(now_s)
        if self._end_unknown and self.heard:
            events.append(self._lost(self.next_seq, end_unknown=True))
        self._end_unknown = False
        return events

    def _lost(self, last_seq: int, end_unknown: bool = False) -> EventsLost:
        return EventsLost(
            self.next_seq,
            last_seq,
            end_unknown,
            stream=self.stream,
            run_id=self.run_id,
            decided_us=self._decided_us,
            seq=last_seq,
        )

    def _hear(self, first_seq: int, end_seq: int, now_s: float) -> None:
        if self._joining:
            self.next_seq, self._joining = max(self.next_seq, first_seq), False
        if now_s - self._heard_s > _AWAY_S:
            self._moved_s = now_s
        self.heard, self._heard_s, self._end_unknown = True, now_s, False
        self._extend(end_seq, now_s)

    def _extend(self, end_seq: int, now_s: float) -> None:
        if self.complete:
            self._moved_s = now_s
        self._end_seq = max(self._end_seq, end_seq)

    def _hole_end(self) -> int:
        return min(self._held, default=self._end_seq)

    def _release(self, now_s: float) -> list[Event]:
        events = []
        while (event := self._held.pop(self.next_seq, None)) is not None:
            events.append(event)
            if event.seq > self.next_seq:
                self._held = {seq: e for seq, e in self._held.items() if seq > event.seq}
            self.next_seq, self._decided_us = event.seq + 1, event.decided_us
            self._moved_s = self._asked_s = now_s
        return events
