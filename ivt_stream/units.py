"""The ways in which users give a place on the screen, and how each becomes millimetres.

Inside the program a position is in millimetres from the top left corner, with y down.
"""

from math import radians
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from ivt_stream.errors import UserError
from ivt_stream.screen import Screen

#: `pix`, `height`, `norm` and `deg` are PsychoPy's, and count from the centre as it does.
Unit: TypeAlias = Literal["fraction", "mm", "px", "pix", "height", "norm", "deg"]

#: From `top_left`, y runs down. From `centre`, y runs up. `center` is another spelling of that.
Origin: TypeAlias = Literal["top_left", "centre", "center"]

_CENTRED_UNITS = ("pix", "height", "norm", "deg")


def is_centred(unit: str, origin: str | None) -> bool:
    return unit in _CENTRED_UNITS if origin is None else origin != "top_left"


class Frame(NamedTuple):
    """Where a user's 0, 0 lies, and how many millimetres their unit has along each axis.

    `y_scale` is negative where y runs up. The methods take numbers or arrays.
    """

    x_zero_mm: float
    y_zero_mm: float
    x_scale: float
    y_scale: float

    def to_mm(self, x: Any, y: Any) -> tuple[Any, Any]:
        return self.x_zero_mm + x * self.x_scale, self.y_zero_mm + y * self.y_scale

    def from_mm(self, x_mm: Any, y_mm: Any) -> tuple[Any, Any]:
        return (x_mm - self.x_zero_mm) / self.x_scale, (y_mm - self.y_zero_mm) / self.y_scale


def frame(
    screen: Screen, unit: str, origin: str | None = None, distance_mm: float | None = None
) -> Frame:
    """Raises `UserError` for an unknown name, or if the screen cannot convert the unit.

    Its text continues a subject such as "the area 'cross'".
    """
    if unit not in get_args(Unit):
        raise UserError(f"has the unknown unit {unit!r}; choose from {', '.join(get_args(Unit))}")
    if origin not in (None, *get_args(Origin)):
        raise UserError(f"has the unknown origin {origin!r}; choose top_left or centre")
    x_scale, y_scale = _scales(screen, unit, distance_mm)
    if not is_centred(unit, origin):
        return Frame(0.0, 0.0, x_scale, y_scale)
    width_mm, height_mm = _size_mm(screen)
    return Frame(width_mm / 2, height_mm / 2, x_scale, -y_scale)


def _scales(screen: Screen, unit: str, distance_mm: float | None) -> tuple[float, float]:
    if unit == "mm":
        return 1.0, 1.0
    if unit == "deg":
        if not distance_mm:
            raise UserError("is in degrees, and so needs the viewing distance; give distance_mm")
        # Every degree is as long as the one at the centre, as in PsychoPy's `deg`.
        return radians(distance_mm), radians(distance_mm)
    width_mm, height_mm = _size_mm(screen)
    if unit == "fraction":
        return width_mm, height_mm
    if unit == "norm":
        return width_mm / 2, height_mm / 2
    if unit == "height":
        return height_mm, height_mm
    if not (screen.width_px and screen.height_px):
        raise UserError("is in pixels; give --screen-px WxH")
    return width_mm / screen.width_px, height_mm / screen.height_px


def _size_mm(screen: Screen) -> tuple[float, float]:
    if not (screen.width_mm and screen.height_mm):
        raise UserError("needs the screen's size; give --screen-mm WxH")
    return screen.width_mm, screen.height_mm
