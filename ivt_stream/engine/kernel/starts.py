"""The promise about starts: each one that is sent gets exactly one end or one retract.

`onsets` opens starts ahead of the filter, and they wait here. When the filter is sure of an event,
the event claims the nearest start of its kind and takes its id. A start that the filter has passed
without claiming is retracted.

A doubtful start is opened without being sent, so that areas of interest can follow gaze all the
same. An event whose start was not sent gets one when it is sure, unless it is over by then. So an
end may come without a start.
"""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.labels import FIXATION, GAP, SACCADE
from ivt_stream.engine.kernel.raw_speed import is_slower
from ivt_stream.engine.kernel.spans import position_of
from ivt_stream.engine.kernel.state import State, new_id, new_output
from ivt_stream.engine.kernel.state.events import MAX_STARTS, NO_ID, Span, Start, Starts
from ivt_stream.engine.kernel.state.results import Kind, Reason
from ivt_stream.engine.kernel.vectors import Point, store_point

#: How much earlier than its event a start may lie: the eye wobbles after a saccade.
LEAD_US = 50_000

#: Noise can keep the filter from seeing a fixation where gaze rests. A fixation start that was sent
#: waits this long for one, unless gaze leaves.
PATIENCE_US = 200_000

#: About this share of fixation starts may be retracted. Retracts beyond it are the excess, and a
#: time with fewer earns a credit.
RETRACT_SHARE, MOST_CREDIT = 0.1, 3.0

#: From the first excess, a fixation start is sent only when gaze has rested for `LASTING_US`. From
#: the second, it is sent only when the filter is sure.
EARLY_EXCESS, MOST_EXCESS, LASTING_US = 3.5, 6.0, 70_000


@inlined
def may_risk_a_retract(state: State) -> bool:
    return state.starts.excess_retracts < EARLY_EXCESS


@compiled
def _send(state: State, label: int, id: int, start_us: int, position: Point) -> None:
    out = new_output(state, Kind.START, label, id, start_us)
    out.x_mm, out.y_mm = position
    if label == FIXATION:
        state.starts.excess_retracts = max(
            state.starts.excess_retracts - RETRACT_SHARE, -MOST_CREDIT
        )


@compiled
def _enter_phase(state: State, label: int, id: int, start_us: int, position: Point) -> None:
    onsets = state.onsets
    if label != onsets.phase:
        onsets.outward_count, onsets.landed_us, onsets.has_centre = 0, start_us, False
    onsets.phase, onsets.phase_us = label, start_us
    if label == FIXATION:
        onsets.fixation_id, onsets.fixation_us = id, start_us
        store_point(onsets.position_sum, position)
        store_point(onsets.recent, position)
        onsets.position_count = 1
        onsets.gaze_state_due_us = state.now_us


@compiled
def open_start(state: State, label: int, start_us: int, position: Point, send: bool) -> None:
    starts = state.starts
    if label != FIXATION:
        for at in range(starts.count):
            earlier = starts.waiting[at]
            left_us = max(start_us, earlier.start_us + LEAD_US)
            earlier.claimable_until_us = min(earlier.claimable_until_us, left_us)
    if starts.count < MAX_STARTS:
        start = starts.waiting[starts.count]
        starts.count += 1
        start.label, start.id, start.start_us = label, new_id(state), start_us
        start.reason, start.merged_into = Reason.not_confirmed, NO_ID
        is_newest = start_us >= state.onsets.phase_us
        start.sent = send and is_newest and not state.draining
        is_patient = start.sent and label == FIXATION
        start.claimable_until_us = start_us + (PATIENCE_US if is_patient else LEAD_US)
        if start.sent:
            _send(state, label, start.id, start_us, position)
        if is_newest:
            _enter_phase(state, label, start.id, start_us, position)


@inlined
def _reaches(start: Start, span: Span) -> bool:
    return span.start_us <= start.claimable_until_us and start.start_us <= span.end_us


@compiled
def _nearest_start(state: State, span: Span) -> int:
    """Where among the waiting starts the span's own is, or -1. One that was sent comes first."""
    best, best_rank = -1, (True, 0)
    for at in range(state.starts.count):
        start = state.starts.waiting[at]
        if start.label == span.label and _reaches(start, span):
            rank = not start.sent, abs(start.start_us - span.start_us)
            if best < 0 or rank < best_rank:
                best, best_rank = at, rank
    return best


