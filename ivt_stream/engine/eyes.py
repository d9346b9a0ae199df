"""From two eyes to one gaze: validity, gap fill and combining.

Look-ahead: gap fill waits up to its limit for an eye to come back. Combining needs none.
"""

import math

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.state import DIRECTION, LEFT, ORIGIN, POINT, POSITION, RIGHT, Record, slot
from ivt_stream.engine.vectors import Vector, dot, minus, plus, scaled, store, unit

NEAREST_MM, FARTHEST_MM = 1e-3, 1e7
_TINY = 1e-12


@compiled
def is_valid(rules: Record, eye: Record) -> Record:
    # One NaN, infinity or absurd value spoils the sum.
    total = abs(eye.gaze_x_mm) + abs(eye.gaze_y_mm) + eye.eye_z_mm
    if rules.has_eye_xy:
        total += abs(eye.eye_x_mm) + abs(eye.eye_y_mm)
    elif not rules.flat:
        total += abs(eye.dir_x) + abs(eye.dir_y) + abs(eye.dir_z)
    return (total < FARTHEST_MM) & (eye.eye_z_mm > NEAREST_MM)


@compiled
def _blend(out: Record, a: Record, weight_a: float, b: Record, weight_b: float) -> None:
    out.gaze_x_mm = weight_a * a.gaze_x_mm + weight_b * b.gaze_x_mm
    out.gaze_y_mm = weight_a * a.gaze_y_mm + weight_b * b.gaze_y_mm
    out.eye_x_mm = weight_a * a.eye_x_mm + weight_b * b.eye_x_mm
    out.eye_y_mm = weight_a * a.eye_y_mm + weight_b * b.eye_y_mm
    out.eye_z_mm = weight_a * a.eye_z_mm + weight_b * b.eye_z_mm
    out.dir_x = weight_a * a.dir_x + weight_b * b.dir_x
    out.dir_y = weight_a * a.dir_y + weight_b * b.dir_y
    out.dir_z = weight_a * a.dir_z + weight_b * b.dir_z
    out.pupil_mm = weight_a * a.pupil_mm + weight_b * b.pupil_mm


@compiled
def _side(sample: Record, side: int) -> Record:
    return sample.right if side else sample.left


@seldom
def fill_gaps(s: Record) -> None:
    """Look at the newest sample: it may close an eye's gap, or make it too long to fill."""
    newest = s.admitted - 1
    after = slot(s, newest)
    s.filled = s.admitted
    for side in range(2):
        bit = LEFT << side
        seen = s.last_seen[side]
        apart_us = after.clock_us - s.last_seen_us[side]
        fillable = (
            seen >= s.first and apart_us < s.rules.fill_us and newest - seen < s.rules.fill_samples
        )
        if after.eyes & bit:
            s.last_seen[side], s.last_seen_us[side] = newest, after.clock_us
            for number in range(seen + 1 if fillable else newest, newest):
                lost = slot(s, number)
                part = (after.clock_us - lost.clock_us) / apart_us
                before = _side(slot(s, seen), side)
                _blend(_side(lost, side), before, part, _side(after, side), 1 - part)
                lost.eyes |= bit
        elif fillable:
            s.filled = min(s.filled, seen + 1)


@compiled
def _origin(eye: Record) -> Vector:
    return eye.eye_x_mm, eye.eye_y_mm, eye.eye_z_mm


@compiled
def _direction(eye: Record) -> Vector:
    recorded = (eye.dir_x, eye.dir_y, eye.dir_z)
    if _TINY < dot(recorded, recorded) < FARTHEST_MM:
        return recorded
    return unit(minus((eye.gaze_x_mm, eye.gaze_y_mm, 0.0), _origin(eye)))


@compiled
def combine(s: Record, number: int) -> None:
    """Fill in a sample's `raw` quantities from its valid eyes. The direction has any length."""
    rules, sample = s.rules, slot(s, number)
    complete = sample.eyes == rules.eyes
    sample.complete_from = slot(s, number - 1).complete_from if complete else number + 1
    sample.valid = complete or (sample.eyes != 0 and not rules.needs_both)
    if not sample.valid:
        return

    # With one eye, `a` and `b` are the same, and so is their average.
    a = sample.left if sample.eyes & LEFT else sample.right
    b = sample.right if sample.eyes & RIGHT else sample.left
    raw = sample.raw
    raw[POSITION] = (a.gaze_x_mm + b.gaze_x_mm) / 2
    raw[POSITION + 1] = (a.gaze_y_mm + b.gaze_y_mm) / 2
    sample.pupil_mm = _mean_pupil(a.pupil_mm, b.pupil_mm)

    if rules.rebuild and complete:
        _blend(s.eye_offset, b, 1.0, a, -1.0)
    elif rules.rebuild:
        # Without this, the average would jump toward the other eye and look like a saccade.
        b = sample.right if sample.eyes & LEFT else sample.left
        _blend(b, a, 1.0, s.eye_offset, 1.0 if sample.eyes & LEFT else -1.0)
        if rules.has_eye_xy:
            b.dir_x = math.nan

    raw[POINT] = (a.gaze_x_mm + b.gaze_x_mm) / 2
    raw[POINT + 1] = (a.gaze_y_mm + b.gaze_y_mm) / 2
    store(raw, ORIGIN, scaled(plus(_origin(a), _origin(b)), 0.5))
    if rules.flat:
        store(raw, DIRECTION, (raw[POINT], raw[POINT + 1], raw[ORIGIN + 2]))
        return
    # A median per coordinate depends on the axes. Pro Lab's are the tracker's, not the screen's.
    x, y, z = both = plus(_direction(a), _direction(b))
    cos, sin = rules.tilt_cos, rules.tilt_sin
    store(raw, DIRECTION, (x, cos * y + sin * z, cos * z - sin * y))
    sample.valid = dot(both, both) > _TINY


@compiled
def _mean_pupil(a: float, b: float) -> float:
    """An unknown pupil is NaN, or in some files 0 or -1."""
    if not a > 0:
        return b
    return (a + b) / 2 if b > 0 else a
