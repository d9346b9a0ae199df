"""The messages that wait for the client's user. One thread may put while another takes."""

import logging
import time
from collections import deque

from msgspec.structs import replace

from ivt_stream.messages import wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.events import Start

log = logging.getLogger(__name__)

#: With this many unread, no more are kept of messages that the next one outdates, and of events.
MAX_UNREAD_STATE, MAX_UNREAD_EVENTS = 10_000, 1_000_000


class Inbox:
    def __init__(self) -> None:
        self._messages: deque[tuple[Message, float]] = deque(maxlen=MAX_UNREAD_EVENTS)
        self.dropped_events = 0

    def __len__(self) -> int:
        return len(self._messages)

    def put(self, message: Message, sent_s: float) -> None:
        if len(self._messages) >= MAX_UNREAD_STATE and not isinstance(message, Event):
            return
        if len(self._messages) == MAX_UNREAD_EVENTS:
            if not self.dropped_events:
                log.warning("%d events are unread, so the oldest are dropped.", MAX_UNREAD_EVENTS)
            self.dropped_events += 1
        self._messages.append((message, sent_s))

    def take(self) -> Message:
        message, sent_s = self._messages.popleft()
        if isinstance(message, Start) and time.perf_counter() - sent_s > wire.LATE_S:
            return replace(message, late=True)
        return message
