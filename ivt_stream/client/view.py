"""What a client knows about one run at this moment."""

from math import inf

from ivt_stream.client.ordering import Order
from ivt_stream.client.service_clock import ServiceClock
from ivt_stream.messages.base import Message
from ivt_stream.messages.control import Aois
from ivt_stream.messages.present import Looking
from ivt_stream.messages.state import Clock, Info, Status


class View:
    """Times that end in `_s` are on this process's `perf_counter`."""

    def __init__(self, order: Order, clock: ServiceClock) -> None:
        self.order, self.clock = order, clock
        self.run_id = order.run_id
        self.info: Info | None = None
        self.status: Status | None = None
        self.area_names: frozenset[str] | None = None
        self.looking: Looking | None = None
        self.looking_arrived_s = -inf

    def note(self, message: Message, live: bool, now_s: float) -> None:
        if isinstance(message, Info):
            self.info = message
        elif isinstance(message, Aois):
            self.area_names = frozenset(str(area.get("name")) for area in message.aois)
        elif isinstance(message, Looking) and live:
            self.looking, self.looking_arrived_s = message, now_s
        elif isinstance(message, Status):
            self.status = message
            self.order.status(message, live, now_s)
            # The last will was stamped when the service connected.
            if live and message.state != "offline":
                self.clock.heard(message.sent_unix_us, now_s)

    def cut_off(self) -> None:
        """The connection is lost, so the run may move on unseen."""
        self.looking = None
        self.order.cut_off()

    @property
    def state(self) -> str | None:
        return self.status.state if self.status else None

    def sent_s(self, message: Message) -> float:
        return message.sent_unix_us / 1e6 + self.clock.offset_s()

    @property
    def stream_clock(self) -> Clock | None:
        """None while the stream's clock has not begun, and if it keeps no pace."""
        clock = self.info.clock if self.info else None
        return clock if clock and clock.time_us is not None and clock.speed else None

    def time_us(self, moment_s: float, clock: Clock | None = None) -> int | None:
        """The stream's time at that moment, by `clock` or else by the newest."""
        clock = clock or self.stream_clock
        if clock is None or clock.time_us is None or clock.unix_us is None or not clock.speed:
            return None
        unix_us = (moment_s - self.clock.offset_s()) * 1e6
        return clock.time_us + round((unix_us - clock.unix_us) * clock.speed)
