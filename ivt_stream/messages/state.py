"""The messages that describe a running stream. Each goes to the topic named by its type."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

from ivt_stream.messages.base import Message
from ivt_stream.screen import Screen

#: A service repeats its status every second. One that is silent for this long may be gone.
SILENT_S = 2.5

ClockName: TypeAlias = Literal["system_time_stamp", "recording", "simulation"]


class OpenFixation(Message, frozen=True, tag="fixation"):
    """The fixation that is going on, at its mean position so far."""

    id: int
    start_us: int
    duration_us: int
    x: float | None
    y: float | None
    x_mm: float | None
    y_mm: float | None
    x_px: float | None
    y_px: float | None
    #: Once the filter is sure that this fixation will end as one, the `start_us` that it will have.
    sure_start_us: int | None = None


class Gaze(Message, frozen=True, tag="gaze"):
    """A batch of samples, one list per quantity. A unit that the screen does not allow is null."""

    time_us: list[int]
    x: list[float | None] | None
    y: list[float | None] | None
    x_mm: list[float | None]
    y_mm: list[float | None]
    x_px: list[float | None] | None
    y_px: list[float | None] | None
    velocity_deg_per_sec: list[float | None]


class Alarm(Struct, frozen=True):
    """Something that the experimenter should look at now. `text` is for people."""

    name: str
    text: str


class TrialQuality(Struct, frozen=True):
    """Loss and precision in the trial that began at `start_us`: so far, or `final`."""

    trial: int
    start_us: int
    loss: float | None
    precision_deg: float | None
    final: bool


class Quality(Message, frozen=True, tag="quality"):
    """Data quality over the last `window_ms`. Loss is a share from 0 to 1."""

    time_us: int | None
    window_ms: float
    tracking: Literal["both", "left", "right", "blink", "no_face", "no_samples"]
    loss_left: float | None
    loss_right: float | None
    loss_both: float | None
    precision_deg: float | None
    rate_hz: float | None
    distance_mm: float | None
    lag_ms: float | None
    alarms: tuple[Alarm, ...]
    #: `distance_mm` is a number that the user gave.
    distance_assumed: bool = False
    #: The open trial, and the last few that have ended.
    trials: tuple[TrialQuality, ...] = ()


class SourceInfo(Struct, frozen=True):
    """Where the gaze comes from. `notice` is a text that displays must show."""

    kind: Literal["tobii", "replay", "simulation"]
    name: str
    notice: str | None


class Clock(Struct, frozen=True):
    """The stream's clock showed `time_us` at `unix_us`, and runs `speed` times as fast as the
    wall clock. They are null until the first sample, and `speed` is null for an unpaced replay."""

    name: ClockName
    time_us: int | None
    unix_us: int | None
    speed: float | None


class Info(Message, frozen=True, tag="info"):
    """What a subscriber needs to interpret the stream. Retained."""

    schema_version: int
    version: str
    source: SourceInfo
    rate_hz: float
    screen: Screen
    origin: Literal["top_left"]
    clock: Clock
    settings: dict[str, Any]
    velocity_method: str
    max_latency_ms: float | None
    look_ahead_ms: dict[str, float]
    merge_horizon_ms: float | None
    #: The run has started the embedded broker, which ends with it.
    own_broker: bool = False


class Status(Message, frozen=True, tag="status"):
    """Retained, and repeated every second. `next_seq` is the number of events sent before it, and
    null in the last will. `shared` says that gaze can leave the service's machine."""

    state: Literal["starting", "streaming", "stalled", "finished", "offline"]
    detail: str | None
    next_seq: int | None
    recording: bool
    shared: bool
    alarms: tuple[Alarm, ...]
    counters: dict[str, int]

    @property
    def live(self) -> bool:
        return self.state not in ("finished", "offline")
