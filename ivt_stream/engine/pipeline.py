"""The stages in their order."""

import math

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.eyes import combine
from ivt_stream.engine.grouping import group
from ivt_stream.engine.labels import label_of
from ivt_stream.engine.merging import review
from ivt_stream.engine.onsets import watch
from ivt_stream.engine.smoothing import smooth
from ivt_stream.engine.state import POSITION, Record, slot
from ivt_stream.engine.velocity import measure
from ivt_stream.engine.window import WAIT, find_window


@compiled
def _trace(s: Record, sample: Record, label: int) -> None:
    row = s.trace[s.trace_count]
    s.trace_count += 1
    row.index, row.time_us, row.velocity = sample.index, sample.time_us, sample.velocity
    row.x_mm = sample.smooth[POSITION] if sample.valid else math.nan
    row.y_mm = sample.smooth[POSITION + 1] if sample.valid else math.nan
    row.label, row.eyes = label, sample.eyes


@seldom
def advance(s: Record, draining: bool) -> None:
    """Move each stage as far as its look-ahead allows, or when `draining` to the last sample."""
    rules = s.rules
    while s.combined < (s.admitted if draining else s.filled):
        combine(s, s.combined)
        watch(s, s.combined)
        s.combined += 1

    while s.smoothed < s.combined - (0 if draining else rules.smooth_half + rules.smooth_widen):
        if slot(s, s.smoothed).valid:
            smooth(s, s.smoothed)
        s.smoothed += 1

    while s.measured < s.smoothed:
        sample = slot(s, s.measured)
        sample.velocity = math.nan
        if sample.valid:
            first, last = find_window(s, s.measured, draining)
            if last == WAIT:
                break
            if first < last:
                measure(s, sample, first, last)
        s.measured += 1

    while s.labelled < s.measured - (1 if rules.confirm and not draining else 0):
        label = label_of(s, s.labelled)
        group(s, s.labelled, label)
        if rules.trace:
            _trace(s, slot(s, s.labelled), label)
        s.labelled += 1

    if s.span_count:
        review(s, False)
