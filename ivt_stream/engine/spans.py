"""What a run of samples adds up to, and the final event that is made of it."""

import math

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.labels import FIXATION, GAP, SACCADE
from ivt_stream.engine.state import DIRECTION, NO_ID, POSITION, Kind, Record, put
from ivt_stream.engine.vectors import DEGREES, Vector, dot, gaze_angle, plus, scaled, store, vector

BLINK_MIN_US = 40_000
BLINK_MAX_US = 700_000


@seldom
def begin(span: Record, label: int, start_us: int) -> None:
    span.label, span.id = label, NO_ID
    span.start_us = span.end_us = start_us
    span.no_samples = span.after_gap = span.before_gap = span.at_edge = span.expected = False
    span.count = span.valid_count = span.pupil_count = 0
    span.square_sum = span.pupil_sum = span.velocity_sum = span.velocity_peak = 0.0
    span.position_sum[0] = span.position_sum[1] = 0.0
    store(span.direction_sum, 0, (0.0, 0.0, 0.0))
    span.from_position[0] = span.from_position[1] = math.nan


@compiled
def set_from(span: Record, sample: Record) -> None:
    span.from_position[0] = sample.smooth[POSITION]
    span.from_position[1] = sample.smooth[POSITION + 1]
    store(span.from_direction, 0, vector(sample.smooth, DIRECTION))


@compiled
def set_to(span: Record, sample: Record) -> None:
    span.to_position[0] = sample.smooth[POSITION]
    span.to_position[1] = sample.smooth[POSITION + 1]
    store(span.to_direction, 0, vector(sample.smooth, DIRECTION))


@compiled
def _square(flat: bool, v: Vector) -> float:
    """A flat direction's third value is the eye's distance, whose changes are no gaze movement."""
    return dot(v, (v[0], v[1], 0.0) if flat else v)


@compiled
def add(span: Record, sample: Record, flat: bool) -> None:
    span.count += 1
    if not sample.valid:
        return
    span.valid_count += 1
    direction = vector(sample.smooth, DIRECTION)
    store(span.direction_sum, 0, plus(vector(span.direction_sum, 0), direction))
    span.square_sum += _square(flat, direction)
    span.position_sum[0] += sample.smooth[POSITION]
    span.position_sum[1] += sample.smooth[POSITION + 1]
    if sample.pupil_mm > 0:
        span.pupil_sum += sample.pupil_mm
        span.pupil_count += 1
    if span.label == SACCADE:
        span.velocity_sum += sample.velocity
        span.velocity_peak = max(span.velocity_peak, sample.velocity)
        set_to(span, sample)


@seldom
def absorb(span: Record, later: Record) -> None:
    span.end_us = later.end_us
    span.count += later.count
    span.valid_count += later.valid_count
    both = plus(vector(span.direction_sum, 0), vector(later.direction_sum, 0))
    store(span.direction_sum, 0, both)
    span.square_sum += later.square_sum
    span.position_sum[0] += later.position_sum[0]
    span.position_sum[1] += later.position_sum[1]
    span.pupil_sum += later.pupil_sum
    span.pupil_count += later.pupil_count


@compiled
def _dispersion_deg(span: Record, flat: bool) -> float:
    mean = scaled(vector(span.direction_sum, 0), 1 / span.valid_count)
    spread = math.sqrt(max(span.square_sum / span.valid_count - _square(flat, mean), 0.0))
    return DEGREES * (math.atan(spread / mean[2]) if flat else spread)


@seldom
def put_end(s: Record, span: Record) -> None:
    out = put(s, Kind.END, span.label, span.id, span.start_us)
    out.end_us, out.sample_count = span.end_us, span.count
    s.ended_us = span.end_us
    if span.label == FIXATION:
        out.x_mm = span.position_sum[0] / span.valid_count
        out.y_mm = span.position_sum[1] / span.valid_count
        out.size_deg = _dispersion_deg(span, s.rules.flat)
        out.pupil_mm = span.pupil_sum / span.pupil_count
    elif span.label == SACCADE:
        out.x_mm, out.y_mm = span.from_position[0], span.from_position[1]
        out.to_x_mm, out.to_y_mm = span.to_position[0], span.to_position[1]
        ends = vector(span.from_direction, 0), vector(span.to_direction, 0)
        out.size_deg = gaze_angle(s.rules.flat, ends[0], ends[1])
        out.peak_velocity, out.mean_velocity = span.velocity_peak, span.velocity_sum / span.count
        out.touches_gap = span.after_gap or span.before_gap
    elif span.label == GAP:
        out.no_samples = span.no_samples
        between_gaze = not (span.no_samples or span.at_edge or span.after_gap or span.before_gap)
        out.likely_blink = (
            between_gaze and BLINK_MIN_US <= span.end_us - span.start_us <= BLINK_MAX_US
        )
