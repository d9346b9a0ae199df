"""The screen and the viewing distance, for sources that do not tell them."""

import re
from typing import Any

from msgspec.structs import replace
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from ivt_stream.config.section import Section
from ivt_stream.screen import Screen


class GeometrySettings(Section):
    """Screen"""

    screen_mm: tuple[PositiveFloat, PositiveFloat] | None = Field(
        None, description="size of the display area as WxH, such as 527x296"
    )
    screen_px: tuple[PositiveInt, PositiveInt] | None = Field(
        None, description="resolution as WxH, such as 1920x1080"
    )
    distance_mm: float | None = Field(
        None, ge=50, le=10_000, description="eye to screen, for a file without eye positions"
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

    def screen(self, screen: Screen) -> Screen:
        """The screen, with what `--screen-mm` and `--screen-px` say in place of its own."""
        if mm := self.screen_mm:
            screen = replace(screen, width_mm=mm[0], height_mm=mm[1])
        if px := self.screen_px:
            screen = replace(screen, width_px=px[0], height_px=px[1])
        return screen
