"""The screen, and the three units that positions come in."""

from typing import TypeAlias

from msgspec import Struct

#: x, y, x_mm, y_mm, x_px, y_px
Position: TypeAlias = tuple[
    float | None, float | None, float | None, float | None, float | None, float | None
]


class Screen(Struct, frozen=True):
    """The display area. What is not known is None.

    `tilt_deg` is how far its top leans toward the participant in the tracker's user coordinates.
    """

    width_mm: float | None = None
    height_mm: float | None = None
    width_px: int | None = None
    height_px: int | None = None
    tilt_deg: float | None = None

    def position(self, x_mm: float, y_mm: float) -> Position:
        """A point in all three units, as far as they are known, rounded as it is published."""
        if x_mm != x_mm or y_mm != y_mm:
            return None, None, None, None, None, None
        x = y = x_px = y_px = None
        if self.width_mm and self.height_mm:
            x, y = x_mm / self.width_mm, y_mm / self.height_mm
            if self.width_px and self.height_px:
                x_px, y_px = round(x * self.width_px, 2), round(y * self.height_px, 2)
            x, y = round(x, 6), round(y, 6)
        return x, y, round(x_mm, 3), round(y_mm, 3), x_px, y_px