@compiled
def expect_fixation(state: State, span: Span) -> None:
    """Open a start for a run of fixation samples that the onsets have let pass."""
    if state.rules.early_onsets and not span.start_checked:
        span.start_checked = True
        if _nearest_start(state, span) < 0 and state.onsets.fixation_us < span.start_us:
            open_start(state, FIXATION, span.start_us, position_of(span), False)


@compiled
def _remove(starts: Starts, at: int) -> None:
    starts.count -= 1
    for place in range(at, starts.count):
        to, start = starts.waiting[place], starts.waiting[place + 1]
        to.label, to.id, to.start_us = start.label, start.id, start.start_us
        to.claimable_until_us = start.claimable_until_us
        to.sent, to.reason, to.merged_into = start.sent, start.reason, start.merged_into


@inlined
def _still_goes_on(state: State, span: Span) -> bool:
    """The filter lags, so the newest samples must agree that an open span is not over."""
    onsets = state.onsets
    if state.draining or span.no_samples:
        return False
    if span.label == GAP:
        return onsets.lost and onsets.lost_us <= span.end_us
    if span.label == FIXATION:
        is_resting = onsets.phase == FIXATION and onsets.outward_count == 0
        return is_resting and is_slower(state, state.cursors.watched - 1, state.rules.resting_speed)
    # A saccade that the onsets let pass is mostly a step of noise.
    return not (state.rules.early_onsets or onsets.lost)


@compiled
def send_if_under_way(state: State, span: Span) -> None:
    """For the open span, once it is sure to become an event."""
    if _still_goes_on(state, span):
        span.start_sent = True
        _send(state, span.label, span.id, span.start_us, position_of(span))


@compiled
def send_lasting_rest(state: State) -> None:
    """A fixation start that was held back is sent once gaze has rested for long enough."""
    onsets, starts = state.onsets, state.starts
    if starts.count and onsets.phase == FIXATION and not (state.draining or onsets.lost):
        start = starts.waiting[starts.count - 1]
        has_lasted = state.now_us - start.start_us >= LASTING_US and onsets.outward_count == 0
        is_new = start.id == onsets.fixation_id and start.reason != Reason.merged
        if has_lasted and is_new and not start.sent and starts.excess_retracts < MOST_EXCESS:
            start.sent, start.claimable_until_us = True, start.start_us + PATIENCE_US
            _send(state, FIXATION, start.id, start.start_us, (onsets.recent.x, onsets.recent.y))


@compiled
def claim(state: State, span: Span, ended: bool) -> None:
    """Give an id to a span that is sure to become an event."""
    onsets, at = state.onsets, _nearest_start(state, span)
    if at >= 0:
        start = state.starts.waiting[at]
        span.id, span.start_sent = start.id, start.sent
        if (
            span.label == FIXATION == onsets.phase
            and start.start_us < onsets.fixation_us <= span.end_us
        ):
            onsets.fixation_id = span.id
        _remove(state.starts, at)
        return
    span.id = new_id(state)
    is_noise = span.label == SACCADE and state.rules.early_onsets
    if not (ended or is_noise) and span.start_us >= onsets.phase_us:
        _enter_phase(state, span.label, span.id, span.start_us, position_of(span))


@compiled
def _retract(state: State, at: int) -> None:
    start = state.starts.waiting[at]
    if start.sent:
        out = new_output(state, Kind.RETRACT, start.label, start.id, start.start_us)
        out.reason, out.merged_into = start.reason, start.merged_into
        if start.label == FIXATION:
            state.starts.excess_retracts += 1
    _remove(state.starts, at)


@compiled
def retract_all(state: State) -> None:
    while state.starts.count:
        _retract(state, 0)


@compiled
def retract_passed(state: State, span: Span, discarded: bool) -> None:
    """Retract the starts that no event after this sure span could claim."""
    onsets, at = state.onsets, 0
    while at < state.starts.count:
        start = state.starts.waiting[at]
        if _reaches(start, span) and start.start_us < span.end_us:
            if discarded and start.label == FIXATION:
                start.reason, start.merged_into = Reason.too_short, NO_ID
            elif span.label == FIXATION and not discarded and start.start_us >= span.start_us:
                start.reason, start.merged_into = Reason.merged, span.id
        if start.claimable_until_us >= span.end_us:
            at += 1
            continue
        if start.id == onsets.fixation_id:
            goes_on = start.merged_into == span.id != NO_ID
            onsets.fixation_id = span.id if goes_on else NO_ID
            onsets.fixation_us = span.start_us if goes_on else start.start_us
        _retract(state, at)
