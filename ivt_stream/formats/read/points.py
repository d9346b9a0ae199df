"""Which columns hold each eye's gaze, in what unit, and in which rows it is valid."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import nan

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read.cells import SAID_VALID
from ivt_stream.formats.read.columns import SIDES, TUPLES, Columns
from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.units import is_centred

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_ENDINGS = {"mm": "_mm", "fraction": "_norm", "px": "_px", None: ""}

#: The groups of columns that may hold gaze, best first. A file's gaze is in the first that it has.
_GROUPS = (
    ("gaze_{side}_{{}}{ending}", ("mm", "fraction", "px")),
    ("gaze_{{}}{ending}", ("mm", "fraction", "px")),
    ("gaze_{side}_{{}}{ending}", (None,)),
    ("gaze_{{}}{ending}", (None,)),
)


def gaze_sources(found: Iterable[str]) -> dict[str | None, dict[str, str]]:
    """For each unit that has gaze, best first: each eye's key, with {} for the axis."""
    keys = {part for key in found for part in TUPLES.get(key, [key])}
    sources: dict[str | None, dict[str, str]] = {}
    for pattern, units in _GROUPS:
        for unit in units:
            for side in SIDES:
                key = pattern.format(side=side, ending=_ENDINGS[unit])
                missing = [key.format(axis) for axis in "xy" if key.format(axis) not in keys]
                if not missing:
                    sources.setdefault(unit, {})[side] = key
                elif len(missing) == 1 and (unit == "mm" or not sources):
                    raise UserError(
                        f"the column {missing[0]} is missing, though the other axis is there"
                    )
        if sources:
            break
    return sources


def values(rows: pl.DataFrame, key: str) -> Floats:
    return rows[key].to_numpy() if key in rows else np.full(len(rows), nan)


def is_point(x: Floats, y: Floats) -> Mask:
    """Gaze is there, and is not the 0,0 or -1,-1 that programs write for a lost eye."""
    found: Mask = np.isfinite(x + y) & ((x != y) | ((x != 0) & (x != -1)))
    return found


@dataclass(frozen=True)
class Points:
    #: For each eye that the file has: the key of its gaze, with {} for the axis, and of its flags.
    keys: dict[str, str]
    flags: dict[str, list[str]]
    #: None where neither the file nor the user has said.
    unit: str | None
    centred: bool
    valid_digits: tuple[int, ...]
    #: The file is one of ours, whose values count just as they are.
    as_written: bool

    def of(self, rows: pl.DataFrame, side: str) -> tuple[Floats, Floats]:
        """In the file's own unit."""
        key = self.keys[side]
        return values(rows, key.format("x")), values(rows, key.format("y"))

    def says_valid(self, flags: Floats) -> Mask:
        said: Mask = flags == SAID_VALID
        for digit in self.valid_digits:
            said |= flags == digit
        return said

    def is_valid(self, rows: pl.DataFrame, side: str, x: Floats, y: Floats) -> Mask:
        # From the centre, 0,0 is where people look, and so a flag decides.
        flags_decide = self.flags[side] and (self.centred or self.as_written)
        valid: Mask = np.isfinite(x + y) if flags_decide else is_point(x, y)
        for key in self.flags[side]:
            valid &= self.says_valid(values(rows, key))
        return valid


def find_points(
    columns: Columns,
    dialect: Dialect,
    settings: Settings,
    stated_unit: str | None,
    as_written: bool,
) -> Points:
    sources = gaze_sources(columns.places)
    given_unit = None if as_written else settings.gaze_unit
    given_origin = None if as_written else settings.gaze_origin
    column_unit = given_unit if given_unit in sources else next(iter(sources))
    keys, unit = sources[column_unit], given_unit or column_unit or stated_unit
    origin = given_origin or ("centre" if dialect.origin == "centre" or unit == "cm" else None)
    flags = {}
    for side in keys:
        possible = f"validity_{side}", f"{side}_gaze_point_validity", f"{side}_gaze_origin_validity"
        flags[side] = [key for key in possible if key in columns]
    digits = dialect.valid_digits
    if settings.valid_flag != "auto":
        digits = (settings.valid_flag,)
    elif any(f"{side}_gaze_point_validity" in columns for side in SIDES):
        # The SDK's flags keep their meaning among the columns of another dialect.
        digits = (1,)
    return Points(keys, flags, unit, is_centred(unit or "", origin), digits, as_written)
