"""A delimited text file as chunks of whole rows, each with the header's width.

Polars reads a row with too few or too many cells without a word, and its numbers then land in
the wrong columns. So the cells of every row are counted here first.
"""

import csv
import io
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.read import last_row
from ivt_stream.formats.read.asides import Aside, read_aside
from ivt_stream.formats.read.columns import Columns
from ivt_stream.formats.read.layout import Layout
from ivt_stream.formats.read.lines import (
    MAX_LINE_CHARS,
    TextFile,
    check_length,
    encode,
    read_lines,
    split,
)

CHUNK_CHARS = 3 * 2**20

#: The last row is compared with this many above it.
_ROWS_COMPARED = 50
_MAX_LINES_IN_CELL = 100

Ints = NDArray[np.int64]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chunk:
    """Rows as UTF-8. `lines` has their line numbers, and `done` the share of the file read."""

    data: bytes
    lines: Ints
    header: list[str]
    separator: str
    done: float
    asides: Sequence[Aside] = ()

    def read(self, types: dict[int, Any], **options: Any) -> pl.DataFrame:
        """The columns at these places, named by their place."""
        schema = {str(i): types.get(i, pl.String) for i in range(len(self.header))}
        # A first line of our own keeps Polars from taking the data for a compressed file.
        first = self.separator.join(schema).encode() + b"\n"
        return pl.read_csv(
            first + self.data,
            separator=self.separator,
            schema=schema,
            columns=sorted(types),
            **options,
        )


class _Lines:
    """Where the lines of some text begin and end, and which have the header's width."""

    def __init__(self, data: bytes, layout: Layout, first: int) -> None:
        self.codes = np.frombuffer(data, np.uint8)
        self.ends = np.flatnonzero(self.codes == ord("\n"))
        lengths = np.diff(self.ends, prepend=-1)
        check_length(int(lengths.max()) - 1, first + int(lengths.argmax()))
        self.starts = self.ends - lengths + 1
        marks = (self.codes == ord(layout.separator)).view(np.uint8)
        # Sums of bytes wrap around but are quick; the total catches what wrapping hides.
        counts = np.add.reduceat(marks, self.starts, dtype=np.uint8)
        self.fits = counts == (len(layout.header) - 1) % 256
        self.separators = int(np.count_nonzero(marks))


