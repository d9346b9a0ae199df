"""Whether the distance, the screen and the meaning of the validity flags can be right."""

import numpy as np

from ivt_stream.config.geometry import MAX_DISTANCE_MM, MIN_DISTANCE_MM, MIN_SCREEN_MM
from ivt_stream.errors import UserError
from ivt_stream.formats.read.points import Floats, Mask, Points
from ivt_stream.screen import Screen

#: A screen that is this many times as wide as it is far away fills over 100 degrees.
_MAX_WIDTH_IN_DISTANCES = 2.5


def distance_fault(distance_mm: float, screen: Screen) -> str | None:
    if not MIN_DISTANCE_MM <= distance_mm <= MAX_DISTANCE_MM:
        return f"the eye's distance, about {distance_mm:.4g}, cannot be in mm"
    if (screen.width_mm or 0) > _MAX_WIDTH_IN_DISTANCES * distance_mm:
        return (
            f"no tracker covers a screen that is {screen.width_mm:.0f} mm wide "
            f"from {distance_mm:.0f} mm away"
        )
    return None


def check_screen(screen: Screen, is_stated: bool) -> None:
    """`is_stated` is for a size from above the header, which may be a program's default."""
    if not (screen.width_mm and screen.height_mm):
        return
    size = f"{screen.width_mm:.0f}x{screen.height_mm:.0f} mm"
    if is_stated and max(screen.width_mm, screen.height_mm) < MIN_SCREEN_MM:
        raise UserError(f"it states a screen of {size}, which is too small; give --screen-mm WxH")
    if not (screen.width_px and screen.height_px):
        return
    shapes = screen.width_mm / screen.height_mm, screen.width_px / screen.height_px
    is_turned = min(shapes) < 0.9 and max(shapes) > 1.1
    if is_turned or (is_stated and max(shapes) > 1.15 * min(shapes)):
        raise UserError(
            f"a screen of {size} does not have the shape of {screen.width_px}x{screen.height_px} "
            "pixels; give the measured size as --screen-mm WxH, with the width first"
        )


class Validity:
    """Counts the rows that are flagged valid and the opposite way, and which of them have gaze."""

    def __init__(self, points: Points) -> None:
        self._points, self._digit = points, points.valid_digits[0]
        self._flagged, self._with_gaze = np.zeros(2), np.zeros(2)

    def add(self, flags: Floats, has_gaze: Mask) -> None:
        valid = self._points.says_valid(flags)
        masks = np.array([valid, ~valid & (flags == 1 - self._digit)])
        self._flagged += masks.sum(axis=1)
        self._with_gaze += (masks & has_gaze).sum(axis=1)

    def check(self) -> None:
        among_valid, among_others = self._with_gaze / np.maximum(self._flagged, 1)
        if among_valid < 0.1 and among_others > 0.9:
            raise UserError(
                f"validity {self._digit} should mean valid, but the rows with gaze have "
                f"{1 - self._digit}; say which means valid with --valid-flag 0 or 1"
            )
