"""From two eyes to one gaze: validity, rebuilding a lost eye, and combining. No look-ahead."""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import (
    DIRECTION,
    ORIGIN,
    POINT,
    POSITION,
    Eye,
    Sample,
    Slot,
)
from ivt_stream.engine.kernel.state.rules import BOTH, LEFT, RIGHT, EyeRules
from ivt_stream.engine.kernel.vectors import Vector, dot, minus, plus, scaled, store_at, unit
from ivt_stream.samples import MIN_EYE_DISTANCE_MM

NEAREST_MM, FARTHEST_MM = 1e-3, 1e7
_TINY = 1e-12


@inlined
def _is_valid(rules: EyeRules, eye: Eye) -> bool:
    # One NaN, infinity or absurd value spoils the sum.
    total = abs(eye.gaze_x_mm) + abs(eye.gaze_y_mm) + eye.eye_z_mm
    if rules.has_eye_xy:
        total += abs(eye.eye_x_mm) + abs(eye.eye_y_mm)
    elif not rules.on_screen:
        total += abs(eye.dir_x) + abs(eye.dir_y) + abs(eye.dir_z)
    return total < FARTHEST_MM and eye.eye_z_mm > NEAREST_MM


@inlined
def valid_eyes(rules: EyeRules, sample: Sample) -> int:
    eyes = 0
    if rules.used & LEFT and _is_valid(rules, sample.left):
        eyes |= LEFT
    if rules.used & RIGHT and _is_valid(rules, sample.right):
        eyes |= RIGHT
    return eyes


@inlined
def copy_eye(to: Eye, eye: Eye) -> None:
    """Numba's own assignment of a record moves it byte by byte."""
    to.gaze_x_mm, to.gaze_y_mm = eye.gaze_x_mm, eye.gaze_y_mm
    to.eye_x_mm, to.eye_y_mm, to.eye_z_mm = eye.eye_x_mm, eye.eye_y_mm, eye.eye_z_mm
    to.dir_x, to.dir_y, to.dir_z = eye.dir_x, eye.dir_y, eye.dir_z
    to.pupil_mm, to.openness_mm = eye.pupil_mm, eye.openness_mm


@inlined
def _point(eye: Eye) -> Vector:
    return eye.gaze_x_mm, eye.gaze_y_mm, 0.0


@inlined
def _origin(eye: Eye) -> Vector:
    return eye.eye_x_mm, eye.eye_y_mm, eye.eye_z_mm


@inlined
def _recorded(eye: Eye) -> Vector:
    return eye.dir_x, eye.dir_y, eye.dir_z


@inlined
def _has_direction(eye: Eye) -> bool:
    return _TINY < dot(_recorded(eye), _recorded(eye)) < FARTHEST_MM


@inlined
def _direction(eye: Eye) -> Vector:
    return _recorded(eye) if _has_direction(eye) else unit(minus(_point(eye), _origin(eye)))


@inlined
def _ray(eye: Eye) -> Vector:
    """From the eye to the screen. Exports round points more than they round directions."""
    if _has_direction(eye):
        return scaled(_recorded(eye), eye.eye_z_mm / -eye.dir_z)
    return minus(_point(eye), _origin(eye))


@inlined
def is_possible(eye: Eye) -> bool:
    """Trackers call some samples valid that hold a placeholder: an eye that lies in the tracker
    itself, and looks away from the screen."""
    return eye.eye_z_mm >= MIN_EYE_DISTANCE_MM and not (eye.dir_z >= 0 and _has_direction(eye))


@inlined
def _mean(a: Vector, b: Vector) -> Vector:
    return scaled(plus(a, b), 0.5)


@inlined
def _mean_pupil(a: float, b: float) -> float:
    """An unknown pupil is NaN, or in some files 0 or -1."""
    if not a > 0:
        return b
    return (a + b) / 2 if b > 0 else a


