"""The messages under `events/`."""

from typing import Literal, TypeAlias

from ivt_stream.messages.base import Event
from ivt_stream.messages.procedures import Calibration as Calibration
from ivt_stream.messages.procedures import Validation as Validation
from ivt_stream.messages.study import SessionEnd as SessionEnd
from ivt_stream.messages.study import SessionStart as SessionStart
from ivt_stream.messages.study import TrialEnd as TrialEnd
from ivt_stream.messages.study import TrialStart as TrialStart


class Start(Event, frozen=True):
    """Early and provisional: one end or one retract with the same `id` follows. An end may also
    come without a start. `late` says that the message was delayed on its way, so no display
    should react to it."""

    id: int
    start_us: int
    x: float | None
    y: float | None
    x_mm: float | None
    y_mm: float | None
    x_px: float | None
    y_px: float | None
    late: bool = False


class FixationStart(Start, frozen=True, tag="fixation_start"):
    """Gaze has come to rest at this position."""


class SaccadeStart(Start, frozen=True, tag="saccade_start"):
    """Gaze has left this position."""


class GapStart(Start, frozen=True, tag="gap_start"):
    """Gaze was lost, and was last seen at this position."""


class Retract(Event, frozen=True, tag="retract"):
    """The start with this `id` gets no end."""

    id: int
    reason: Literal["merged", "too_short", "not_confirmed"]
    merged_into: int | None


class End(Event, frozen=True):
    """Final. Ends come in time order and tile the timeline."""

    id: int
    start_us: int
    end_us: int
    duration_us: int
    sample_count: int


class FixationEnd(End, frozen=True, tag="fixation_end"):
    """A fixation, at its mean position. `dispersion_deg` is the RMS distance from that mean."""

    x: float | None
    y: float | None
    x_mm: float | None
    y_mm: float | None
    x_px: float | None
    y_px: float | None
    dispersion_deg: float | None
    pupil_mm: float | None
    aois: tuple[str, ...]
    overlaps_blink: bool = False


class SaccadeEnd(End, frozen=True, tag="saccade_end"):
    """A saccade. `direction_deg` is 0 for right and 90 for up."""

    from_x: float | None
    from_y: float | None
    from_x_mm: float | None
    from_y_mm: float | None
    from_x_px: float | None
    from_y_px: float | None
    to_x: float | None
    to_y: float | None
    to_x_mm: float | None
    to_y_mm: float | None
    to_x_px: float | None
    to_y_px: float | None
    amplitude_deg: float | None
    peak_velocity_deg_per_sec: float | None
    mean_velocity_deg_per_sec: float | None
    direction_deg: float | None
    touches_gap: bool
    overlaps_blink: bool = False


class GapEnd(End, frozen=True, tag="gap_end"):
    """A time without gaze."""

    cause: Literal["eyes_not_found", "no_samples"]
    likely_blink: bool


class UnclassifiedEnd(End, frozen=True, tag="unclassified_end"):
    """Gaze that is neither: a fixation that was too short, or samples without a velocity."""


class BlinkStart(Event, frozen=True, tag="blink_start"):
    """A blink seems to have begun at `start_us`. One `blink_end` with the same `id` follows, or
    one retract if it was no blink after all."""

    id: int
    start_us: int


class BlinkEnd(Event, frozen=True, tag="blink_end"):
    """A whole blink, found from the eyes' `openness` or from a `gap`. Blinks lie over the four
    final kinds, and take no part in their tiling. One may come without a `blink_start`."""

    id: int
    start_us: int
    end_us: int
    duration_us: int
    method: Literal["openness", "gap"]


class Timeline(Event, frozen=True, tag="timeline"):
    """The clock jumped back for good. Events after this one tile a new timeline."""

    start_us: int
    previous_end_us: int


class RateChange(Event, frozen=True, tag="rate_change"):
    """The sample rate changed, and the filter's windows with it."""

    rate_hz: float
    previous_rate_hz: float


class Marker(Event, frozen=True, tag="marker"):
    """A text at a time on the stream's clock."""

    time_us: int
    text: str
    origin: Literal["client", "recording", "ttl"]


class AoiEvent(Event, frozen=True):
    """`enter_us` is when gaze came to rest in the area, and `time_us` when this happened."""

    aoi: str
    enter_us: int
    time_us: int
    fixation_id: int


class AoiEnter(AoiEvent, frozen=True, tag="aoi_enter"):
    """A fixation lies in the area."""


class AoiDwell(AoiEvent, frozen=True, tag="aoi_dwell"):
    """Gaze has stayed for the area's dwell time. Once per visit."""


class AoiExit(AoiEvent, frozen=True, tag="aoi_exit"):
    """The visit is over."""

    reason: Literal["left", "lost", "replaced", "finished"]


class AoiCross(Event, frozen=True, tag="aoi_cross"):
    """The raw sample at `time_us` is the first inside an area that has `on_cross`."""

    aoi: str
    time_us: int
    x: float | None
    y: float | None
    x_mm: float | None
    y_mm: float | None
    x_px: float | None
    y_px: float | None


class EventsLost(Event, frozen=True, tag="events_lost"):
    """The events from `from_seq` to `to_seq`, inclusive, are gone from the history. With
    `end_unknown`, a subscriber was cut off until the run was over, so it cannot tell how many
    events followed, if any."""

    from_seq: int
    to_seq: int
    end_unknown: bool = False


AnyEvent: TypeAlias = (
    FixationStart
    | SaccadeStart
    | GapStart
    | Retract
    | FixationEnd
    | SaccadeEnd
    | GapEnd
    | UnclassifiedEnd
    | Timeline
    | RateChange
    | Marker
    | AoiEnter
    | AoiDwell
    | AoiExit
    | AoiCross
    | BlinkStart
    | BlinkEnd
    | SessionStart
    | SessionEnd
    | TrialStart
    | TrialEnd
    | Validation
    | Calibration
    | EventsLost
)
