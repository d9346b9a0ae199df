"""Angles and the small vectors that they are measured between."""

import math
from typing import TypeAlias

import numpy as np

from ivt_stream.engine.kernel.compiler import inlined
from ivt_stream.engine.kernel.state.layout import XY, XYZ

Vector: TypeAlias = tuple[float, float, float]
Point: TypeAlias = tuple[float, float]

DEGREES = 180 / math.pi


@inlined
def vector_at(values: list[float], at: int) -> Vector:
    return values[at], values[at + 1], values[at + 2]


@inlined
def point_at(values: list[float], at: int) -> Point:
    return values[at], values[at + 1]


@inlined
def store_at(values: list[float], at: int, v: Vector) -> None:
    values[at], values[at + 1], values[at + 2] = v


@inlined
def vector(field: XYZ) -> Vector:
    return field.x, field.y, field.z


@inlined
def store(field: XYZ, v: Vector) -> None:
    field.x, field.y, field.z = v


@inlined
def store_point(field: XY, point: Point) -> None:
    field.x, field.y = point


@inlined
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scaled(v: Vector, factor: float) -> Vector:
    return v[0] * factor, v[1] * factor, v[2] * factor


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def length(v: Vector) -> float:
    # NumPy's number divides by zero without raising, also where the code is not compiled.
    root: float = np.sqrt(dot(v, v))
    return root


@inlined
def unit(v: Vector) -> Vector:
    return scaled(v, 1 / length(v))


@inlined
def chord_angle(a: Vector, b: Vector) -> float:
    """Degrees between two unit vectors. Exact also for tiny angles."""
    step = minus(a, b)
    square = dot(step, step)
    if square < 1e-3:
        # Within a fixation, the arcsine's series is exact to 13 digits and several times quicker.
        return DEGREES * math.sqrt(square) * (1 + square * (1 / 24 + square * (3 / 640)))
    return 2 * DEGREES * math.asin(min(math.sqrt(square) / 2, 1.0))


@inlined
def screen_angle(dx_mm: float, dy_mm: float, distance_mm: float) -> float:
    """Degrees for a step on the screen, as if it lay straight ahead."""
    tangent = math.sqrt(dx_mm * dx_mm + dy_mm * dy_mm) / distance_mm
    square = tangent * tangent
    if square < 1e-3:
        # The same holds for the series of the arctangent.
        return DEGREES * tangent * (1 - square * (1 / 3 - square * (1 / 5 - square * (1 / 7))))
    return DEGREES * math.atan(tangent)


@inlined
def gaze_angle(on_screen: bool, a: Vector, b: Vector) -> float:
    """Degrees between two values of `DIRECTION`, or between means of them."""
    if on_screen:
        return screen_angle(a[0] - b[0], a[1] - b[1], (a[2] + b[2]) / 2)
    return chord_angle(unit(a), unit(b))
