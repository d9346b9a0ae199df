"""The stages in their order.

The arithmetic runs over all the samples at hand, stage by stage, which lets the processor overlap
them. The decisions then replay those samples one at a time, and use a velocity only from the moment
at which a live stream would have had it. So it does not matter how many samples are at hand.
"""

import math

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.eyes import combine
from ivt_stream.engine.grouping import group
from ivt_stream.engine.labels import label_of
from ivt_stream.engine.merging import review
from ivt_stream.engine.onsets import look, watch
from ivt_stream.engine.smoothing import smooth
from ivt_stream.engine.state import DIRECTION, POSITION, Record, slot
from ivt_stream.engine.vectors import store, unit, vector
from ivt_stream.engine.velocity import measure
from ivt_stream.engine.window import find_window


@compiled
def _trace(s: Record, sample: Record, label: int) -> None:
    row = s.trace[s.trace_count]
    s.trace_count += 1
    row.index, row.time_us, row.velocity = sample.index, sample.time_us, sample.velocity
    row.x_mm = sample.smooth[POSITION] if sample.valid else math.nan
    row.y_mm = sample.smooth[POSITION + 1] if sample.valid else math.nan
    row.label, row.eyes = label, sample.eyes


@compiled
def _normalise(s: Record, first: int, end: int, smoothed: bool) -> None:
    """Square roots are slow, but overlap well in a short loop of their own."""
    for number in range(first, first if s.rules.flat else end):
        values = slot(s, number).smooth if smoothed else slot(s, number).raw
        store(values, DIRECTION, unit(vector(values, DIRECTION)))


@compiled
def _compute(s: Record, draining: bool) -> None:
    rules = s.rules
    combined = s.admitted if draining else s.filled
    for number in range(s.combined, combined):
        combine(s, number)
    _normalise(s, s.combined, combined, False)
    s.combined = combined

    reach = rules.smooth_half + rules.smooth_widen
    smoothed = combined if draining else max(combined - reach, s.smoothed)
    for number in range(s.smoothed, smoothed):
        if slot(s, number).valid:
            smooth(s, number)
    _normalise(s, s.smoothed, smoothed, True)
    s.smoothed = smoothed

    for number in range(s.measured, smoothed):
        sample, seen = slot(s, number), number
        sample.velocity = math.nan
        if sample.valid:
            first, last, seen = find_window(s, number)
            if seen >= smoothed and not draining:
                break
            if first < last:
                measure(s, sample, first, last)
        sample.needs = seen + reach
        s.measured = number + 1


@compiled
def _is_due(s: Record) -> Record:
    """Whether the samples watched so far are enough for the next label."""
    last = s.labelled + s.rules.confirm
    return last < s.measured and max(slot(s, s.labelled).needs, slot(s, last).needs) < s.watched


@compiled
def _decide(s: Record, filled: int, draining: bool) -> None:
    while s.watched < filled:
        watch(s, s.watched)
        s.watched += 1
    while s.labelled < s.measured if draining else _is_due(s):
        label = label_of(s, s.labelled)
        group(s, s.labelled, label)
        if s.rules.trace:
            _trace(s, slot(s, s.labelled), label)
        s.labelled += 1
    if s.span_count:
        review(s)


@seldom
def advance(s: Record, draining: bool) -> None:
    """Move each stage as far as its look-ahead allows, or when `draining` to the last sample."""
    _compute(s, draining)
    for number in range(s.replayed, s.admitted + draining):
        is_last, newest = number == s.admitted, slot(s, number)
        if not is_last:
            s.now_us = newest.now_us
        _decide(s, number if is_last else newest.filled, is_last)
        if s.rules.look_us and s.now_us >= s.onsets.look_due_us and not is_last:
            look(s)
    s.replayed = s.admitted
