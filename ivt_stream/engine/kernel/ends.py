"""Final events on their way out. Each says whether it overlaps a blink.

That is not always known when the event is final. It is then held, and all events after it with it,
until the blink is confirmed or dismissed, or until the latency bound is used up. At that point a
candidate counts as a blink if it has been announced.
"""

import math

from ivt_stream.engine.kernel.blinks import (
    JOIN_US,
    confirm,
    dismiss,
    newest_blink,
    overlaps_blink,
    publish_pending,
)
from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.gap_blinks import earliest_gap_blink_us, follow_gap, is_blink_length
from ivt_stream.engine.kernel.labels import FIXATION, GAP, SACCADE
from ivt_stream.engine.kernel.lids import earliest_lid_blink_us, expire_dip, has_openness
from ivt_stream.engine.kernel.spans import dispersion_deg, position_of
from ivt_stream.engine.kernel.state import State, time_left_us
from ivt_stream.engine.kernel.state.blinks import MAX_HELD, Phase
from ivt_stream.engine.kernel.state.events import Span
from ivt_stream.engine.kernel.state.results import Kind, Output
from ivt_stream.engine.kernel.vectors import gaze_angle, vector


@compiled
def _unsure_from_us(state: State) -> int:
    """No blink that is yet to be confirmed starts before this."""
    if state.blinks.phase != Phase.NONE:
        return state.blinks.candidate_us
    return earliest_lid_blink_us(state) if has_openness(state) else earliest_gap_blink_us(state)


@compiled
def _must_wait(state: State, label: int, start_us: int, end_us: int) -> bool:
    blinks = state.blinks
    if label not in (FIXATION, SACCADE) or time_left_us(state, end_us) < 0:
        return False
    sure_until_us = newest_blink(blinks).end_us if blinks.pending else _unsure_from_us(state)
    return end_us > sure_until_us and not overlaps_blink(blinks, start_us, end_us)


@compiled
def _stamp(state: State, out: Output) -> None:
    blinks = state.blinks
    is_expected = blinks.announced and blinks.candidate_us < out.end_us
    out.overlaps_blink = is_expected or overlaps_blink(blinks, out.start_us, out.end_us)
    out.decided_us = state.now_us


@compiled
def _release_oldest(state: State) -> None:
    blinks = state.blinks
    state.output[state.output_count] = blinks.held[blinks.held_first % MAX_HELD]
    _stamp(state, state.output[state.output_count])
    state.output_count += 1
    blinks.held_first, blinks.held_count = blinks.held_first + 1, blinks.held_count - 1


@compiled
def _describe(state: State, out: Output, span: Span) -> None:
    on_screen = state.rules.eyes.on_screen
    out.kind, out.label, out.id = Kind.END, span.label, span.id
    out.start_us, out.end_us, out.sample_count = span.start_us, span.end_us, span.count
    out.x_mm, out.y_mm = position_of(span)
    if span.label == FIXATION:
        out.size_deg = dispersion_deg(span, on_screen)
        out.pupil_mm = span.pupil_sum / span.pupil_count
    elif span.label == SACCADE:
        out.to_x_mm, out.to_y_mm = span.to_position.x, span.to_position.y
        out.size_deg = gaze_angle(on_screen, vector(span.from_direction), vector(span.to_direction))
        out.peak_velocity, out.mean_velocity = span.velocity_peak, span.velocity_sum / span.count
        out.touches_gap = span.after_gap or span.before_gap
    elif span.label == GAP:
        out.no_samples = span.no_samples
        between_gaze = not (span.no_samples or span.at_edge or span.after_gap or span.before_gap)
        out.likely_blink = between_gaze and is_blink_length(span.end_us - span.start_us)
    if span.impossible:
        out.size_deg = out.peak_velocity = out.mean_velocity = math.nan


@compiled
def write_end(state: State, span: Span) -> None:
    blinks = state.blinks
    state.spans.ended_us = span.end_us
    if blinks.held_count == MAX_HELD:
        _release_oldest(state)
    if blinks.held_count or _must_wait(state, span.label, span.start_us, span.end_us):
        out = blinks.held[(blinks.held_first + blinks.held_count) % MAX_HELD]
        blinks.held_count += 1
    else:
        out = state.output[state.output_count]
        state.output_count += 1
    _describe(state, out, span)
    _stamp(state, out)


@inlined
def is_waiting_for_blink(state: State) -> bool:
    return state.blinks.phase != Phase.NONE or state.blinks.pending or state.blinks.held_count > 0


@compiled
def review_blinks(state: State) -> None:
    """Publish the blink and the held events that have become sure."""
    blinks = state.blinks
    follow_gap(state)
    expire_dip(state)
    if blinks.pending and not blinks.has_tail:
        end_us = newest_blink(blinks).end_us
        if _unsure_from_us(state) - end_us >= JOIN_US or time_left_us(state, end_us) < 0:
            publish_pending(state)
    while blinks.held_count:
        oldest = blinks.held[blinks.held_first % MAX_HELD]
        if _must_wait(state, int(oldest.label), oldest.start_us, oldest.end_us):
            break
        _release_oldest(state)


@compiled
def close_blinks(state: State) -> None:
    """No more samples can tell about the candidate."""
    if state.blinks.phase == Phase.OPENING:
        confirm(state, state.lids.seen_us)
    else:
        dismiss(state)
    publish_pending(state)
    while state.blinks.held_count:
        _release_oldest(state)
