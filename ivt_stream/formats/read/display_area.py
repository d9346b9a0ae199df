"""From the Pro SDK's user coordinates to display coordinates."""

from collections.abc import Sequence
from math import atan2, degrees, hypot
from typing import Any

from ivt_stream.screen import Screen


class DisplayArea:
    """The screen's place in user coordinates, given by three of its corners in mm."""

    def __init__(
        self, top_left: Sequence[float], top_right: Sequence[float], bottom_left: Sequence[float]
    ) -> None:
        across = [float(b - a) for a, b in zip(top_left, top_right, strict=True)]
        down = [float(b - a) for a, b in zip(top_left, bottom_left, strict=True)]
        width, height = hypot(*across), hypot(*down)
        if not (width > 0 and height > 0):
            raise ValueError("the display area has no size")
        # In user coordinates y points up and z toward the participant.
        tilt_deg = round(degrees(atan2(down[2], -down[1])), 2)
        self.screen = Screen(width_mm=width, height_mm=height, tilt_deg=-tilt_deg + 0.0)
        self._origin = tuple(map(float, top_left))
        xx, xy, xz = (part / width for part in across)
        yx, yy, yz = (part / height for part in down)
        # Down × across points out of the screen, toward the participant.
        self._axes = (
            xx,
            xy,
            xz,
            yx,
            yy,
            yz,
            yy * xz - yz * xy,
            yz * xx - yx * xz,
            yx * xy - yy * xx,
        )

    def to_display(self, x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
        """One point as floats, or many as arrays."""
        left, top, front = self._origin
        xx, xy, xz, yx, yy, yz, zx, zy, zz = self._axes
        x, y, z = x - left, y - top, z - front
        return x * xx + y * xy + z * xz, x * yx + y * yy + z * yz, x * zx + y * zy + z * zz
