"""From the text of cells to numbers and flags. A cell that is neither is reported with its line."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.read.columns import (
    ANNOTATIONS,
    TEXTS,
    TUPLES,
    VARIABLE,
    Columns,
    is_flag,
    plain,
)
from ivt_stream.formats.read.text import Chunk
from ivt_stream.formats.read.tuples import flattened
from ivt_stream.formats.write.output import FORMULA_START

#: Validity flags that are words. Digits stay as they are: what they mean depends on the dialect.
SAID_VALID, SAID_INVALID = -1.5, -2.5

_WORDS = {"valid": SAID_VALID, "true": SAID_VALID, "invalid": SAID_INVALID, "false": SAID_INVALID}

#: How Microsoft's C library, and so E-Prime, writes what is not a number.
_C_WORDS = ["1.#INF", "-1.#INF", "-1.#IND", "-1.#IND0", "1.#QNAN"]
_MISSING = r"(?i)^(|na|#?n/a|<na>|nan|null|none|#num!|'?-?1[.,]#(inf|ind|qnan|io|j)0*)$"

#: The apostrophe that our writers put before a text that a spreadsheet would run.
_GUARD = f"^'('*{FORMULA_START})"

_UNTIDY = re.compile(r"^(NA)?$|^[\s']|\s$|\xa0")

#: Few of their cells are looked at, so they stay as they are written until then.
_AS_WRITTEN = (*ANNOTATIONS, "trial", "resolution", "accuracy_deg", VARIABLE)

T = TypeVar("T")


def parse(chunk: Chunk, columns: Columns) -> pl.DataFrame:
    """A column for each key, with `line` and with `row`, the place in the chunk. Empty is null."""
    if columns.places.keys() & TUPLES and (flat := flattened(chunk, columns)):
        # Only the cells as they are written can name a damaged one.
        with suppress(UserError):
            return _parse(*flat)
    return _parse(chunk, columns)


def _parse(chunk: Chunk, columns: Columns) -> pl.DataFrame:
    start = chunk.data[: 2**16]
    flags = {key for key in columns.places if is_flag(key)}
    as_written = {key for key in columns.places if key.startswith(_AS_WRITTEN)}
    texts = {key for key in columns.places if key in TEXTS or key.endswith("_text")}
    dates = {"time"} if columns.time_unit == "date" else set()
    words = as_written | texts | dates | (columns.places.keys() & TUPLES)
    lower = start.lower()
    if any(word in lower for word in (b"valid", b"true", b"false")):
        words |= flags
    text_places = {columns.places[key] for key in words}
    types = {i: pl.String if i in text_places else pl.Float64 for i in columns.places.values()}
    missing = ["NA"] if b"NA" in start else []
    if b"#" in chunk.data:
        missing += _C_WORDS
    try:
        cells = chunk.read(
            types,
            decimal_comma=chunk.separator != "," and b"," in start,
            null_values=missing or None,
        )
    except pl.exceptions.ComputeError:
        cells = chunk.read(dict.fromkeys(types, pl.String))

    found = {"line": pl.Series(chunk.lines), "row": pl.Series(np.arange(len(chunk.lines)))}
    for key, place in columns.places.items():
        column = _Column(cells[str(place)], place, chunk)
        if key in as_written:
            found[key] = cells[str(place)]
        elif key in texts:
            found[key] = tidy(cells[str(place)])
        elif key in dates:
            found[key] = column.dates()
        elif key in TUPLES:
            found.update(zip(TUPLES[key], column.tuples(len(TUPLES[key])), strict=True))
        elif key in flags:
            found[key] = column.flags()
        else:
            found[key] = column.pixels() if key.endswith("_px") else column.numbers()
    return pl.DataFrame(found)


def changes(cells: pl.Series) -> NDArray[np.bool_]:
    """The first cell, and each that differs from the one above."""
    changed = np.ones(len(cells), bool)
    changed[1:] = cells[1:].ne_missing(cells[:-1]).to_numpy()
    return changed


def distinct(cells: pl.Series) -> set[str]:
    """The different texts of a column in which they come in long runs."""
    if cells.null_count() == len(cells):
        return set()
    firsts = cells[np.flatnonzero(changes(cells))]
    return set((firsts.unique() if len(firsts) > 1000 else firsts).to_list()) - {None}


def translate(cells: pl.Series, meaning: Callable[[str], T], dtype: type[pl.DataType]) -> pl.Series:
    """Apply a function to a column of few distinct texts, once for each."""
    table = {text: meaning(text) for text in distinct(cells)}
    return (
        cells.replace_strict(table, default=None, return_dtype=dtype)
        if table
        else cells.cast(dtype)
    )


def tidy(cells: pl.Series) -> pl.Series:
    """Texts without spaces around them or our guard before them. What is left empty is null."""
    if cells.null_count() == len(cells):
        return cells
    if not any(map(_UNTIDY.search, distinct(cells))):
        return cells
    spaced = cells.str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
    return spaced.str.strip_chars().replace(["", "NA"], None).str.replace(_GUARD, "$1")


def says(cells: pl.Series, *words: str) -> NDArray[np.bool_]:
    """Which cells hold one of these plain words, however they spell it."""
    found = np.zeros(len(cells), bool)
    for text in distinct(cells):
        if plain(text) in words:
            found |= cells.eq_missing(pl.Series([text])).to_numpy()
    return found


class _Column:
    def __init__(self, cells: pl.Series, place: int, chunk: Chunk) -> None:
        self._cells, self._place, self._chunk = cells, place, chunk
        self._header = chunk.header[place]

    def _refuse(self, bad: pl.Series, problem: str) -> NoReturn:
        row = bad.arg_true()[0]
        cell = str(self._cells[row])[:40]
        if cell.strip() == self._header:
            problem = "is the header again; give each table as its own file"
        raise UserError(f"line {self._chunk.lines[row]}: {cell!r} under {self._header!r} {problem}")

    def numbers(self, cells: pl.Series | None = None, what: str = "a number") -> pl.Series:
        cells = self._cells if cells is None else cells
        if cells.dtype != pl.String:
            return cells
        cells = cells.str.strip_chars()
        values = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if values.null_count() > cells.null_count():
            bad = values.is_null() & ~cells.str.contains(_MISSING)
            if bad.any():
                grouped = (
                    cells.filter(bad).head(1).str.contains(r"^-?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?$")
                )
                hint = "; save numbers without thousands separators" if grouped[0] else ""
                self._refuse(bad, f"is not {what}{hint}")
        return values

    def dates(self) -> pl.Series:
        """In microseconds since 1970. A date without a time zone counts as UTC."""
        cells = self._cells.str.strip_chars().str.to_uppercase()
        cells = cells.str.replace(" ", "T", literal=True).str.replace(",", ".", literal=True)
        has_zone = cells.str.contains(r"T.*[-+Z]").any()
        pattern = "%Y-%m-%dT%H:%M:%S%.f" + ("%#z" if has_zone else "")
        values = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        if (bad := values.is_null() & ~cells.str.contains(_MISSING)).any():
            self._refuse(bad, "is not an ISO date like the others")
        return values.dt.epoch("us").cast(pl.Float64)

    def pixels(self) -> pl.Series:
        """Whole pixels written as 1,177 or 1.177 would pass for a point at the screen's edge."""
        values = self.numbers()
        array = values.to_numpy()
        broken = abs(array[array > np.floor(array)])
        if len(broken) and 1 < broken.min() <= broken.max() < 10 and not (array >= 1000).any():
            cells = self._chunk.read({self._place: pl.String}).to_series().str.strip_chars()
            grouped = cells.str.contains(r"^-?[1-9][.,]\d{3}$")
            if grouped.any() and grouped.sum() == cells.str.contains("[.,]").sum():
                self._refuse(grouped, "seems to have a thousands separator; save it without one")
        return values

    def tuples(self, size: int) -> list[pl.Series]:
        cells = self._cells.str.strip_chars()
        whole = cells.str.contains(rf"^[(\[][^,]+(,[^,]+){{{size - 1}}}[)\]]$")
        if not whole.all():
            bad = ~whole & ~cells.str.contains(_MISSING)
            if bad.any():
                self._refuse(bad, f"is not {size} numbers in brackets")
        parts = cells.str.strip_chars("()[]").str.split_exact(",", size - 1).struct.unnest()
        return [self.numbers(part) for part in parts]

    def flags(self) -> pl.Series:
        cells = self._cells
        if cells.dtype != pl.String:
            return cells
        if all(text.lower() in _WORDS for text in distinct(cells)) and not cells.null_count():
            return pl.Series(np.where(says(cells, "valid", "true"), SAID_VALID, SAID_INVALID))
        words = translate(cells, lambda text: _WORDS.get(text.strip().lower()), pl.Float64)
        if words.null_count() == cells.null_count():
            return words
        others = cells.set(words.is_not_null(), None)
        return words.fill_null(self.numbers(others, "Valid, Invalid or a digit"))
