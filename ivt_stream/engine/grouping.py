"""Labelled samples into runs, with boundaries midway between samples so that they tile."""

import math

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.labels import FIXATION, GAP
from ivt_stream.engine.merging import finish, release_unclassified, resolve, review
from ivt_stream.engine.spans import add, begin, set_from, set_to
from ivt_stream.engine.starts import retract
from ivt_stream.engine.state import DIRECTION, MAX_SPANS, POSITION, Record, slot
from ivt_stream.engine.vectors import plus, scaled, store, vector


@compiled
def _open_run(s: Record) -> Record:
    return s.spans[s.span_count - 1]


@seldom
def _close_run(s: Record, end_us: int) -> None:
    run = _open_run(s)
    run.end_us = max(end_us, run.start_us)
    if s.span_count > 1:
        resolve(s, run.label == FIXATION or s.span_count == MAX_SPANS)
    if run.label == FIXATION:
        # Along a chain, each piece is compared with the piece before it, not with the whole.
        store(s.previous_piece, 0, scaled(vector(s.piece, 0), 1 / s.piece_count))
        store(s.piece, 0, (0.0, 0.0, 0.0))
        s.piece_count = 0


@seldom
def _next_run(s: Record, label: int, start_us: int) -> Record:
    after_gap = False
    if s.span_count:
        after_gap = _open_run(s).label == GAP
        _close_run(s, start_us)
        _open_run(s).before_gap = label == GAP
        start_us = _open_run(s).end_us
    s.span_count += 1
    run = _open_run(s)
    begin(run, label, start_us)
    run.after_gap, run.at_edge = after_gap, s.span_count == 1
    return run


@compiled
def group(s: Record, number: int, label: int) -> None:
    sample, before = slot(s, number), slot(s, number - 1)
    if number == s.first or label != s.last_label:
        follows = number > s.first
        if follows and sample.valid:
            set_to(_open_run(s), sample)
        if follows:
            start_us = before.time_us + (sample.time_us - before.time_us) // 2
        else:
            start_us = _open_run(s).end_us if s.span_count else sample.time_us
        if s.span_count and _open_run(s).no_samples and start_us == _open_run(s).start_us:
            # The samples were late, not missing: there is no gap after all.
            s.span_count = 0
        run = _next_run(s, label, start_us)
        if follows and before.valid:
            set_from(run, before)
        elif sample.valid:
            set_from(run, sample)

    run = _open_run(s)
    add(run, sample, s.rules.flat)
    run.end_us = max(sample.time_us, run.start_us)
    if label == FIXATION:
        store(s.piece, 0, plus(vector(s.piece, 0), vector(sample.smooth, DIRECTION)))
        s.piece_count += 1
    s.last_label = label


@seldom
def begin_hole(s: Record) -> None:
    """The run before a hole ends half an interval after its last sample."""
    last = slot(s, s.admitted - 1)
    run = _next_run(s, GAP, last.time_us + int(s.clock.interval_us / 2))
    run.no_samples = True
    run.from_position[0] = last.smooth[POSITION] if last.valid else math.nan
    run.from_position[1] = last.smooth[POSITION + 1] if last.valid else math.nan
    s.last_label = GAP


@seldom
def pause(s: Record) -> None:
    """Finish all that lies before the open hole, without waiting to see how long it is."""
    resolve(s, True)
    release_unclassified(s)
    while s.start_count:
        retract(s, 0)


@seldom
def end_hole(s: Record, next_us: int) -> None:
    run = _open_run(s)
    run.end_us = max(next_us - int(s.clock.interval_us / 2), run.start_us + 1)
    review(s)


@seldom
def end_timeline(s: Record) -> None:
    """The last event ends at the last sample."""
    run = _open_run(s)
    if not run.no_samples:
        run.at_edge = True
        _close_run(s, run.end_us)
        if s.span_count > 1:
            resolve(s, True)
        finish(s, s.spans[0])
    release_unclassified(s)
    while s.start_count:
        retract(s, 0)
    s.span_count, s.last_label = 0, GAP
