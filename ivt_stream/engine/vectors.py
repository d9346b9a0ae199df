"""Angles and the small vectors that they are measured between."""

import math
from typing import Any, TypeAlias

from ivt_stream.engine.compiler import compiled

Vector: TypeAlias = tuple[float, float, float]

DEGREES = 180 / math.pi


@compiled
def vector(values: Any, at: int) -> Vector:
    return values[at], values[at + 1], values[at + 2]


@compiled
def store(values: Any, at: int, v: Vector) -> None:
    values[at] = v[0]
    values[at + 1] = v[1]
    values[at + 2] = v[2]


@compiled
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@compiled
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def scaled(v: Vector, factor: float) -> Vector:
    return v[0] * factor, v[1] * factor, v[2] * factor


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def length(v: Vector) -> float:
    return math.sqrt(dot(v, v))


@compiled
def unit(v: Vector) -> Vector:
    return scaled(v, 1 / length(v))


@compiled
def chord_angle(a: Vector, b: Vector) -> float:
    """Degrees between two unit vectors. Exact also for tiny angles."""
    step = minus(a, b)
    square = dot(step, step)
    if square < 1e-3:
        # Within a fixation, the arcsine's series is exact to 13 digits and several times quicker.
        return DEGREES * math.sqrt(square) * (1 + square * (1 / 24 + square * (3 / 640)))
    return 2 * DEGREES * math.asin(min(math.sqrt(square) / 2, 1.0))


@compiled
def screen_angle(dx_mm: float, dy_mm: float, distance_mm: float) -> float:
    """Degrees for a step on the screen, as if it lay straight ahead."""
    return DEGREES * math.atan(math.sqrt(dx_mm * dx_mm + dy_mm * dy_mm) / distance_mm)


@compiled
def gaze_angle(flat: bool, a: Vector, b: Vector) -> float:
    """Degrees between two values of `DIRECTION`, or between means of them."""
    if flat:
        return screen_angle(a[0] - b[0], a[1] - b[1], (a[2] + b[2]) / 2)
    return chord_angle(unit(a), unit(b))
