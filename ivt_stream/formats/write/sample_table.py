"""Write the input's sample rows again, each with the filter's columns after its own.

A row that is already tab-separated and harmless is passed on as one piece of text, which is far
quicker than taking it apart.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import BinaryIO

import numpy as np
import polars as pl

from ivt_stream.formats.read.columns import TEXTS, Columns
from ivt_stream.formats.read.reader import Block, Table, one_ahead
from ivt_stream.formats.read.text import Chunk
from ivt_stream.formats.write.output import as_text, write_rows

#: A column's header, and how many columns before it have the same one.
ColumnId = tuple[str, int]

_DECIMAL_COMMA = r"^[-+]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?$"

# These find what may need care, in a cell or in whole lines, in one pass and without looking back.
_NO_NUMBERS_END = r"(?:[^0-9.,\t\neE]|[eE](?:[^-+]|$|[-+][0-9]*[^0-9\t\n]))"
_FORMULA = rf"(?:^|[\t\n])(?:[=+@]|-(?:[0-9.,]*{_NO_NUMBERS_END}|[.,]*(?:[\t\n]|$)))"
_COMMA_IN_TEXT = rf"(?:[^0-9\t\n-]|[^\t\n]-)[0-9]+,[0-9]|[0-9],[0-9]+(?:[.,]|{_NO_NUMBERS_END})"


def column_ids(header: Iterable[str]) -> list[ColumnId]:
    seen: Counter[str] = Counter()
    ids = []
    for name in header:
        ids.append((name, seen[name]))
        seen[name] += 1
    return ids


def _cells(texts: pl.Expr) -> pl.Expr:
    """As they stand in a row. A cell of the input that has its guard already keeps just that."""
    texts = pl.when(texts.str.starts_with("'")).then(texts).otherwise(as_text(texts))
    quoted = '"' + texts.str.replace_all('"', '""', literal=True) + '"'
    return pl.when(texts.str.contains('["\t\n\r]')).then(quoted).otherwise(texts).name.keep()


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

    def passing(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The same blocks. Each one's rows are kept until their results come."""
        for block, rows in one_ahead((block, self._rows_of(block)) for block in blocks):
            self._waiting = pl.concat([self._waiting, rows])
            yield block

    def _rows_of(self, block: Block) -> pl.Series:
        if self._decimal_comma is None:
            self._decimal_comma = _has_decimal_comma(block, self._columns)
        chunk = block.chunk
        commas = self._decimal_comma is not False and b"," in chunk.data
        if commas and _has_text_like_a_number(block):
            rows = self._cell_by_cell(chunk, commas)
        else:
            if self._latest is None or self._latest[0] is not chunk:
                whole = self._whole(chunk, commas)
                self._latest = chunk, self._cell_by_cell(chunk, commas) if whole is None else whole
            rows = self._latest[1]
        return rows.gather(block.rows["row"])

    def write(self, results: pl.DataFrame) -> None:
        """The filter's columns for the oldest rows that wait. Their text is ready for a cell."""
        if self._file.tell() == 0:
            names = [name for name, _ in self._kept] + results.columns
            self._file.write(("\t".join(as_cells(names)) + "\n").encode())
        rows, self._waiting = self._waiting[: len(results)], self._waiting[len(results) :]
        rows_with_results = results.select(rows, pl.all())
        write_rows(rows_with_results, self._file, include_header=False, quote_style="never")

    def _whole(self, chunk: Chunk, commas: bool) -> pl.Series | None:
        data = chunk.data
        if not self._same_layout or b'"' in data or (chunk.separator != "\t" and b"\t" in data):
            return None
        if chunk.separator != "\t":
            data = data.replace(chunk.separator.encode(), b"\t")
        risks = f"{_FORMULA}|{_COMMA_IN_TEXT}" if commas else _FORMULA
        if pl.Series([data]).cast(pl.String).str.contains(risks).item():
            return None
        lines = b"row\n" + (_with_points(data) if commas else data)
        return pl.read_csv(lines, separator="\0", quote_char=None, schema={"row": pl.String})["row"]

    def _cell_by_cell(self, chunk: Chunk, commas: bool) -> pl.Series:
        table = chunk.read(dict.fromkeys(range(len(chunk.header)), pl.String))
        if commas:
            texts = [str(place) for key, place in self._columns.places.items() if key in TEXTS]
            cells = pl.exclude(texts)
            points = cells.str.replace(",", ".", literal=True)
            table = table.with_columns(
                pl.when(cells.str.contains(_DECIMAL_COMMA)).then(points).otherwise(cells)
            )
        risky = table.select(pl.all().str.contains(f'{_FORMULA}|["\t\n\r]').any()).row(0)
        table = table.with_columns(_cells(pl.col(name)) for name in compress(table.columns, risky))
        layout = (
            pl.lit("") if at is None else pl.col(str(at)).fill_null("") for at in self._places
        )
        return table.select(row=pl.concat_str(layout, separator="\t"))["row"]


def _with_points(data: bytes) -> bytearray:
    """With a point for each comma between two digits."""
    text = bytearray(data)
    codes = np.frombuffer(text, np.uint8)
    digits = codes - ord("0") <= 9
    commas = (codes[1:-1] == ord(",")) & digits[:-2] & digits[2:]
    codes[1:-1] += commas.view(np.uint8) * np.uint8(ord(".") - ord(","))
    return text


def _has_text_like_a_number(block: Block) -> bool:
    texts = (block.rows[key] for key in TEXTS if key in block.rows)
    return any(cells.str.contains(_DECIMAL_COMMA).any() for cells in texts)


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
