"""Angular velocity across a window, by four methods, and the heuristics that second-guess it."""

import math

from ivt_stream.engine.compiler import compiled
from ivt_stream.engine.state import DIRECTION, ORIGIN, POINT, Method, Record, slot
from ivt_stream.engine.vectors import (
    DEGREES,
    Vector,
    chord_angle,
    dot,
    length,
    minus,
    screen_angle,
    unit,
    vector,
)


@compiled
def _ray(to: Record, seen_from: Record) -> Vector:
    point = (to.smooth[POINT], to.smooth[POINT + 1], 0.0)
    return unit(minus(point, vector(seen_from.smooth, ORIGIN)))


@compiled
def _angle(method: int, first: Record, middle: Record, last: Record) -> float:
    a, b = first.smooth, last.smooth
    if method == Method.tobii_gaze_dir:
        return chord_angle(vector(a, DIRECTION), vector(b, DIRECTION))
    if method == Method.ray3d_gaze_dir:
        cosine = dot(vector(a, DIRECTION), vector(b, DIRECTION))
        return DEGREES * math.acos(max(-1.0, min(cosine, 1.0)))
    if method == Method.ray3d:
        return chord_angle(_ray(first, middle), _ray(last, middle))
    return screen_angle(b[POINT] - a[POINT], b[POINT + 1] - a[POINT + 1], middle.smooth[ORIGIN + 2])


@compiled
def measure(s: Record, sample: Record, first_number: int, last_number: int) -> None:
    """Set the sample's `velocity` in degrees a second, and `flagged` if the window lacks an eye."""
    rules = s.rules
    first, last = slot(s, first_number), slot(s, last_number)
    middle = slot(s, (first_number + last_number + 1) // 2)
    per_second = 1e6 / (last.clock_us - first.clock_us)
    sample.flagged = last.complete_from > first_number
    sample.velocity = _angle(rules.method, first, middle, last) * per_second

    if rules.hybrid or rules.jump:
        other = chord_angle(_ray(first, first), _ray(last, last)) * per_second
        moved_mm = length(minus(vector(last.smooth, ORIGIN), vector(first.smooth, ORIGIN)))
        if _is_clearer(rules, sample.velocity, other) or (
            rules.jump and moved_mm >= rules.jump_mm and sample.velocity >= rules.jump_velocity
        ):
            sample.velocity = other
    if rules.switch:
        second = Method.ray3d_gaze_dir if rules.method == Method.ray3d else Method.ray3d
        other = _angle(second.value, first, middle, last) * per_second
        if _overrules(rules, sample, other):
            sample.velocity = other


@compiled
def _is_clearer(rules: Record, velocity: float, other: float) -> Record:
    """The near-threshold hybrid."""
    margin = abs(velocity - rules.threshold)
    return (
        rules.hybrid
        and margin <= rules.hybrid_band
        and abs(other - velocity) <= rules.hybrid_delta
        and abs(other - rules.threshold) >= margin + rules.hybrid_margin
    )


@compiled
def _overrules(rules: Record, sample: Record, other: float) -> Record:
    """The confident switch."""
    if (other >= rules.threshold) == (sample.velocity >= rules.threshold):
        return False
    margin = abs(other - rules.threshold)
    return sample.flagged or (
        margin >= rules.switch_margin and margin > abs(sample.velocity - rules.threshold)
    )