@inlined
def _set_gaze(
    rules: EyeRules, sample: Slot, point: Vector, origin: Vector, direction: Vector
) -> None:
    """The direction may have any length."""
    raw = sample.raw
    raw[POINT], raw[POINT + 1] = point[0], point[1]
    store_at(raw, ORIGIN, origin)
    if rules.on_screen:
        store_at(raw, DIRECTION, (point[0], point[1], origin[2]))
        return
    # A median per coordinate depends on the axes. Pro Lab's are the tracker's, not the screen's.
    x, y, z = direction
    cos, sin = rules.tilt_cos, rules.tilt_sin
    store_at(raw, DIRECTION, (x, cos * y + sin * z, cos * z - sin * y))


@inlined
def _from_both_eyes(state: State, sample: Slot, left: Eye, right: Eye, possible: bool) -> None:
    rules, point = state.rules.eyes, _mean(_point(left), _point(right))
    sample.raw[POSITION], sample.raw[POSITION + 1] = point[0], point[1]
    sample.pupil_mm = _mean_pupil(left.pupil_mm, right.pupil_mm)
    direction = plus(_direction(left), _direction(right))
    _set_gaze(rules, sample, point, _mean(_origin(left), _origin(right)), direction)
    sample.valid = rules.on_screen or dot(direction, direction) > _TINY
    if rules.rebuild and possible:
        state.eyes.has_pair = True
        copy_eye(state.eyes.pair.left, left)
        copy_eye(state.eyes.pair.right, right)


@compiled
def _with_rebuilt_eye(state: State, sample: Slot, seen: Eye) -> None:
    """Without this, the average would jump toward the other eye and look like a saccade."""
    rules, pair = state.rules.eyes, state.eyes.pair
    same, other = (pair.left, pair.right) if sample.eyes == LEFT else (pair.right, pair.left)
    point = plus(_point(seen), minus(_point(other), _point(same)))
    origin = plus(_origin(seen), minus(_origin(other), _origin(same)))
    ray = plus(_ray(seen), minus(_ray(other), _ray(same)))
    direction = plus(_direction(seen), unit(ray))
    _set_gaze(rules, sample, _mean(_point(seen), point), _mean(_origin(seen), origin), direction)
    sample.valid = rules.on_screen or dot(direction, direction) > _TINY


@inlined
def _from_one_eye(state: State, sample: Slot, eye: Eye, possible: bool) -> None:
    sample.raw[POSITION], sample.raw[POSITION + 1] = eye.gaze_x_mm, eye.gaze_y_mm
    sample.pupil_mm = eye.pupil_mm
    if state.rules.eyes.rebuild and state.eyes.has_pair and possible:
        _with_rebuilt_eye(state, sample, eye)
    else:
        direction = _recorded(eye) if _has_direction(eye) else minus(_point(eye), _origin(eye))
        _set_gaze(state.rules.eyes, sample, _point(eye), _origin(eye), direction)
        sample.valid = True


@inlined
def combine_next(state: State, left: Eye, right: Eye) -> None:
    """Fill in the next sample's `raw` quantities from those of its eyes that are valid."""
    rules, number = state.rules.eyes, state.cursors.combined
    sample, before = slot(state, number), slot(state, number - 1)
    possible = True
    if sample.eyes == BOTH:
        possible = is_possible(left) and is_possible(right)
        _from_both_eyes(state, sample, left, right, possible)
    elif sample.eyes and not rules.needs_both:
        eye = left if sample.eyes == LEFT else right
        possible = is_possible(eye)
        _from_one_eye(state, sample, eye, possible)
    else:
        sample.valid = False
    sample.possible_from = before.possible_from if possible else number + 1
    sample.complete_from = before.complete_from if sample.eyes == rules.used else number + 1
    sample.valid_from = max(before.valid_from, state.cursors.first) if sample.valid else number + 1
    state.cursors.combined = number + 1
