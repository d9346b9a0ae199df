"""Write the input's sample rows again, each with the filter's columns after its own.

A row that is already tab-separated and harmless is passed on as one piece of text, which is far
quicker than taking it apart.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import polars as pl

from ivt_stream.formats.columns import TEXTS, Columns
from ivt_stream.formats.output import as_text, write_rows
from ivt_stream.formats.reader import Block, Table
from ivt_stream.formats.text import Chunk

#: A column's header, and how many columns before it have the same one.
ColumnId = tuple[str, int]

_DECIMAL_COMMA = r"^([-+]?\d+),(\d+(?:[eE][-+]?\d+)?)$"
_FORMULA = r"(?:^|\t)(?:[=+@]|-(?:[\d.,]*[^\d.,\t]|[.,]*(?:\t|$)))"
_COMMA_IN_TEXT = r",(?:\d*[^\d\t]|\t|$)|(?:^|\t)(?:-?|[^\t]*[^\d\t-][^\t]*|[^\t]+-[^\t]*),"


def column_ids(header: Iterable[str]) -> list[ColumnId]:
    seen: Counter[str] = Counter()
    ids = []
    for name in header:
        ids.append((name, seen[name]))
        seen[name] += 1
    return ids


def _cells(texts: pl.Expr) -> pl.Expr:
    """As they stand in a row."""
    texts = as_text(texts)
    quoted = '"' + texts.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(texts.str.contains('["\t\n\r]')).then(quoted).otherwise(texts).fill_null("")


def as_cells(texts: Sequence[str]) -> list[str]:
    frame = pl.DataFrame({"text": texts}, {"text": pl.String})
    return frame.select(_cells(pl.col("text"))).to_series().to_list()


class SampleWriter:
    """`kept` are the input columns to write; those that `table` lacks stay empty."""

    def __init__(self, file: BinaryIO, table: Table, kept: Sequence[ColumnId]) -> None:
        self._file, self._kept, self._columns = file, kept, table.columns
        places = {column: place for place, column in enumerate(column_ids(table.header))}
        self._places = [places.get(column) for column in kept]
        self._same_layout = self._places == list(places.values())
        self._decimal_comma: bool | None = None
        self._latest: tuple[Chunk, pl.Series] | None = None
        self._waiting = pl.Series("row", [], pl.String)

    def add(self, block: Block) -> None:
        """Keep the block's rows until their results come."""
        if self._decimal_comma is None:
            self._decimal_comma = _has_decimal_comma(block, self._columns)
        if self._latest is None or self._latest[0] is not block.chunk:
            self._latest = block.chunk, self._rows(block.chunk).alias("row")
        self._waiting = pl.concat([self._waiting, self._latest[1].gather(block.rows["row"])])

    def write(self, results: pl.DataFrame) -> None:
        """The filter's columns for the oldest rows that wait. Their text is ready for a cell."""
        if self._file.tell() == 0:
            names = [name for name, _ in self._kept] + results.columns
            self._file.write(("\t".join(as_cells(names)) + "\n").encode())
        rows, self._waiting = self._waiting[: len(results)], self._waiting[len(results) :]
        rows_with_results = results.select(rows, pl.all())
        write_rows(rows_with_results, self._file, include_header=False, quote_style="never")

    def _rows(self, chunk: Chunk) -> pl.Series:
        commas = self._decimal_comma is not False and b"," in chunk.data
        if self._same_layout and chunk.separator == "\t" and b'"' not in chunk.data:
            rows = chunk.whole_rows()
            if not rows.str.contains(f"{_FORMULA}|{_COMMA_IN_TEXT}" if commas else _FORMULA).any():
                return chunk.whole_rows(decimal_points=True) if commas else rows
        texts = {place for key, place in self._columns.places.items() if key in TEXTS}
        cells = []
        for place in self._places:
            cell = pl.col(str(place))
            if commas and place not in texts:
                cell = cell.str.replace(_DECIMAL_COMMA, "${1}.${2}")
            cells.append(pl.lit("") if place is None else _cells(cell))
        table = chunk.read(dict.fromkeys(range(len(chunk.header)), pl.String))
        return table.lazy().select(pl.concat_str(cells, separator="\t")).collect().to_series()


def _has_decimal_comma(block: Block, columns: Columns) -> bool | None:
    """How the file writes the first of its measures that has a fraction, if there is one yet."""
    for key, place in columns.places.items():
        if key in block.rows and block.rows[key].dtype == pl.Float64:
            values = block.rows[key]
            rows = block.rows["row"].filter(values.is_finite() & (values != values.round()))
            if len(rows):
                cell = block.chunk.read({place: pl.String}).item(rows[0], 0)
                if re.search(r"\d", cell):
                    return "," in cell
    return None
