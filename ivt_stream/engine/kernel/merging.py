"""From runs of labels to final events: merging and discarding, within the latency bound.

More than one span waits only while a fixation at their head does not know yet whether the next
fixation joins it. That is decided on the next fixation's running mean:

- when it ends,
- at the last sample that is sure to meet the bound, or
- at once, as "separate", when the mean is too far away to come back.
"""

import math

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.ends import write_end
from ivt_stream.engine.kernel.labels import FIXATION, UNCLASSIFIED
from ivt_stream.engine.kernel.spans import absorb, begin
from ivt_stream.engine.kernel.starts import (
    claim,
    expect_fixation,
    retract_passed,
    send_if_under_way,
    send_lasting_rest,
)
from ivt_stream.engine.kernel.state import State, new_id, open_span, time_left_us, waiting_span
from ivt_stream.engine.kernel.state.events import MAX_SPANS, NO_ID, Span
from ivt_stream.engine.kernel.vectors import gaze_angle, scaled, vector

#: How far a running mean may still move when all of its time lies ahead. A mean settles
#: quickly, so the allowance falls with the square of the share that is left.
DRIFT_DEG = 1.5

WAIT, JOIN, SEPARATE = range(3)


@compiled
def _apart_deg(state: State) -> float:
    """How far the open run of fixation samples is from the one before."""
    spans = state.spans
    mean = scaled(vector(spans.piece_sum), 1 / spans.piece_count)
    return gaze_angle(state.rules.eyes.on_screen, vector(spans.previous_piece), mean)


@compiled
def _verdict(state: State, decide_now: bool) -> int:
    rules, spans = state.rules.merging, state.spans
    head, last = waiting_span(state, 0), open_span(state)
    between_us = (last.start_us if last.label == FIXATION else last.end_us) - head.end_us
    if head.label != FIXATION or between_us >= rules.gap_us:
        return SEPARATE
    left_us = time_left_us(state, head.end_us)
    decide_now = decide_now or left_us < 0 or spans.count == MAX_SPANS
    if last.label != FIXATION:
        return SEPARATE if decide_now else WAIT
    if math.isinf(left_us) and not decide_now:
        return WAIT
    apart_deg = _apart_deg(state)
    if decide_now:
        return JOIN if apart_deg <= rules.angle_deg else SEPARATE
    ahead = left_us / (left_us + last.end_us - last.start_us)
    return SEPARATE if apart_deg > rules.angle_deg + DRIFT_DEG * ahead**2 else WAIT


@inlined
def _is_short(state: State, span: Span) -> bool:
    too_short_us = state.rules.merging.min_fixation_us
    return span.label == FIXATION and span.end_us - span.start_us < too_short_us


@compiled
def release_unclassified(state: State) -> None:
    unclassified = state.spans.unclassified
    if unclassified.count:
        unclassified.id = new_id(state)
        write_end(state, unclassified)
        unclassified.count = 0


@compiled
def finish(state: State, span: Span) -> None:
    """Make a span final. Unclassified ones wait for a moment, as the next may be one too."""
    discarded = _is_short(state, span)
    if discarded or span.label == UNCLASSIFIED:
        if not state.spans.unclassified.count:
            begin(state.spans.unclassified, UNCLASSIFIED, span.start_us)
        absorb(state.spans.unclassified, span)
    else:
        release_unclassified(state)
        if span.id == NO_ID:
            claim(state, span, True)
        write_end(state, span)
    retract_passed(state, span, discarded)


@compiled
def resolve(state: State, decide_now: bool) -> None:
    """Merge the waiting spans or finish them, if that can be decided."""
    spans, verdict = state.spans, _verdict(state, decide_now)
    if verdict == JOIN:
        for at in range(1, spans.count):
            absorb(waiting_span(state, 0), waiting_span(state, at))
        spans.count = 1
    elif verdict == SEPARATE:
        for at in range(spans.count - 1):
            finish(state, waiting_span(state, at))
        spans.head, spans.count = spans.head + spans.count - 1, 1


@compiled
def _review_unsure(state: State, head: Span) -> None:
    # A stall is a gap only once a later sample shows that samples are missing.
    stalled = head.no_samples and head.end_us == head.start_us
    sure = head.label != UNCLASSIFIED and not _is_short(state, head) and not stalled
    if sure or time_left_us(state, state.spans.unclassified.end_us) < 0:
        release_unclassified(state)
    if sure:
        claim(state, head, state.spans.count > 1)
    elif head.label == FIXATION:
        expect_fixation(state, head)


@compiled
def _review_starts(state: State, head: Span) -> None:
    """While a merge is undecided, starts follow what it would be if it were decided now."""
    last, goes_on = open_span(state), state.spans.count == 1
    if state.spans.count > 1 and last.label == FIXATION:
        goes_on = _apart_deg(state) <= state.rules.merging.angle_deg
        if not (goes_on or _is_short(state, last)):
            expect_fixation(state, last)
    if head.id != NO_ID:
        if goes_on and not head.start_sent:
            send_if_under_way(state, head)
        retract_passed(state, head, False)
    if state.spans.count == 1 or not (goes_on and head.start_sent):
        send_lasting_rest(state)


@inlined
def review(state: State) -> None:
    """Publish all that has become sure."""
    if state.spans.count > 1:
        resolve(state, False)
    head = waiting_span(state, 0)
    if head.id == NO_ID:
        _review_unsure(state, head)
    if state.starts.count or state.spans.count > 1 or not head.start_sent:
        _review_starts(state, head)
