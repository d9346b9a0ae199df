"""What the monitor remembers of one stream. Its size does not depend on who is watching."""

from collections import Counter, deque
from itertools import islice
from typing import Any

from msgspec import Raw, json

from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import End, FixationEnd, GapEnd, SaccadeEnd
from ivt_stream.messages.state import Gaze, Info, OpenFixation, Quality, Status

#: Over ten seconds of gaze at 1200 Hz, and about a minute of events.
GAZE_BYTES = 512 * 1024
EVENT_BYTES = 384 * 1024

#: About a minute of `status` and `quality`.
_TRANSITS_KEPT = 300


class Log:
    """The newest items as JSON. Each reader keeps its own place, and misses what has fallen out."""

    def __init__(self, max_bytes: int) -> None:
        self._items: deque[bytes] = deque()
        self._free_bytes = max_bytes
        self.count = 0

    def add(self, item: object) -> None:
        self._items.append(json.encode(item))
        self._free_bytes -= len(self._items[-1])
        self.count += 1
        while self._free_bytes < 0 and len(self._items) > 1:
            self._free_bytes += len(self._items.popleft())

    def since(self, count: int) -> list[Raw]:
        return [Raw(item) for item in islice(reversed(self._items), self.count - count)][::-1]


class Run:
    """What starts afresh when the service does."""

    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.gaze = Log(GAZE_BYTES)
        self.events = Log(EVENT_BYTES)
        self.fixation: OpenFixation | None = None
        self.quality: Quality | None = None
        self.point_mm: tuple[float | None, float | None] = (None, None)
        self.totals: Counter[str] = Counter()

    def take(self, message: Message) -> None:
        if isinstance(message, Gaze) and message.time_us:
            self.gaze.add(
                (message.time_us, message.x_mm, message.y_mm, message.velocity_deg_per_sec)
            )
            if message.x_mm and message.y_mm:
                self.point_mm = message.x_mm[-1], message.y_mm[-1]
        elif isinstance(message, OpenFixation):
            self.fixation = message
        elif isinstance(message, Quality):
            self.quality = message
        elif isinstance(message, Event):
            self.events.add(message)
            self._count(message)

    def _count(self, event: Event) -> None:
        if isinstance(event, End):
            self.totals.update(covered_us=event.duration_us)
        if isinstance(event, FixationEnd):
            self.totals.update(fixations=1, fixation_us=event.duration_us)
        elif isinstance(event, SaccadeEnd):
            self.totals.update(saccades=1)
            # Beside a gap, part of the movement was not seen.
            if event.amplitude_deg is not None and not event.touches_gap:
                self.totals.update(measured=1, amplitude_mdeg=round(event.amplitude_deg * 1000))
        elif isinstance(event, GapEnd):
            self.totals.update(gaps=1, blinks=int(event.likely_blink))


class Stream:
    """Times called `now_s` are on the monitor's monotonic clock."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.run = Run("")
        self.status: Status | None = None
        self._info: Info | None = None
        self._aois: Aois | None = None
        self._transits_s: deque[float] = deque(maxlen=_TRANSITS_KEPT)
        self._sent_s = 0.0

    def take(self, message: Message, now_s: float) -> None:
        if isinstance(message, Aois):
            self._aois = message
            return
        if message.run_id != self.run.id:
            self.run = Run(message.run_id)
            self.status = None
            self._transits_s.clear()
        if isinstance(message, Status | Quality):
            sent_s = message.sent_unix_us / 1e6
            if sent_s != self._sent_s or not self._transits_s:
                self._sent_s = sent_s
                self._transits_s.append(now_s - sent_s)
        if isinstance(message, Info):
            self._info = message
        elif isinstance(message, Status):
            self.status = message
        else:
            self.run.take(message)

    @property
    def aois(self) -> Aois | None:
        return self._aois if self._aois and self._aois.run_id == self.run.id else None

    def age_s(self, now_s: float) -> float:
        """How long ago the newest report was sent, whether it is the last or was held up.

        The two machines' clocks need not agree: the quickest recent transit counts as no delay.
        """
        return now_s - self._sent_s - min(self._transits_s, default=now_s - self._sent_s)

    def summary(self, now_s: float) -> dict[str, Any]:
        info = self._info
        return {
            "name": self.name,
            "age_s": round(self.age_s(now_s), 2),
            # A single report may be one that the broker has kept from long ago.
            "heard": len(self._transits_s) > 1,
            "status": self.status,
            "quality": self.run.quality,
            "totals": self.run.totals,
            "point_mm": self.run.point_mm,
            "info": info
            and {
                "source": info.source,
                "screen": info.screen,
                "rate_hz": info.rate_hz,
                "speed": info.clock.speed,
                "gaze_interval_ms": info.settings.get("gaze_interval_ms", 0),
                "threshold": info.settings.get("threshold"),
            },
        }
