"""What a client knows about one stream at this moment."""

import time
from collections import deque

from ivt_stream.client.ordering import Order
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.control import Aois, Reply
from ivt_stream.messages.events import (
    AoiDwell,
    AoiExit,
    End,
    EventsLost,
    FixationStart,
    Retract,
    Start,
)
from ivt_stream.messages.state import Info, Status

#: A service is taken to be gone when its status has not come for this long.
_SILENT_S = 2.5


class View:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.info: Info | None = None
        self.status: Status | None = None
        self.aois: Aois | None = None
        self._heard_s = 0.0
        self._dwells: dict[str, AoiDwell] = {}
        self._fixation: FixationStart | None = None
        # Each is our monotonic clock less the service's wall clock, plus one message's journey.
        self._offsets_s: deque[float] = deque(maxlen=30)
        self._offset_s: float | None = None

    def note(self, message: Message, live: bool, now_s: float) -> None:
        if isinstance(message, Info):
            self.info = message
        elif isinstance(message, Aois):
            self.aois = message
        elif isinstance(message, Status):
            self.status, self._heard_s = message, now_s
            self.order.status(message, live, now_s)
            if message.state == "offline":
                return  # The will was stamped when the service connected.
        if live and isinstance(message, Status | Reply):
            self._offsets_s.append(now_s - message.sent_unix_us / 1e6)
            self._offset_s = min(self._offsets_s)

    def follow(self, event: Event) -> None:
        """Takes the events in order."""
        if isinstance(event, Start):
            self._fixation = event if isinstance(event, FixationStart) else None
        elif isinstance(event, End | Retract) and self._fixation and event.id == self._fixation.id:
            self._fixation = None
        elif isinstance(event, AoiDwell):
            self._dwells[event.aoi] = event
        elif isinstance(event, AoiExit):
            self._dwells.pop(event.aoi, None)
        elif isinstance(event, EventsLost):
            self._fixation, self._dwells = None, {}

    def resting(self, area: str | None, now_s: float) -> AoiDwell | FixationStart | None:
        """What shows that gaze rests there now. Nothing does while we are behind or cut off."""
        live = self.status and self.status.live and now_s - self._heard_s < _SILENT_S
        if not (live and self.order.complete):
            return None
        return self._fixation if area is None else self._dwells.get(area)

    def sent_s(self, message: Message, now_s: float) -> float:
        """When the service sent it, on our monotonic clock."""
        return now_s if self._offset_s is None else message.sent_unix_us / 1e6 + self._offset_s

    def now_us(self) -> int | None:
        clock = self.info.clock if self.info else None
        if clock is None or clock.time_us is None or clock.unix_us is None or not clock.speed:
            return None
        unix_s = time.time() if self._offset_s is None else time.perf_counter() - self._offset_s
        return clock.time_us + round((unix_s * 1e6 - clock.unix_us) * clock.speed)
