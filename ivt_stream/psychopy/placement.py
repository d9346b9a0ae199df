"""Where a PsychoPy window lies on the display, and what its units are there.

Gaze comes in display fractions, from the top left with y down. PsychoPy counts from the centre of
the window, with y up.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ivt_stream.errors import UserError


class Scale(NamedTuple):
    """The window's centre in display fractions, and the fractions that one unit spans."""

    centre_x: float
    centre_y: float
    unit_width: float
    unit_height: float

    def to_window(self, x: float, y: float) -> tuple[float, float]:
        return (x - self.centre_x) / self.unit_width, (self.centre_y - y) / self.unit_height

    def to_fractions(self, x: float, y: float) -> tuple[float, float]:
        return self.centre_x + x * self.unit_width, self.centre_y - y * self.unit_height


class Placement:
    """Sizes are in pixels. `corner_px` is the window's top left corner on the display."""

    def __init__(
        self,
        display_px: Sequence[float],
        window_px: Sequence[float],
        corner_px: Sequence[float],
        monitor: Any,
        retina: bool = False,
    ) -> None:
        self._display_width, self._display_height = map(float, display_px)
        # On a Retina display, a window's size counts twice as many pixels as its stimuli do.
        self._width, self._height = (float(side) / (2 if retina else 1) for side in window_px)
        # A window that fills the display ignores the position that it was given.
        fills = (self._width, self._height) == (self._display_width, self._display_height)
        self._left, self._top = (0.0, 0.0) if fills else map(float, corner_px)
        self._monitor = monitor

    def scale(self, units: str) -> Scale:
        x_px, y_px = self._pixels_per_unit(units)
        return Scale(
            (self._left + self._width / 2) / self._display_width,
            (self._top + self._height / 2) / self._display_height,
            x_px / self._display_width,
            y_px / self._display_height,
        )

    def _pixels_per_unit(self, units: str) -> tuple[float, float]:
        if units in ("pix", "pixels"):
            return 1.0, 1.0
        if units == "norm":
            return self._width / 2, self._height / 2
        if units == "height":
            return self._height, self._height
        if units not in ("cm", "deg"):
            raise UserError(f"gaze cannot be given in {units!r}; use pix, height, norm, cm or deg")
        from psychopy.tools.monitorunittools import cm2pix, deg2pix

        try:
            pixels = float((cm2pix if units == "cm" else deg2pix)(1.0, self._monitor))
        except ValueError as error:
            raise UserError(f"{units!r} needs the monitor's size and distance: {error}") from None
        return pixels, pixels
