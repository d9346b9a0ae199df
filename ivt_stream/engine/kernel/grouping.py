"""Labelled samples into runs, with boundaries midway between samples so that they tile."""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.ends import close_blinks
from ivt_stream.engine.kernel.gap_blinks import note_new_run
from ivt_stream.engine.kernel.gaze_states import tell_gaze, tell_hole
from ivt_stream.engine.kernel.labels import FIXATION, GAP
from ivt_stream.engine.kernel.merging import finish, release_unclassified, resolve, review
from ivt_stream.engine.kernel.spans import add, begin, set_from, set_to
from ivt_stream.engine.kernel.starts import retract_all
from ivt_stream.engine.kernel.state import State, open_span, slot, waiting_span
from ivt_stream.engine.kernel.state.events import MAX_SPANS, Span
from ivt_stream.engine.kernel.state.gaze import DIRECTION
from ivt_stream.engine.kernel.vectors import plus, scaled, store, vector, vector_at


@compiled
def _close_run(state: State, end_us: int) -> None:
    spans, run = state.spans, open_span(state)
    run.end_us = max(end_us, run.start_us)
    if spans.count > 1:
        resolve(state, run.label == FIXATION or spans.count == MAX_SPANS)
    if run.label == FIXATION:
        # Along a chain, each piece is compared with the piece before it, not with the whole.
        store(spans.previous_piece, scaled(vector(spans.piece_sum), 1 / spans.piece_count))
        store(spans.piece_sum, (0.0, 0.0, 0.0))
        spans.piece_count = 0


@compiled
def _next_run(state: State, label: int, start_us: int, is_hole: bool) -> Span:
    after_gap = False
    if state.spans.count:
        after_gap = open_span(state).label == GAP
        note_new_run(state, label, max(start_us, open_span(state).start_us), is_hole)
        _close_run(state, start_us)
        open_span(state).before_gap = label == GAP
        start_us = open_span(state).end_us
    else:
        state.blinks.moving_us = start_us
    state.spans.count += 1
    run = open_span(state)
    begin(run, label, start_us)
    run.no_samples, run.after_gap, run.at_edge = is_hole, after_gap, state.spans.count == 1
    return run


@compiled
def _begin_run_at(state: State, number: int, label: int) -> None:
    spans, sample, before = state.spans, slot(state, number), slot(state, number - 1)
    last_run, follows = open_span(state), number > state.cursors.first
    if follows and sample.valid:
        set_to(last_run, sample)
    if follows:
        start_us = before.time_us + (sample.time_us - before.time_us) // 2
    else:
        start_us = last_run.end_us if spans.count else sample.time_us
    if spans.count and last_run.no_samples and start_us == last_run.start_us:
        # The samples were late, not missing: there is no gap after all.
        spans.count = 0
    run = _next_run(state, label, start_us, False)
    if follows and before.valid:
        set_from(run, before)
    elif sample.valid:
        set_from(run, sample)
    spans.last_label = label


@inlined
def group(state: State, number: int, label: int) -> None:
    spans, sample = state.spans, slot(state, number)
    if label != spans.last_label or number == state.cursors.first:
        _begin_run_at(state, number, label)
    run = open_span(state)
    add(run, sample, state.rules.eyes.on_screen)
    run.end_us = max(sample.time_us, run.start_us)
    if label == FIXATION:
        store(spans.piece_sum, plus(vector(spans.piece_sum), vector_at(sample.smooth, DIRECTION)))
        spans.piece_count += 1


@compiled
def _begin_hole(state: State) -> None:
    """The run before a hole ends half an interval after its last sample."""
    last = slot(state, state.cursors.admitted - 1)
    run = _next_run(state, GAP, last.time_us + int(state.rate.interval_us / 2), True)
    if last.valid:
        set_from(run, last)
    state.spans.last_label = GAP


@compiled
def pause(state: State) -> None:
    """Finish all that lies before the open hole, without waiting to see how long it is."""
    _begin_hole(state)
    resolve(state, True)
    release_unclassified(state)
    close_blinks(state)
    retract_all(state)
    if state.gaze_state_interval_us:
        tell_gaze(state)


@compiled
def pass_hole(state: State, next_us: int) -> None:
    """A sample at `next_us` shows that there was a hole, which a pause may have begun already."""
    if not state.clock.paused:
        _begin_hole(state)
        if state.gaze_state_interval_us:
            tell_hole(state)
    run = open_span(state)
    run.end_us = max(next_us - int(state.rate.interval_us / 2), run.start_us + 1)
    review(state)


@compiled
def end_timeline(state: State) -> None:
    """The last event ends at the last sample."""
    run = open_span(state)
    if not run.no_samples:
        run.at_edge = True
        _close_run(state, run.end_us)
        if state.spans.count > 1:
            resolve(state, True)
        finish(state, waiting_span(state, 0))
    release_unclassified(state)
    close_blinks(state)
    retract_all(state)
    state.spans.count, state.spans.last_label = 0, GAP
    state.blinks.found = state.lids.seen_until = 0
