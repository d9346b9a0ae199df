"""From runs of labels to final events: merging and discarding, within the latency bound.

`s.spans` holds the runs that are not final yet, and the last of them is still open. There is more
than one only while a fixation at its head waits to learn whether the next fixation joins it. That
is decided on the next fixation's running mean:

- when it ends,
- at the last sample that is sure to meet the bound, or
- at once, as "separate", when the mean is too far away to come back.
"""

import math

from ivt_stream.engine.compiler import compiled, copy, seldom
from ivt_stream.engine.labels import FIXATION, UNCLASSIFIED
from ivt_stream.engine.spans import absorb, put_end
from ivt_stream.engine.starts import (
    announce,
    claim,
    nearest_start,
    new_id,
    retract_passed,
    start_position,
)
from ivt_stream.engine.state import MAX_SPANS, NO_ID, Record
from ivt_stream.engine.vectors import gaze_angle, scaled, vector
from ivt_stream.samples import HOLE_INTERVALS

#: How far a running mean may still move when all of its time lies ahead. A mean settles
#: quickly, so the allowance falls with the fourth power of the share that is left.
DRIFT_DEG = 1.0

WAIT, JOIN, SEPARATE = range(3)


@compiled
def _time_left_us(s: Record, span: Record) -> Record:
    """The next sample may take as long as the longest step that is no hole."""
    due_us = s.rules.max_latency_us - HOLE_INTERVALS * s.clock.interval_us
    return due_us - (s.now_us - span.end_us)


@seldom
def _verdict(s: Record, decide_now: bool) -> int:
    rules, head, last = s.rules, s.spans[0], s.spans[s.span_count - 1]
    between_us = (last.start_us if last.label == FIXATION else last.end_us) - head.end_us
    if head.label != FIXATION or between_us >= rules.merge_us:
        return SEPARATE
    left_us = _time_left_us(s, head)
    decide_now = decide_now or left_us < 0 or s.span_count == MAX_SPANS
    if last.label != FIXATION:
        return SEPARATE if decide_now else WAIT
    if math.isinf(left_us) and not decide_now:
        return WAIT
    mean = scaled(vector(s.piece, 0), 1 / s.piece_count)
    apart_deg = gaze_angle(rules.flat, vector(s.previous_piece, 0), mean)
    if decide_now:
        return JOIN if apart_deg <= rules.merge_deg else SEPARATE
    ahead = left_us / (left_us + last.end_us - last.start_us)
    return SEPARATE if apart_deg > rules.merge_deg + DRIFT_DEG * ahead**4 else WAIT


@compiled
def _is_short(s: Record, span: Record) -> Record:
    return span.label == FIXATION and span.end_us - span.start_us < s.rules.min_fixation_us


@seldom
def release_unclassified(s: Record) -> None:
    if s.unclassified.count:
        s.unclassified.id = new_id(s)
        put_end(s, s.unclassified)
        s.unclassified.count = 0


@seldom
def finish(s: Record, span: Record) -> None:
    """Make a span final. Unclassified ones wait for a moment, as the next may be one too."""
    discarded = _is_short(s, span)
    if discarded or span.label == UNCLASSIFIED:
        if s.unclassified.count:
            absorb(s.unclassified, span)
        else:
            copy(s.unclassified, span)
            s.unclassified.label = UNCLASSIFIED
    else:
        release_unclassified(s)
        if span.id == NO_ID:
            claim(s, span, True)
        put_end(s, span)
    retract_passed(s, span, discarded)


@seldom
def resolve(s: Record, decide_now: bool) -> None:
    """Merge the waiting spans or finish them, if that can be decided."""
    verdict = _verdict(s, decide_now)
    if verdict == WAIT:
        return
    for at in range(s.span_count - 1):
        if verdict == JOIN:
            absorb(s.spans[0], s.spans[at + 1])
        else:
            finish(s, s.spans[at])
    if verdict == SEPARATE:
        copy(s.spans[0], s.spans[s.span_count - 1])
    s.span_count = 1


@compiled
def review(s: Record) -> None:
    """Publish all that has become sure."""
    if s.span_count > 1:
        resolve(s, False)
    head = s.spans[0]
    if head.id == NO_ID:
        # A stall is a gap only once a later sample shows that samples are missing.
        stalled = head.no_samples and head.end_us == head.start_us
        sure = head.label != UNCLASSIFIED and not _is_short(s, head) and not stalled
        if sure or _time_left_us(s, s.unclassified) < 0:
            release_unclassified(s)
        if sure:
            claim(s, head, s.span_count > 1)
        elif head.label == FIXATION and s.rules.early and not head.expected:
            head.expected = True
            if nearest_start(s, head) < 0 and s.onsets.fixation_us < head.start_us:
                x_mm, y_mm = start_position(head)
                announce(s, FIXATION, head.start_us, x_mm, y_mm)
    if s.start_count and head.id != NO_ID:
        retract_passed(s, head, False)
