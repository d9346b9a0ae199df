"""What the kernel hands to Python."""

from enum import IntEnum

from ivt_stream.engine.kernel.state.layout import Byte


class Kind(IntEnum):
    """What an output record is."""

    START = 0
    END = 1
    RETRACT = 2
    TIMELINE = 3
    RATE = 4
    GAZE_STATE = 5
    BLINK_START = 6
    BLINK_END = 7


class Reason(IntEnum):
    """The names are those of a retract's `reason`."""

    not_confirmed = 0
    merged = 1
    too_short = 2


class Output:
    """A message or a gaze state. Only the fields that its kind has are set, and they mean what
    they mean in `ivt_stream.messages.events`."""

    kind: Byte
    label: Byte
    reason: Byte
    no_samples: bool
    touches_gap: bool
    likely_blink: bool
    overlaps_blink: bool
    from_openness: bool  # for a blink
    id: int
    merged_into: int
    decided_us: int
    start_us: int
    end_us: int  # for a gaze state, its `sure_start_us` or `NO_TIME`
    sample_count: int
    x_mm: float  # for a saccade, where it begins
    y_mm: float
    to_x_mm: float  # for a gaze state, the recent position
    to_y_mm: float
    size_deg: float  # a fixation's dispersion, a saccade's amplitude
    pupil_mm: float
    peak_velocity: float
    mean_velocity: float
    rate_hz: float
    previous_rate_hz: float


class TraceRow:
    """One sample, with its smoothed position and its label before merging and discarding."""

    index: int
    time_us: int
    x_mm: float
    y_mm: float
    velocity: float
    label: Byte
    eyes: Byte


class Counters:
    samples: int
    out_of_order: int  # samples that were left out
    holes: int
    timelines: int  # jumps back of the clock
    rate_changes: int
