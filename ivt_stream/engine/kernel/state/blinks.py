"""What the search for blinks remembers."""

from enum import IntEnum
from typing import Annotated

from ivt_stream.engine.kernel.state.layout import RunningMedian
from ivt_stream.engine.kernel.state.results import Output

#: Final events are compared with this many of the latest blinks.
BLINKS_KEPT = 64

#: With this many final events waiting for a blink, the oldest is published at once.
MAX_HELD = 256


class Phase(IntEnum):
    """Of the candidate: what may turn out to be a blink."""

    NONE = 0
    GAP = 1  # gaze is lost, and there is no eye openness
    CLOSING = 2  # the lids close quickly, but not far yet
    DOWN = 3  # they have closed far enough
    OPENING = 4  # they have opened quickly and far enough, and are still moving


class Blink:
    start_us: int
    end_us: int


class Lids:
    """Openness is in mm, and velocities are in mm a second."""

    half_difference: float  # of the right eye's openness from the left's, when both were last known
    seen_until: int  # the number after that of the newest sample with openness; zero for none
    seen_us: int  # that sample's time
    first: int  # the first sample since the last gap in openness that was too long to fill
    reach: int  # samples on each side that a velocity is measured over
    blur_us: int  # by so much that window makes a movement seem longer at each end
    openness: RunningMedian
    speeds: RunningMedian
    sampled_us: int  # when those two last got a value
    still_us: int  # the latest moment at which the lids were not closing
    still_mm: float  # and their openness then
    next: int  # the sample to be judged next
    # Of the candidate:
    top_mm: float  # the openness before it
    bottom_mm: float  # the least openness so far
    closing_speed: float  # the highest so far
    opening_speed: float


class Blinks:
    phase: int  # a `Phase`
    candidate_us: int  # its start
    candidate_id: int
    announced: bool  # a `blink_start` was sent for it

    gap_us: int  # when the candidate's gap began
    moving_us: int  # when the latest run of fixation samples ended
    has_tail: bool  # the newest blink still grows, by the false saccade after its gap
    tail_until_us: int  # but not beyond this

    found: int  # blinks so far on this timeline
    latest: Annotated[list[Blink], BLINKS_KEPT]  # a ring
    pending: bool  # the newest has no `blink_end` yet, as the next may still join it
    pending_id: int
    from_openness: bool  # or else from a gap

    held_first: int  # how many events have left `held`, which is a ring
    held_count: int
    held: Annotated[list[Output], MAX_HELD]  # final events that may yet overlap a blink
