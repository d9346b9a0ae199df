"""Without eye openness, a blink is a gap of the right length with the lids' false saccades.

It follows the runs of labels, before any merging, and so has no look-ahead of its own.
"""

from ivt_stream.engine.kernel.blinks import announce_blink, confirm, dismiss, newest_blink, suspect
from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.labels import FIXATION, GAP
from ivt_stream.engine.kernel.lids import has_openness
from ivt_stream.engine.kernel.state import State, open_span
from ivt_stream.engine.kernel.state.blinks import Phase

SHORTEST_GAP_US, LONGEST_GAP_US = 40_000, 700_000

#: The most time on each side of the gap that a moving lid can explain.
LID_US = 150_000


@inlined
def is_blink_length(gap_us: int) -> bool:
    return SHORTEST_GAP_US <= gap_us <= LONGEST_GAP_US


@inlined
def _grow_tail(state: State, until_us: int) -> None:
    blinks = state.blinks
    if blinks.has_tail:
        newest_blink(blinks).end_us = min(until_us, blinks.tail_until_us)
        blinks.has_tail = until_us < blinks.tail_until_us


@compiled
def note_new_run(state: State, label: int, start_us: int, is_hole: bool) -> None:
    """The open run ends at `start_us`, and one with this label begins."""
    blinks, ended = state.blinks, open_span(state)
    if ended.label == FIXATION or ended.no_samples:
        blinks.moving_us = start_us
    _grow_tail(state, start_us)
    if blinks.phase == Phase.GAP:
        if is_blink_length(start_us - blinks.gap_us) and not is_hole:
            confirm(state, start_us)
            blinks.has_tail, blinks.tail_until_us = True, start_us + LID_US
        else:
            dismiss(state)
    if label == FIXATION or is_hole:
        blinks.has_tail = False
        return
    gaze_is_lost = label == GAP and ended.label != GAP
    if gaze_is_lost and blinks.phase == Phase.NONE and not has_openness(state):
        blinks.gap_us = start_us
        suspect(state, Phase.GAP.value, max(blinks.moving_us, start_us - LID_US))


@compiled
def follow_gap(state: State) -> None:
    """Take note of how far the open run has come."""
    blinks, labelled_us = state.blinks, open_span(state).end_us
    _grow_tail(state, labelled_us)
    if blinks.phase == Phase.GAP:
        if labelled_us - blinks.gap_us > LONGEST_GAP_US:
            dismiss(state)
        elif labelled_us - blinks.gap_us >= SHORTEST_GAP_US and state.onsets.lost:
            announce_blink(state)


@inlined
def earliest_gap_blink_us(state: State) -> int:
    """Where a candidate would start if a gap came next."""
    run = open_span(state)
    if run.label == FIXATION:
        return run.end_us
    return max(state.blinks.moving_us, run.end_us - LID_US)
