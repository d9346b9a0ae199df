"""Areas of interest, as the config file and `control/aois` write them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from ivt_stream.config.section import NO_FLAG, Entry, Section
from ivt_stream.units import Origin, Unit

MAX_AREAS = 2000
MAX_POINTS = 500
FARTHEST = 1e6

Coordinate = Annotated[float, Field(ge=-FARTHEST, le=FARTHEST)]

_NEEDS = {
    "rectangle": ("x", "y", "width", "height"),
    "circle": ("x", "y", "radius"),
    "polygon": ("points",),
}


class Area(Entry):
    """A rectangle by its top left corner, a circle by its centre, or a polygon by its points.

    Counted from the screen's centre, a rectangle too is given by its centre. Where a unit is longer
    across than down, a circle's radius takes the length across.
    """

    name: str = Field(min_length=1, max_length=100)
    shape: Literal["rectangle", "circle", "polygon"]
    unit: Unit = "fraction"
    origin: Origin | None = None
    distance_mm: float | None = Field(None, ge=100, le=10_000)
    x: float | None = Field(None, ge=-FARTHEST, le=FARTHEST)
    y: float | None = Field(None, ge=-FARTHEST, le=FARTHEST)
    width: float | None = Field(None, gt=0, le=FARTHEST)
    height: float | None = Field(None, gt=0, le=FARTHEST)
    radius: float | None = Field(None, gt=0, le=FARTHEST)
    points: tuple[tuple[Coordinate, Coordinate], ...] | None = Field(
        None, min_length=3, max_length=MAX_POINTS
    )
    dwell_ms: float = Field(300.0, ge=0, le=3_600_000)
    on_cross: bool | None = None

    @model_validator(mode="after")
    def _complete(self) -> "Area":
        needs = _NEEDS[self.shape]
        given = {key for keys in _NEEDS.values() for key in keys if getattr(self, key) is not None}
        if given != set(needs):
            raise ValueError(f"the {self.shape} {self.name!r} takes exactly {', '.join(needs)}")
        numbers = [n for point in self.points or () for n in point] or [
            getattr(self, key) for key in needs
        ]
        if self.unit in ("fraction", "height", "norm") and max(map(abs, numbers)) > 3:
            raise ValueError(
                f'{self.name!r} lies far off the screen in the unit "{self.unit}"; add '
                'unit = "px", "pix", "mm" or "deg"'
            )
        return self


class AreaSettings(Section):
    """Areas of interest"""

    aois: tuple[Area, ...] = Field(
        (),
        max_length=MAX_AREAS,
        description="the areas at the start, each an [[aois]] table",
        json_schema_extra=NO_FLAG,
    )
    aoi_margin_mm: float = Field(
        5.0, ge=0, le=100, description="how far gaze may stray outside an area and stay in it"
    )
    aoi_grace_ms: float = Field(
        700.0, ge=100, le=10_000, description="how long gaze may be lost and stay in an area"
    )

    @field_validator("aois")
    @classmethod
    def _named_once(cls, areas: tuple[Area, ...]) -> tuple[Area, ...]:
        names = set()
        for area in areas:
            if area.name in names:
                raise ValueError(f"two areas are named {area.name!r}")
            names.add(area.name)
        return areas


def as_tables(areas: Iterable[Area]) -> list[dict[str, Any]]:
    return [area.model_dump(mode="json", exclude_none=True) for area in areas]
