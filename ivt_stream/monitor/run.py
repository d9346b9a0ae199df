"""What the monitor remembers of one run. Its size does not depend on who is watching."""

from collections import Counter, deque
from itertools import islice

from msgspec import Raw, json

from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import BlinkEnd, End, FixationEnd, GapEnd, SaccadeEnd, SessionStart
from ivt_stream.messages.present import Study
from ivt_stream.messages.state import Gaze, Info, OpenFixation, Quality, Status
from ivt_stream.monitor.trials import Trials

#: Over ten seconds of gaze at 1200 Hz, and about a minute of events.
GAZE_BYTES = 512 * 1024
EVENT_BYTES = 384 * 1024
AREA_BYTES = 256 * 1024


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
    """What starts afresh when the service does. Totals and trials also do so with each session."""

    def __init__(self, run_id: str) -> None:
        self.id = run_id
        self.gaze = Log(GAZE_BYTES)
        self.events = Log(EVENT_BYTES)
        self.areas = Log(AREA_BYTES)
        self.trials = Trials()
        self.totals: Counter[str] = Counter()
        self.info: Info | None = None
        self.status: Status | None = None
        self.study: Study | None = None
        self.quality: Quality | None = None
        self.fixation: OpenFixation | None = None
        self.point_mm: tuple[float | None, float | None] = (None, None)

    @property
    def going_on(self) -> bool:
        return self.status is not None and self.status.live

    def take(self, message: Message) -> None:
        match message:
            case Gaze() if message.time_us and message.x_mm and message.y_mm:
                velocity = message.velocity_deg_per_sec
                self.gaze.add((message.time_us, message.x_mm, message.y_mm, velocity))
                self.point_mm = message.x_mm[-1], message.y_mm[-1]
            case OpenFixation():
                self.fixation = message
            case Event():
                self.events.add(message)
                self.trials.follow(message)
                self._count(message)
            case Quality():
                self.quality = message
                self.trials.measure(message)
            case Aois():
                self.areas.add((message.time_us, message.outlines))
            case Info():
                self.info = message
            case Status():
                self.status = message
            case Study():
                self.study = message
                if message.trial:
                    self.trials.follow(message.trial)

    def _count(self, event: Event) -> None:
        if isinstance(event, End):
            self.totals.update(covered_us=event.duration_us)
        match event:
            case SessionStart():
                self.totals.clear()
            case FixationEnd():
                self.totals.update(fixations=1, fixation_us=event.duration_us)
            case SaccadeEnd():
                self.totals.update(saccades=1)
                # Beside a gap, part of the movement was not seen.
                if event.amplitude_deg is not None and not event.touches_gap:
                    amplitude_mdeg = round(event.amplitude_deg * 1000)
                    self.totals.update(measured=1, amplitude_mdeg=amplitude_mdeg)
            case GapEnd():
                self.totals.update(gaps=1)
            case BlinkEnd():
                self.totals.update(blinks=1)
