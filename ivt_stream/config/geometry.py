"""The screen and the viewing distance, for sources that do not tell them."""

import re
from typing import Any

from msgspec.structs import replace
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from ivt_stream.config.section import Section
from ivt_stream.screen import Screen

#: No tracker works nearer or further, and a distance in centimetres lies below the limits.
MIN_DISTANCE_MM, MAX_DISTANCE_MM = 200, 10_000

#: The longer side of a phone's screen is more than this, and that of a monitor in cm is less.
MIN_SCREEN_MM = 100


class GeometrySettings(Section):
    """Screen"""

    screen_mm: tuple[PositiveFloat, PositiveFloat] | None = Field(
        None, description="size of the display area as WxH, such as 527x296"
    )
    screen_px: tuple[PositiveInt, PositiveInt] | None = Field(
        None, description="resolution as WxH, such as 1920x1080"
    )
    distance_mm: float | None = Field(
        None, description="eye to screen, for a file without eye positions"
    )

    @field_validator("screen_mm", "screen_px", mode="before")
    @classmethod
    def _width_by_height(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        parts = re.split(r"\s*[xX×*]\s*", value.strip().replace(",", "."))
        if len(parts) != 2:
            raise ValueError("write it as WxH, such as 1920x1080")
        return parts

    @field_validator("screen_mm")
    @classmethod
    def _size_in_mm(cls, size: tuple[float, float] | None) -> tuple[float, float] | None:
        if size and max(size) < MIN_SCREEN_MM:
            raise ValueError("that is too small for a screen; give millimetres, not cm or inches")
        return size

    @field_validator("distance_mm")
    @classmethod
    def _distance_in_mm(cls, distance: float | None) -> float | None:
        if distance is not None and not MIN_DISTANCE_MM <= distance <= MAX_DISTANCE_MM:
            raise ValueError(
                f"give millimetres from {MIN_DISTANCE_MM} to {MAX_DISTANCE_MM}, "
                "such as 650 for 65 cm"
            )
        return distance

    def screen(self, screen: Screen) -> Screen:
        """The screen, with what `--screen-mm` and `--screen-px` say in place of its own."""
        if mm := self.screen_mm:
            screen = replace(screen, width_mm=mm[0], height_mm=mm[1])
        if px := self.screen_px:
            screen = replace(screen, width_px=px[0], height_px=px[1])
        return screen
