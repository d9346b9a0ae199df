"""What the stages from grouping to merging remember, and the onsets beside them."""

from typing import Annotated

from ivt_stream.engine.kernel.state.layout import XY, XYZ

#: Enough for runs of one sample during the longest time between two fixations that may merge.
#: When that many wait, the merge is decided at once. The ring's size is the next power of two.
MAX_SPANS, SPAN_RING_SIZE = 2560, 4096

#: With this many starts waiting for the filter, no more are opened.
MAX_STARTS = 64

NO_ID = -1


class Span:
    """A run of samples with one label, or for a fixation a chain of merged runs."""

    label: int
    id: int  # `NO_ID` until it is sure to become an event
    start_us: int
    end_us: int  # while it is open, the time of its newest sample
    count: int  # of samples
    valid_count: int  # of samples with gaze, which the sums below are over
    no_samples: bool  # it is a hole in the stream
    after_gap: bool
    before_gap: bool
    at_edge: bool  # it begins or ends the timeline
    start_sent: bool  # subscribers have been given its id
    impossible: bool  # one of its angles comes from a direction that cannot be true
    start_checked: bool  # the filter has made sure that this fixation has a start
    direction_sum: XYZ
    square_sum: float  # of the directions' lengths, for the dispersion
    position_sum: XY
    pupil_sum: float
    pupil_count: int
    # For saccades. They go from the sample before their first to the sample after their last.
    velocity_sum: float
    velocity_peak: float
    from_position: XY
    from_direction: XYZ
    to_position: XY
    to_direction: XYZ


class Spans:
    """The spans that are not final yet. The oldest is the head, and the newest is still open."""

    head: int  # how many spans came before it, which gives its place in `ring`
    count: int
    last_label: int  # of the newest labelled sample
    piece_sum: XYZ  # of the directions in the newest run of fixation samples
    piece_count: int
    previous_piece: XYZ  # the mean direction in the run of fixation samples before that
    unclassified: Span  # finished, but the next span may be unclassified too and extend it
    ended_us: int  # where the last final event ends
    ring: Annotated[list[Span], SPAN_RING_SIZE]


class Start:
    """A start that no event has claimed yet."""

    label: int
    id: int
    start_us: int
    claimable_until_us: int  # an event that starts later is not this start's
    sent: bool  # or else it is held back
    reason: int  # the `Reason` that a retract would give now
    merged_into: int


class Starts:
    excess_retracts: float  # of fixation starts, beyond the share that is allowed
    count: int
    waiting: Annotated[list[Start], MAX_STARTS]  # the oldest first


class Onsets:
    """Positions are in mm, and what concerns noise is in degrees."""

    phase: int  # the label of the newest start
    phase_us: int  # and its `start_us`
    lost: bool  # the newest sample has no gaze
    lost_us: int  # since this time
    valid_in_a_row: int
    last_position: XY  # of the newest sample with gaze

    # The newest fixation that was opened:
    fixation_id: int  # that of the fixation which it merged into, or `NO_ID` if it was none
    fixation_us: int
    position_sum: XY
    position_count: int
    recent: XY  # a slowly running mean of its position, which areas are tested with
    landed_us: int  # when gaze came to rest, which may be some fixations of the filter ago
    has_centre: bool  # it is set by the first sample after a landing
    centre: XY  # a quickly running mean, from which a saccade leaves

    variance: XY  # of gaze around the centre
    outward: XY  # the newest sample's offset from the centre, while gaze may be leaving
    outward_count: int  # for how many samples it has been leaving
    outward_us: int  # and since when

    # These follow from the sample interval:
    centre_weight: float  # the share of a new sample in each running mean
    noise_weight: float
    recent_weight: float
    growth: float  # the least growth of the squared offset in one step of a saccade
    landing_samples: int  # `LANDING_US` in samples

    gaze_state_due_us: int
