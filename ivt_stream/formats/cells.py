"""From the text of cells to numbers and flags. A cell that is neither is reported with its line."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

import polars as pl

from ivt_stream.errors import UserError
from ivt_stream.formats.columns import ANNOTATIONS, TEXTS, TUPLES, Columns, plain
from ivt_stream.formats.text import Chunk

#: Validity flags that are words. Digits stay as they are: what they mean depends on the format.
SAID_VALID, SAID_INVALID = -1.5, -2.5

_WORDS = {"valid": SAID_VALID, "true": SAID_VALID, "invalid": SAID_INVALID, "false": SAID_INVALID}
_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "#num!"]

T = TypeVar("T")


def parse(chunk: Chunk, columns: Columns) -> pl.DataFrame:
    """A column for each key, with `line` and with `row`, the place in the chunk. Empty is null."""
    start = chunk.data[: 2**16]
    flags = {key for key in columns.places if "validity" in key}
    words = {key for key in columns.places if key in TEXTS or key in TUPLES}
    if any(word in start.lower() for word in (b"valid", b"true", b"false")):
        words |= flags
    text_places = {columns.places[key] for key in words}
    types = {i: pl.String if i in text_places else pl.Float64 for i in columns.places.values()}
    try:
        cells = chunk.read(
            types,
            decimal_comma=chunk.separator != "," and b"," in start,
            null_values="NA" if b"NA" in start else None,
        )
    except pl.exceptions.ComputeError:
        cells = chunk.read(dict.fromkeys(types, pl.String))

    found = {"line": pl.Series(chunk.lines), "row": pl.int_range(len(chunk.lines), eager=True)}
    for key, place in columns.places.items():
        column = _Column(cells[str(place)], chunk.header[place], chunk)
        if key in TEXTS:
            found[key] = cells[str(place)] if key in ANNOTATIONS else tidy(cells[str(place)])
        elif key in TUPLES:
            found.update(zip(TUPLES[key], column.tuples(len(TUPLES[key])), strict=True))
        elif key in flags:
            found[key] = column.flags()
        else:
            found[key] = column.pixels() if key.endswith("_px") else column.numbers()
    return pl.DataFrame(found)


def translate(cells: pl.Series, meaning: Callable[[str], T], dtype: type[pl.DataType]) -> pl.Series:
    """Apply a function to a column of few distinct texts, once for each."""
    table = {text: meaning(text) for text in cells.unique().drop_nulls()}
    return (
        cells.replace_strict(table, default=None, return_dtype=dtype)
        if table
        else cells.cast(dtype)
    )


def tidy(cells: pl.Series) -> pl.Series:
    """Texts without the spaces around them, and null where that leaves nothing."""
    if cells.null_count() == len(cells):
        return cells
    if all(text == text.strip() and text not in ("", "NA") for text in cells.unique().drop_nulls()):
        return cells
    return cells.str.strip_chars().replace(["", "NA"], None)


def says(cells: pl.Series, word: str) -> pl.Series:
    """Which cells hold this word, however they spell it."""
    return translate(cells, lambda text: plain(text) == word, pl.Boolean).fill_null(False)


class _Column:
    def __init__(self, cells: pl.Series, header: str, chunk: Chunk) -> None:
        self._cells, self._header, self._chunk = cells, header, chunk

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
            bad = values.is_null() & ~cells.str.to_lowercase().is_in(_MISSING)
            if bad.any():
                grouped = (
                    cells.filter(bad).head(1).str.contains(r"^-?\d{1,3}([.,' ]\d{3})+([.,]\d+)?$")
                )
                hint = "; save numbers without thousands separators" if grouped[0] else ""
                self._refuse(bad, f"is not {what}{hint}")
        return values

    def pixels(self) -> pl.Series:
        """Whole pixels written as 1,177 or 1.177 would pass for a point at the screen's edge."""
        values = self.numbers()
        array = values.to_numpy()
        broken = (array < array.round()) | (array > array.round())
        if broken.any() and ((abs(array[broken]) > 1) & (abs(array[broken]) < 10)).all():
            self._refuse(
                pl.Series(broken), "seems to have a thousands separator; save numbers without one"
            )
        return values

    def tuples(self, size: int) -> list[pl.Series]:
        cells = self._cells.str.strip_chars()
        whole = cells.str.contains(rf"^[(\[][^,]+(,[^,]+){{{size - 1}}}[)\]]$")
        if not whole.all():
            bad = ~whole & ~cells.str.to_lowercase().is_in(_MISSING)
            if bad.any():
                self._refuse(bad, f"is not {size} numbers in brackets")
        parts = cells.str.strip_chars("()[]").str.split_exact(",", size - 1).struct.unnest()
        return [self.numbers(part) for part in parts]

    def flags(self) -> pl.Series:
        digits = self._cells.cast(pl.Float64, strict=False)
        if digits.null_count() == self._cells.null_count():
            return digits
        words = translate(self._cells, lambda text: _WORDS.get(text.strip().lower()), pl.Float64)
        if words.null_count() == self._cells.null_count():
            return words
        others = self._cells.set(words.is_not_null(), None)
        return words.fill_null(self.numbers(others, "Valid, Invalid or a digit"))
