"""The stages in their order.

The arithmetic runs over all the samples at hand, stage by stage, which lets the processor overlap
them. The decisions then replay those samples one at a time, and use a velocity only from the moment
at which a live stream would have had it. So it does not matter how many samples are at hand.
"""

import math

from ivt_stream.engine.kernel.compiler import compiled, inlined, spliced
from ivt_stream.engine.kernel.ends import is_waiting_for_blink, review_blinks
from ivt_stream.engine.kernel.gap_fill import combine_until
from ivt_stream.engine.kernel.gaze_states import tell_gaze
from ivt_stream.engine.kernel.grouping import group
from ivt_stream.engine.kernel.labels import label_of
from ivt_stream.engine.kernel.lids import watch_lids
from ivt_stream.engine.kernel.merging import review
from ivt_stream.engine.kernel.onsets import watch
from ivt_stream.engine.kernel.smoothing import smooth
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import POSITION, Slot
from ivt_stream.engine.kernel.velocity import measure


@inlined
def _add_to_trace(state: State, sample: Slot, label: int) -> None:
    row = state.trace_rows[state.trace_count]
    state.trace_count += 1
    row.index, row.time_us = sample.index, sample.time_us
    row.velocity = math.nan if sample.impossible else sample.velocity
    row.x_mm = sample.smooth[POSITION] if sample.valid else math.nan
    row.y_mm = sample.smooth[POSITION + 1] if sample.valid else math.nan
    row.label, row.eyes = label, sample.eyes


@inlined
def _can_label(state: State) -> bool:
    """Whether the samples watched so far are enough for the next label."""
    cursors = state.cursors
    if state.draining:
        return cursors.labelled < cursors.measured
    last = cursors.labelled + state.rules.labels.neighbours
    needs = max(slot(state, cursors.labelled).needs, slot(state, last).needs)
    return last < cursors.measured and needs < cursors.watched


@spliced
def _decide(state: State, combined: int) -> None:
    """All that follows once this many samples have been combined."""
    cursors = state.cursors
    while cursors.watched < combined:
        watch(state, cursors.watched)
        cursors.watched += 1
    while _can_label(state):
        label = label_of(state, cursors.labelled)
        group(state, cursors.labelled, label)
        if state.keeps_trace:
            _add_to_trace(state, slot(state, cursors.labelled), label)
        cursors.labelled += 1
    if state.spans.count:
        review(state)
    if is_waiting_for_blink(state):
        review_blinks(state)


@compiled
def advance(state: State, draining: bool) -> None:
    """Move each stage as far as its look-ahead allows, or when `draining` to the last sample."""
    cursors = state.cursors
    if draining:
        combine_until(state, cursors.admitted)
    smooth(state, draining)
    measure(state, draining)
    # Draining takes one more turn, for the samples that were waiting for later ones.
    for number in range(cursors.decided, cursors.admitted + 1 if draining else cursors.admitted):
        state.draining, newest = number == cursors.admitted, slot(state, number)
        if not state.draining:
            state.now_us = newest.now_us
            if not math.isnan(newest.openness_mm):
                watch_lids(state, number)
        _decide(state, number if state.draining else newest.combined)
        is_due = state.gaze_state_interval_us > 0 and state.now_us >= state.onsets.gaze_state_due_us
        if is_due and not state.draining:
            tell_gaze(state)
    cursors.decided, state.draining = cursors.admitted, False
