"""The promise about starts: each gets one end or one retract, and each end had a start.

Starts are announced ahead of the filter and wait in `s.starts`. When the filter is sure of an
event, the event claims the nearest start of its kind and takes its id, or gets a start of its own.
A start that the filter has passed without claiming is retracted.
"""

from ivt_stream.engine.compiler import compiled, copy, seldom
from ivt_stream.engine.labels import FIXATION
from ivt_stream.engine.state import MAX_STARTS, NO_ID, Kind, Reason, Record, put

#: How much earlier than its event a start may lie: the eye wobbles after a saccade.
LEAD_US = 50_000


@compiled
def new_id(s: Record) -> Record:
    s.next_id += 1
    return s.next_id - 1


@seldom
def _publish(s: Record, label: int, start_us: int, x_mm: float, y_mm: float, late: bool) -> Record:
    out = put(s, Kind.START, label, new_id(s), start_us)
    out.x_mm, out.y_mm, out.late = x_mm, y_mm, late or start_us < s.onsets.phase_us
    if not out.late:
        onsets = s.onsets
        onsets.phase, onsets.phase_us, onsets.outward_count = label, start_us, 0
        if label == FIXATION:
            onsets.fixation_id, onsets.fixation_us = out.id, start_us
            onsets.position_sum[0], onsets.position_sum[1] = x_mm, y_mm
            onsets.recent[0], onsets.recent[1] = x_mm, y_mm
            onsets.position_count = 1
            onsets.look_due_us = s.now_us
    return out.id


@seldom
def announce(s: Record, label: int, start_us: int, x_mm: float, y_mm: float) -> None:
    """Publish a provisional start. With too many waiting, its event gets one when it is sure."""
    if s.start_count < MAX_STARTS:
        start = s.starts[s.start_count]
        s.start_count += 1
        start.label, start.start_us = label, start_us
        start.reason, start.merged_into = Reason.not_confirmed, NO_ID
        start.id = _publish(s, label, start_us, x_mm, y_mm, False)


@seldom
def nearest_start(s: Record, span: Record) -> int:
    """Where in `s.starts` the span's start waits, or -1."""
    best, best_us = -1, 0
    for at in range(s.start_count):
        start = s.starts[at]
        if start.label == span.label and span.start_us - LEAD_US <= start.start_us <= span.end_us:
            apart_us = abs(start.start_us - span.start_us)
            if best < 0 or apart_us < best_us:
                best, best_us = at, apart_us
    return best


@seldom
def _remove(s: Record, at: int) -> None:
    s.start_count -= 1
    for later in range(at, s.start_count):
        copy(s.starts[later], s.starts[later + 1])


@compiled
def start_position(span: Record) -> tuple[float, float]:
    if span.label == FIXATION:
        return span.position_sum[0] / span.valid_count, span.position_sum[1] / span.valid_count
    return span.from_position[0], span.from_position[1]


@seldom
def claim(s: Record, span: Record, ended: bool) -> None:
    """Give an id to a span that is sure to become an event."""
    at = nearest_start(s, span)
    if at >= 0:
        span.id = s.starts[at].id
        _remove(s, at)
    else:
        x_mm, y_mm = start_position(span)
        span.id = _publish(s, span.label, span.start_us, x_mm, y_mm, ended)


@seldom
def retract(s: Record, at: int) -> None:
    start = s.starts[at]
    out = put(s, Kind.RETRACT, start.label, start.id, start.start_us)
    out.reason, out.merged_into = start.reason, start.merged_into
    _remove(s, at)


@seldom
def retract_passed(s: Record, span: Record, discarded: bool) -> None:
    """Retract the starts that no event after this sure span could claim."""
    at = 0
    while at < s.start_count:
        start = s.starts[at]
        if span.start_us - LEAD_US <= start.start_us < span.end_us:
            if discarded and start.label == FIXATION:
                start.reason, start.merged_into = Reason.too_short, NO_ID
            elif span.label == FIXATION and not discarded and start.start_us >= span.start_us:
                start.reason, start.merged_into = Reason.merged, span.id
        if start.start_us + LEAD_US >= span.end_us:
            at += 1
            continue
        if start.id == s.onsets.fixation_id:
            goes_on = start.merged_into == span.id != NO_ID
            s.onsets.fixation_id = span.id if goes_on else NO_ID
            s.onsets.fixation_us = span.start_us if goes_on else start.start_us
        retract(s, at)
