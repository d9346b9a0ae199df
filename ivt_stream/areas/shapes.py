"""Areas in millimetres on one screen, and how far a point lies outside each."""

from collections.abc import Callable, Sequence
from functools import partial
from math import hypot

import numpy as np
from numpy.typing import NDArray

from ivt_stream.config.areas import Area
from ivt_stream.errors import UserError
from ivt_stream.screen import Screen

#: left, top, right, bottom
Box = tuple[float, float, float, float]

#: The areas near a point are found once for each square of this size that gaze rests in.
_CELL_MM = 8.0
_CELLS_KEPT = 20_000


class Shapes:
    """Refuses areas whose unit the screen cannot convert."""

    def __init__(self, areas: Sequence[Area], screen: Screen) -> None:
        self.areas = {area.name: area for area in areas}
        placed = [_place(area, screen) for area in areas]
        self._names = list(self.areas)
        self._outside = {name: test for name, (_, test) in zip(self._names, placed, strict=True)}
        self._boxes = np.array([box for box, _ in placed]).reshape(-1, 4).T.copy()
        self._near: dict[tuple[float, float], list[str]] = {}

    def containing(self, x_mm: float, y_mm: float) -> tuple[str, ...]:
        cell = x_mm // _CELL_MM * _CELL_MM, y_mm // _CELL_MM * _CELL_MM
        if (near := self._near.get(cell)) is None:
            if len(self._near) >= _CELLS_KEPT:
                self._near.clear()
            left, top, right, bottom = self._boxes
            across = (left <= cell[0] + _CELL_MM) & (right >= cell[0])
            down = (top <= cell[1] + _CELL_MM) & (bottom >= cell[1])
            near = self._near[cell] = [self._names[at] for at in np.flatnonzero(across & down)]
        return tuple([name for name in near if self._outside[name](x_mm, y_mm) <= 0])

    def outside_mm(self, name: str, x_mm: float, y_mm: float) -> float:
        """Zero or less for a point inside."""
        return self._outside[name](x_mm, y_mm)


def _scale(area: Area, screen: Screen) -> tuple[float, float]:
    if area.unit == "mm":
        return 1.0, 1.0
    if not (screen.width_mm and screen.height_mm):
        raise UserError(f"the area {area.name!r} needs the screen's size; give --screen-mm WxH")
    if area.unit == "fraction":
        return screen.width_mm, screen.height_mm
    if not (screen.width_px and screen.height_px):
        raise UserError(f"the area {area.name!r} is in pixels; give --screen-px WxH")
    return screen.width_mm / screen.width_px, screen.height_mm / screen.height_px


def _place(area: Area, screen: Screen) -> tuple[Box, Callable[[float, float], float]]:
    across, down = _scale(area, screen)
    if area.points:
        xs, ys = [x * across for x, _ in area.points], [y * down for _, y in area.points]
        corners = np.array([complex(x, y) for x, y in zip(xs, ys, strict=True)])
        edges = np.append(corners[1:], corners[0]) - corners
        return (min(xs), min(ys), max(xs), max(ys)), partial(_outside_polygon, corners, edges)
    x, y = (area.x or 0) * across, (area.y or 0) * down
    if area.radius:
        r = area.radius * across
        return (x - r, y - r, x + r, y + r), lambda gx, gy: hypot(gx - x, gy - y) - r
    right, bottom = x + (area.width or 0) * across, y + (area.height or 0) * down
    return (x, y, right, bottom), lambda gx, gy: max(x - gx, gx - right, y - gy, gy - bottom)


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
