"""Angular velocity across a window, by four methods, and the heuristics that second-guess it."""

import math

from ivt_stream.engine.kernel.adaptive import adapted_threshold
from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.smoothing import smoothing_reach
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import DIRECTION, ORIGIN, POINT, Slot
from ivt_stream.engine.kernel.state.rules import Method, Rules
from ivt_stream.engine.kernel.vectors import (
    DEGREES,
    Vector,
    chord_angle,
    dot,
    length,
    minus,
    screen_angle,
    unit,
    vector_at,
)
from ivt_stream.engine.kernel.window import find_window


@inlined
def _ray(to: Slot, seen_from: Slot) -> Vector:
    point = (to.smooth[POINT], to.smooth[POINT + 1], 0.0)
    return unit(minus(point, vector_at(seen_from.smooth, ORIGIN)))


@inlined
def _angle(state: State, method: int, first: int, last: int) -> float:
    a, b = slot(state, first).smooth, slot(state, last).smooth
    if method == Method.tobii_gaze_dir:
        return chord_angle(vector_at(a, DIRECTION), vector_at(b, DIRECTION))
    if method == Method.ray3d_gaze_dir:
        cosine = dot(vector_at(a, DIRECTION), vector_at(b, DIRECTION))
        return DEGREES * math.acos(max(-1.0, min(cosine, 1.0)))
    middle = slot(state, (first + last + 1) // 2)
    if method == Method.ray3d:
        return chord_angle(_ray(slot(state, first), middle), _ray(slot(state, last), middle))
    return screen_angle(b[POINT] - a[POINT], b[POINT + 1] - a[POINT + 1], middle.smooth[ORIGIN + 2])


@inlined
def _is_clearer(rules: Rules, velocity: float, other: float) -> bool:
    """The near-threshold hybrid."""
    limits, margin = rules.velocity, abs(velocity - rules.labels.threshold)
    return (
        margin <= limits.hybrid_band
        and abs(other - velocity) <= limits.hybrid_delta
        and abs(other - rules.labels.threshold) >= margin + limits.hybrid_margin
    )


@inlined
def _overrules(rules: Rules, sample: Slot, other: float) -> bool:
    """The confident switch."""
    threshold = rules.labels.threshold
    if (other >= threshold) == (sample.velocity >= threshold):
        return False
    margin = abs(other - threshold)
    is_clear = margin >= rules.velocity.switch_margin and margin > abs(sample.velocity - threshold)
    return sample.lacks_eye or is_clear


@compiled
def _second_guess(state: State, sample: Slot, first: int, last: int, per_second: float) -> None:
    rules, a, b = state.rules.velocity, slot(state, first), slot(state, last)
    own_eye = chord_angle(_ray(a, a), _ray(b, b)) * per_second
    moved_mm = length(minus(vector_at(b.smooth, ORIGIN), vector_at(a.smooth, ORIGIN)))
    jumped = rules.jump and moved_mm >= rules.jump_mm and sample.velocity >= rules.jump_velocity
    if jumped or (rules.hybrid and _is_clearer(state.rules, sample.velocity, own_eye)):
        sample.velocity = own_eye
    if rules.switch:
        second = Method.ray3d_gaze_dir if rules.method == Method.ray3d else Method.ray3d
        other = _angle(state, second.value, first, last) * per_second
        if _overrules(state.rules, sample, other):
            sample.velocity = other


@inlined
def _measure_one(state: State, sample: Slot, first: int, last: int) -> None:
    per_second = 1e6 / (slot(state, last).clock_us - slot(state, first).clock_us)
    sample.lacks_eye = slot(state, last).complete_from > first
    sample.velocity = _angle(state, state.rules.velocity.method, first, last) * per_second
    if state.rules.velocity.second_guessed:
        _second_guess(state, sample, first, last, per_second)


@inlined
def _rests_on_impossible(state: State, first: int, last: int) -> bool:
    """Smoothing carries an impossible direction into the samples around it."""
    reach, cursors = smoothing_reach(state), state.cursors
    newest = slot(state, min(last + reach, cursors.combined - 1))
    return newest.possible_from > max(first - reach, cursors.first)


@compiled
def measure(state: State, draining: bool) -> None:
    """Set the `velocity` and the `threshold` of as many samples as possible."""
    rules, rate, cursors = state.rules, state.rate, state.cursors
    for number in range(cursors.measured, cursors.smoothed):
        sample, seen = slot(state, number), number
        sample.velocity, sample.threshold = math.nan, rules.labels.threshold
        if sample.valid:
            first, last, seen = find_window(state, rules.window, rate.window_samples, number)
            wide = first, last, seen
            if rules.labels.adaptive:
                wide = find_window(state, rules.labels.wide_window, rate.wide_samples, number)
            seen = max(seen, wide[2])
            if seen >= cursors.smoothed and not draining:
                break
            sample.impossible = _rests_on_impossible(state, first, last)
            if first < last and wide[0] < wide[1]:
                _measure_one(state, sample, first, last)
                if rules.labels.adaptive:
                    sample.threshold = adapted_threshold(state, sample, wide[0], wide[1])
        sample.needs = seen + smoothing_reach(state)
        cursors.measured = number + 1
