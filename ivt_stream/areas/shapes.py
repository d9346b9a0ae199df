"""Areas in millimetres on one screen, and how far a point lies outside each."""

from collections.abc import Callable, Iterable
from functools import partial
from math import hypot
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivt_stream import units
from ivt_stream.config.areas import Area
from ivt_stream.errors import UserError
from ivt_stream.screen import Screen

#: Among more than a few areas, those near a point are found once for each square of this size.
_FEW = 12
_CELL_MM = 8.0
_CELLS_KEPT = 20_000


class Shape(NamedTuple):
    """An area in its place on the screen. `box` is its left, top, right and bottom."""

    area: Area
    box: tuple[float, float, float, float]
    #: Zero or less for a point inside.
    outside_mm: Callable[[float, float], float]
    corners: NDArray[np.complex128] | None = None

    @property
    def centre(self) -> tuple[float, float]:
        left, top, right, bottom = self.box
        return (left + right) / 2, (top + bottom) / 2

    def holds(self, x_mm: float, y_mm: float) -> bool:
        left, top, right, bottom = self.box
        return left <= x_mm <= right and top <= y_mm <= bottom and self.outside_mm(x_mm, y_mm) <= 0

    def middle(self) -> tuple[float, float]:
        """A point well inside, which for a polygon need not be the centre of its box."""
        x_mm, y_mm = self.centre
        if self.corners is None:
            return x_mm, y_mm
        # The middle of the widest stretch that the polygon covers at the centre's height.
        starts, ends = self.corners, np.roll(self.corners, -1)
        crossing = (starts.imag <= y_mm) != (ends.imag <= y_mm)
        starts, edges = starts[crossing], (ends - starts)[crossing]
        xs = np.sort(starts.real + edges.real * (y_mm - starts.imag) / edges.imag).reshape(-1, 2)
        return (float(xs[np.diff(xs).argmax()].mean()) if len(xs) else x_mm), y_mm

    def outline(self) -> dict[str, Any]:
        """The area as the config file would write it in millimetres from the top left."""
        left, top, right, bottom = self.box
        outline: dict[str, Any] = {"name": self.area.name, "shape": self.area.shape}
        if self.corners is not None:
            points = np.column_stack([self.corners.real, self.corners.imag])
            return outline | {"points": points.round(3).tolist()}
        if self.area.shape == "circle":
            sizes = {"x": self.centre[0], "y": self.centre[1], "radius": (right - left) / 2}
        else:
            sizes = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        return outline | {key: round(value, 3) for key, value in sizes.items()}


class Shapes:
    """Several shapes, which can be asked quickly about a point."""

    def __init__(self, shapes: Iterable[Shape] = ()) -> None:
        self.by_name = {shape.area.name: shape for shape in shapes}
        self._names = list(self.by_name)
        boxes = [shape.box for shape in self.by_name.values()]
        self._boxes = np.array(boxes).T.copy() if len(boxes) > _FEW else None
        self._near: dict[tuple[float, float], list[str]] = {}

    def __len__(self) -> int:
        return len(self._names)

    def move(self, shape: Shape) -> None:
        """Put it in the place of the one with its name."""
        self.by_name[shape.area.name] = shape
        if self._boxes is not None:
            self._boxes[:, self._names.index(shape.area.name)] = shape.box
            self._near.clear()

    def containing(self, x_mm: float, y_mm: float) -> tuple[str, ...]:
        names = self._names_near(x_mm, y_mm)
        return tuple([name for name in names if self.by_name[name].holds(x_mm, y_mm)])

    def outside_mm(self, name: str, x_mm: float, y_mm: float) -> float:
        """Zero or less for a point inside."""
        return self.by_name[name].outside_mm(x_mm, y_mm)

    def _names_near(self, x_mm: float, y_mm: float) -> list[str]:
        if self._boxes is None:
            return self._names
        cell = x_mm // _CELL_MM * _CELL_MM, y_mm // _CELL_MM * _CELL_MM
        if (near := self._near.get(cell)) is None:
            if len(self._near) >= _CELLS_KEPT:
                self._near.clear()
            left, top, right, bottom = self._boxes
            across = (left <= cell[0] + _CELL_MM) & (right >= cell[0])
            down = (top <= cell[1] + _CELL_MM) & (bottom >= cell[1])
            near = self._near[cell] = [self._names[at] for at in np.flatnonzero(across & down)]
        return near


def place(areas: Iterable[Area], screen: Screen, distance_mm: float | None = None) -> Shapes:
    """Refuses areas whose unit the screen cannot convert. `distance_mm` serves those in degrees
    that have none of their own."""
    return Shapes([_place(_with_distance(area, distance_mm), screen) for area in areas])


def _with_distance(area: Area, distance_mm: float | None) -> Area:
    """The area keeps the distance, so that it has the same size wherever it is read again."""
    if area.unit == "deg" and area.distance_mm is None:
        return area.model_copy(update={"distance_mm": distance_mm})
    return area


def _place(area: Area, screen: Screen) -> Shape:
    try:
        frame = units.frame(screen, area.unit, area.origin, area.distance_mm)
    except UserError as error:
        raise UserError(f"the area {area.name!r} {error}") from None
    if area.points:
        xs, ys = frame.to_mm(*np.array(area.points).T)
        corners = xs + 1j * ys
        edges = np.append(corners[1:], corners[0]) - corners
        box = float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max())
        return Shape(area, box, partial(_outside_polygon, corners, edges), corners)
    x, y = frame.to_mm(area.x, area.y)
    if area.radius:
        r = area.radius * frame.x_scale
        return Shape(area, (x - r, y - r, x + r, y + r), lambda gx, gy: hypot(gx - x, gy - y) - r)
    width, height = (area.width or 0) * frame.x_scale, (area.height or 0) * abs(frame.y_scale)
    if units.is_centred(area.unit, area.origin):
        x, y = x - width / 2, y - height / 2
    right, bottom = x + width, y + height
    return Shape(
        area, (x, y, right, bottom), lambda gx, gy: max(x - gx, gx - right, y - gy, gy - bottom)
    )


def _outside_polygon(
    corners: NDArray[np.complex128], edges: NDArray[np.complex128], x_mm: float, y_mm: float
) -> float:
    """Points are complex numbers. From inside, a ray crosses an odd number of edges."""
    to_point = complex(x_mm, y_mm) - corners
    product = to_point * edges.conj()
    straddles = (to_point.imag < 0) != (to_point.imag < edges.imag)
    if np.count_nonzero(straddles & (product.imag * edges.imag > 0)) % 2:
        return 0.0
    along = np.clip(product.real / (abs(edges) ** 2 + 1e-12), 0, 1)
    return float(abs(to_point - along * edges).min())
