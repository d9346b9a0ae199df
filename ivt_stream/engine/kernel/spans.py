"""What a run of samples adds up to."""

import math

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.labels import FIXATION, SACCADE
from ivt_stream.engine.kernel.state.events import NO_ID, Span
from ivt_stream.engine.kernel.state.gaze import DIRECTION, POSITION, Slot
from ivt_stream.engine.kernel.vectors import (
    DEGREES,
    Point,
    Vector,
    dot,
    plus,
    point_at,
    scaled,
    store,
    store_point,
    vector,
    vector_at,
)


@compiled
def begin(span: Span, label: int, start_us: int) -> None:
    span.label, span.id = label, NO_ID
    span.start_us = span.end_us = start_us
    span.no_samples = span.after_gap = span.before_gap = span.at_edge = span.start_checked = False
    span.impossible = span.start_sent = False
    span.count = span.valid_count = span.pupil_count = 0
    span.square_sum = span.pupil_sum = span.velocity_sum = span.velocity_peak = 0.0
    store_point(span.position_sum, (0.0, 0.0))
    store(span.direction_sum, (0.0, 0.0, 0.0))
    store_point(span.from_position, (math.nan, math.nan))


@inlined
def set_from(span: Span, sample: Slot) -> None:
    store_point(span.from_position, point_at(sample.smooth, POSITION))
    store(span.from_direction, vector_at(sample.smooth, DIRECTION))


@inlined
def set_to(span: Span, sample: Slot) -> None:
    store_point(span.to_position, point_at(sample.smooth, POSITION))
    store(span.to_direction, vector_at(sample.smooth, DIRECTION))


@inlined
def _square(on_screen: bool, v: Vector) -> float:
    """On the screen, the third value is the eye's distance, whose changes are no gaze movement."""
    return dot(v, (v[0], v[1], 0.0) if on_screen else v)


@inlined
def add(span: Span, sample: Slot, on_screen: bool) -> None:
    span.count += 1
    if not sample.valid:
        return
    span.valid_count += 1
    span.impossible |= sample.impossible
    direction = vector_at(sample.smooth, DIRECTION)
    store(span.direction_sum, plus(vector(span.direction_sum), direction))
    span.square_sum += _square(on_screen, direction)
    span.position_sum.x += sample.smooth[POSITION]
    span.position_sum.y += sample.smooth[POSITION + 1]
    if sample.pupil_mm > 0:
        span.pupil_sum += sample.pupil_mm
        span.pupil_count += 1
    if span.label == SACCADE:
        span.velocity_sum += sample.velocity
        span.velocity_peak = max(span.velocity_peak, sample.velocity)
        set_to(span, sample)


@compiled
def absorb(span: Span, later: Span) -> None:
    span.end_us = later.end_us
    span.count += later.count
    span.impossible |= later.impossible
    span.valid_count += later.valid_count
    store(span.direction_sum, plus(vector(span.direction_sum), vector(later.direction_sum)))
    span.square_sum += later.square_sum
    span.position_sum.x += later.position_sum.x
    span.position_sum.y += later.position_sum.y
    span.pupil_sum += later.pupil_sum
    span.pupil_count += later.pupil_count


@inlined
def position_of(span: Span) -> Point:
    """A fixation's mean position, or where gaze was before any other span."""
    if span.label == FIXATION:
        return span.position_sum.x / span.valid_count, span.position_sum.y / span.valid_count
    return span.from_position.x, span.from_position.y


@inlined
def dispersion_deg(span: Span, on_screen: bool) -> float:
    mean = scaled(vector(span.direction_sum), 1 / span.valid_count)
    spread = math.sqrt(max(span.square_sum / span.valid_count - _square(on_screen, mean), 0.0))
    return DEGREES * (math.atan(spread / mean[2]) if on_screen else spread)