class TextTable:
    def __init__(self, file: TextFile, layout: Layout, columns: Columns, has_asides: bool) -> None:
        self._file, self._layout, self._has_asides = file, layout, has_asides
        self._separator, self._width = layout.separator, len(layout.header)
        self._named = layout.named
        self._keys = {place: key for key, place in columns.places.items()}
        self._warned = False

    def chunks(self) -> Iterator[Chunk]:
        with self._file.open() as (file, share_read):
            line = 1 + sum(1 for _ in islice(read_lines(file), len(self._layout.title) + 1))
            earlier = ""
            while text := file.read(CHUNK_CHARS):
                text += file.readline(MAX_LINE_CHARS + 1)
                if not text.endswith("\n") and not (text := self._end(text, earlier, line)):
                    return
                data, lines, asides, count = self._rows(encode(text, line), file, line)
                self._refuse_sums(data, lines, earlier)
                line, earlier = line + count, text
                if len(lines) or asides:
                    header = self._layout.header
                    yield Chunk(data, lines, header, self._separator, share_read(), asides)

    def _rows(self, data: bytes, file: TextIO, first: int) -> tuple[bytes, Ints, list[Aside], int]:
        """The rows, their line numbers, the asides, and how many lines all of that took."""
        lines = _Lines(data, self._layout, first)
        asides = self._asides(data, lines, first) if self._has_asides else []
        taken = np.array([aside.line - first for aside in asides], np.int64)
        starts, ends = [0, *(lines.ends[taken] + 1)], [*lines.starts[taken], len(data)]
        pieces = [data[start:end] for start, end in zip(starts, ends, strict=True)]
        rows = b"".join(pieces)
        numbers = np.delete(np.arange(first, first + len(lines.ends)), taken)
        separator = self._separator.encode()
        in_asides = sum(data.count(separator, lines.starts[i], lines.ends[i]) for i in taken)
        if (
            np.delete(lines.fits, taken).all()
            and lines.separators - in_asides == (self._width - 1) * len(numbers)
            and (b'"' not in rows or self._quotes_wrap_cells(np.frombuffer(rows, np.uint8)))
        ):
            return rows, numbers, asides, len(lines.ends)
        # An empty line in the place of each aside keeps the line numbers.
        rows, numbers, count = self._mend(b"\n".join(pieces).decode(), file, first)
        return rows, numbers, asides, count

    def _asides(self, data: bytes, lines: _Lines, first: int) -> list[Aside]:
        """A spreadsheet pads an aside to the header's width, so such rows are looked at too."""
        codes, separator = lines.codes, ord(self._separator)
        odd = ~lines.fits
        if self._keys.get(0) == "time":
            odd |= codes[lines.starts] - np.uint8(ord("0")) > 9
            last_four = (codes[np.maximum(lines.ends - back, 0)] for back in range(1, 5))
            odd |= np.all([each == separator for each in last_four], axis=0)
        found = (
            read_aside(data[lines.starts[i] : lines.ends[i]].decode(), first + i, self._layout)
            for i in np.flatnonzero(odd).tolist()
        )
        return [aside for aside in found if aside]

    def _end(self, text: str, earlier: str, line: int) -> str:
        """Text that lacks its last line end: with it, or without a last row that is cut short."""
        start = text.rfind("\n") + 1
        number, last = line + text.count("\n"), text[start:]
        check_length(len(last), number)
        if self._has_asides and read_aside(last, number, self._layout):
            return text + "\n"
        rows = (earlier + text[:start]).rsplit("\n", _ROWS_COMPARED + 1)[-_ROWS_COMPARED - 1 : -1]
        above = [split(row, self._separator) for row in rows]
        cells = split(last, self._separator)
        missing = 0 if self._layout.trimmed else max(self._named - len(cells), 0)
        # Our own files end every row, so a short one has lost its notes.
        is_ours = self._keys.get(self._width - 1) == "notes"
        if last.strip() and (
            (missing and (is_ours or last_row.lacks_cells(cells, above)))
            or last_row.ends_early(cells, above, self._keys.get(len(cells) - 1))
        ):
            self._warn_cut(number)
            return text[:start]
        return text + self._separator * missing + "\n"

    def _refuse_sums(self, data: bytes, lines: Ints, earlier: str) -> None:
        if not len(lines):
            return
        *before, last, _ = data.rsplit(b"\n", 3)
        above = before[-1].decode() if before else earlier[:-1].rpartition("\n")[2]
        cells = split(last.decode(), self._separator)
        if last_row.sums_up(cells, split(above, self._separator)):
            raise UserError(f"line {lines[-1]} is a row of {cells[0]!r}, not a sample; delete it")

    def _warn_cut(self, number: int) -> None:
        if not self._warned:
            log.warning(
                "%s: the last row (line %d) is cut short and is left out", self._file.path, number
            )
        self._warned = True

    def _quotes_wrap_cells(self, codes: NDArray[np.uint8]) -> bool:
        quotes = np.flatnonzero(codes == ord('"'))
        opening, closing = quotes[::2], quotes[1::2]
        if len(opening) != len(closing):
            return False
        borders = np.flatnonzero((codes == ord(self._separator)) | (codes == ord("\n")))
        beside = [ord(self._separator), ord("\n"), ord('"')]
        return bool(
            np.isin(codes[opening - 1], beside).all()
            and np.isin(codes[closing + 1], beside).all()
            and (borders.searchsorted(opening) == borders.searchsorted(closing)).all()
        )

    def _runs_on(self, cells: list[str], below: list[str]) -> bool:
        """Whether an open quote holds a line end, and is not just a quote in Pro Lab's text."""
        rows = [cells, *(split(line, self._separator) for line in below)]
        opens = any(cell.startswith('"') for cell in cells)
        return opens and min(map(len, rows)) < self._width

    def _mend(self, text: str, file: TextIO, first: int) -> tuple[bytes, Ints, int]:
        """Row by row: drop empty rows, settle quotes, and report a row of the wrong width."""
        width, numbers, output = self._width, [], io.StringIO()
        writer = csv.writer(output, delimiter=self._separator, lineterminator="\n")
        lines = io.StringIO(text).readlines()
        source = chain(lines, read_lines(file))
        count = 0
        while count < len(lines):
            line, number = next(source), first + count
            count += 1
            cells = split(line, self._separator)
            if line.count('"') % 2 and self._runs_on(cells, lines[count : count + 1]):
                more = islice(source, _MAX_LINES_IN_CELL)
                reader = csv.reader(chain([line], more), delimiter=self._separator, strict=True)
                try:
                    cells = next(reader)
                    count += reader.line_num - 1
                except csv.Error:
                    if reader.line_num > 1:
                        raise UserError(f"line {number} has a quote that never closes") from None
            if not "".join(cells).strip():
                continue
            short = len(cells) < self._named and not self._layout.trimmed
            if short and not any(rest.strip() for rest in source):
                self._warn_cut(number)
                break
            if short or "".join(cells[width:]).strip():
                has_commas = not short and self._separator == ","
                raise UserError(
                    f"line {number} has {len(cells)} cells where the header has {self._named}"
                    + ("; a decimal comma needs quotes here" if has_commas else "")
                )
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            numbers.append(number)
        return encode(output.getvalue(), first), np.array(numbers, np.int64), count
