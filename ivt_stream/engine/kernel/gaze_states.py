"""What gaze does at this moment, told at intervals for the areas of interest."""

import math

from ivt_stream.engine.kernel.compiler import compiled
from ivt_stream.engine.kernel.labels import FIXATION, GAP, SACCADE, UNCLASSIFIED
from ivt_stream.engine.kernel.state import State, new_output, slot, waiting_span
from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.kernel.state.results import Kind
from ivt_stream.samples import NO_TIME


@compiled
def tell_gaze(state: State) -> None:
    onsets, interval_us = state.onsets, state.gaze_state_interval_us
    on_schedule_us = onsets.gaze_state_due_us + interval_us
    onsets.gaze_state_due_us = max(on_schedule_us, state.now_us + interval_us // 2)
    head = waiting_span(state, 0)
    is_sure = state.spans.count > 0 and head.id == onsets.fixation_id != NO_ID
    resting = onsets.phase == FIXATION and onsets.fixation_id != NO_ID
    if not state.rules.early_onsets:
        # Only the filter can tell that gaze has left, and it must not pass for a slow drift.
        resting = resting and is_sure and state.spans.count == 1
    if state.clock.paused:
        label = UNCLASSIFIED
    elif onsets.lost:
        label = GAP
    else:
        label = FIXATION if resting else SACCADE
    out = new_output(state, Kind.GAZE_STATE, label, onsets.fixation_id, onsets.fixation_us)
    out.x_mm = onsets.position_sum.x / onsets.position_count
    out.y_mm = onsets.position_sum.y / onsets.position_count
    out.to_x_mm, out.to_y_mm = onsets.recent.x, onsets.recent.y
    out.end_us = head.start_us if is_sure else NO_TIME


@compiled
def tell_hole(state: State) -> None:
    """A hole shows only when it is over, so gaze is told to be lost as of the sample before it."""
    out = new_output(state, Kind.GAZE_STATE, GAP, NO_ID, NO_TIME)
    out.decided_us, out.end_us = slot(state, state.cursors.admitted - 1).now_us, NO_TIME
    out.x_mm = out.y_mm = out.to_x_mm = out.to_y_mm = math.nan
