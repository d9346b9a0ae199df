"""A delimited text file as a header and chunks of whole rows, each with the header's width.

Polars reads a row with too few or too many cells without a word, and its numbers then land in
the wrong columns. So the cells of every row are counted here first.
"""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError

#: A recorded run holds its areas of interest on one line: 1 MiB of JSON, escaped and quoted.
MAX_LINE_CHARS = 2**22
MAX_COLUMNS = 20_000
MAX_TITLE_ROWS = 100
CHUNK_CHARS = 3 * 2**20

_SEPARATORS = "\t;,| "
_HEAD_ROWS = 50
_MAX_LINES_IN_CELL = 100

log = logging.getLogger(__name__)

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))


@dataclass(frozen=True)
class Chunk:
    """Rows as UTF-8. `lines` has their line numbers, and `done` the share of the file read."""

    data: bytes
    lines: NDArray[np.int64]
    header: list[str]
    separator: str
    done: float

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


class TextTable:
    """`score` says how much a row of cells looks like the header."""

    def __init__(
        self, name: str, opener: Callable[[], BinaryIO], score: Callable[[Sequence[str]], int]
    ) -> None:
        self._name, self._opener = name, opener
        self._warned = False
        with self._open() as file:
            self._find_header(file, score)
            file.seek(0)
            head = islice(_lines(file), self._header_line, self._header_line + _HEAD_ROWS)
            self._fit_header([line for line in head if line.strip()])

    def _open(self) -> TextIO:
        # Bad bytes are reported later, where their line is known and a cut-off row is gone.
        return io.TextIOWrapper(self._opener(), encoding="utf-8-sig", errors="surrogateescape")

    def _find_header(self, file: TextIO, score: Callable[[Sequence[str]], int]) -> None:
        best, first = 0, ""
        for number, line in enumerate(islice(_lines(file), MAX_TITLE_ROWS + 1), 1):
            _encode(line, number)
            first = first or line.strip()
            for separator in _SEPARATORS:
                cells = _split(line, separator)
                if len(cells) > MAX_COLUMNS and separator != " ":
                    raise UserError(
                        f"line {number} has more than {MAX_COLUMNS:,} columns, the limit"
                    )
                if len(cells) <= MAX_COLUMNS and (points := score(cells)) > best:
                    best, self._header_line, self.separator = points, number, separator
                    self.header = [cell.strip() for cell in cells]
            if best >= 3:
                break
        if not first:
            raise UserError("it is empty")
        if not best:
            raise UserError(
                f"no header with a time and gaze columns was found; it begins {first[:60]!r}. For "
                "a table other than Pro Lab's, the SDK's or the slim one, set `columns` in --config"
            )

    def _fit_header(self, head: list[str]) -> None:
        rows = [_split(line, self.separator) for line in head]
        usual = Counter(map(len, rows)).most_common(1)
        if usual and usual[0][0] == len(self.header) + 1:
            # R writes its row names without a header cell above them.
            filled = any(row[-1].strip() for row in rows if len(row) > len(self.header))
            if filled and (self.separator != "," or head[0].startswith('"')):
                self.header.insert(0, "")
        self._named = max(i for i, name in enumerate(self.header, 1) if name)
        # Some editors and writers drop the empty cells at the end of every row.
        short = sum(len(row) < self._named for row in rows[:-1])
        self._trimmed = short > 1 and all(row[-1] for row in rows)

    def chunks(self, last_cell_ends: str = "") -> Iterator[Chunk]:
        """`last_cell_ends` is how the last column's cells end, if that is known."""
        with self._open() as file:
            size = file.buffer.seek(0, io.SEEK_END)
            file.seek(0)
            line = 1 + sum(1 for _ in islice(_lines(file), self._header_line))
            earlier = ""
            while text := file.read(CHUNK_CHARS):
                text += file.readline(MAX_LINE_CHARS + 1)
                if not text.endswith("\n"):
                    text = self._with_whole_end(text, earlier, line, last_cell_ends)
                data = _encode(text, line)
                if count := self._count_if_regular(data, line):
                    lines: NDArray[np.int64] = np.arange(line, line + count)
                else:
                    data, lines, count = self._mend(text, file, line)
                line, earlier = line + count, text
                if len(lines):
                    yield Chunk(data, lines, self.header, self.separator, file.buffer.tell() / size)

    def _with_whole_end(self, text: str, earlier: str, line: int, ending: str) -> str:
        start = text.rfind("\n") + 1
        number, last = line + text.count("\n"), text[start:]
        _check_length(len(last), number)
        rows = (earlier + text[:start]).rsplit("\n", _HEAD_ROWS + 1)[-_HEAD_ROWS - 1 : -1]
        cells = _split(last, self.separator)
        others = [_split(row, self.separator)[len(cells) - 1 :][:1] for row in rows]
        known_cut = cells[-1] and not cells[-1].endswith(ending)
        if known_cut or _looks_cut(cells[-1], [cell for other in others for cell in other]):
            self._warn_cut(number)
            return text[:start]
        return text + "\n"

    def _warn_cut(self, number: int) -> None:
        if not self._warned:
            log.warning(
                "%s: the last row (line %d) is cut short and is left out", self._name, number
            )
        self._warned = True

    def _count_if_regular(self, data: bytes, line: int) -> int:
        """The number of rows if each line is one of the right width, or else 0."""
        if not data:
            return 0
        codes = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        lengths = np.diff(ends, prepend=-1)
        _check_length(int(lengths.max()) - 1, line + int(lengths.argmax()))
        marks = (codes == ord(self.separator)).view(np.uint8)
        wanted = len(self.header) - 1
        # Sums of bytes wrap around but are quick; the total catches what wrapping hides.
        counts = np.add.reduceat(marks, ends - lengths + 1, dtype=np.uint8)
        if (counts != wanted % 256).any() or np.count_nonzero(marks) != wanted * len(ends):
            return 0
        return len(ends) if b'"' not in data or self._quotes_wrap_cells(codes) else 0

    def _quotes_wrap_cells(self, codes: NDArray[np.uint8]) -> bool:
        quotes = np.flatnonzero(codes == ord('"'))
        opening, closing = quotes[::2], quotes[1::2]
        if len(opening) != len(closing):
            return False
        borders = np.flatnonzero((codes == ord(self.separator)) | (codes == ord("\n")))
        beside = [ord(self.separator), ord("\n"), ord('"')]
        return bool(
            np.isin(codes[opening - 1], beside).all()
            and np.isin(codes[closing + 1], beside).all()
            and (borders.searchsorted(opening) == borders.searchsorted(closing)).all()
        )

    def _runs_on(self, cells: list[str], below: list[str]) -> bool:
        """Whether an open quote holds a line end, and is not just a quote in Pro Lab's text."""
        rows = [cells, *(_split(line, self.separator) for line in below)]
        opens = any(cell.startswith('"') for cell in cells)
        return opens and min(map(len, rows)) < len(self.header)

    def _mend(self, text: str, file: TextIO, first: int) -> tuple[bytes, NDArray[np.int64], int]:
        """Row by row: drop empty rows, settle quotes, and report a row of the wrong width."""
        width, numbers, output = len(self.header), [], io.StringIO()
        writer = csv.writer(output, delimiter=self.separator, lineterminator="\n")
        lines = io.StringIO(text).readlines()
        source = chain(lines, _lines(file))
        count = 0
        while count < len(lines):
            line, number = next(source), first + count
            count += 1
            cells = _split(line, self.separator)
            if line.count('"') % 2 and self._runs_on(cells, lines[count : count + 1]):
                more = islice(source, _MAX_LINES_IN_CELL)
                reader = csv.reader(chain([line], more), delimiter=self.separator, strict=True)
                try:
                    cells = next(reader)
                    count += reader.line_num - 1
                except csv.Error:
                    if reader.line_num > 1:
                        raise UserError(f"line {number} has a quote that never closes") from None
            if not "".join(cells).strip():
                continue
            short = len(cells) < self._named and not self._trimmed
            if short and not any(rest.strip() for rest in source):
                self._warn_cut(number)
                break
            if short or "".join(cells[width:]).strip():
                raise UserError(
                    f"line {number} has {len(cells)} cells where the header has {self._named}"
                    + (
                        "; a decimal comma needs quotes here"
                        if not short and self.separator == ","
                        else ""
                    )
                )
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
            numbers.append(number)
        return _encode(output.getvalue(), first), np.array(numbers, np.int64), count


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARS + 2):
        _check_length(len(line) - 1, None)
        yield line


def _check_length(length: int, number: int | None) -> None:
    if length > MAX_LINE_CHARS:
        where = f"line {number}" if number else "a line"
        raise UserError(f"{where} is longer than {MAX_LINE_CHARS:,} characters, the limit")


def _encode(text: str, line: int) -> bytes:
    try:
        if (bad := text.find("\0")) < 0:
            return text.encode()
    except UnicodeEncodeError as error:
        bad = error.start
    number = line + text.count("\n", 0, bad)
    raise UserError(f"line {number} is not UTF-8 text; save the table as UTF-8, or as xlsx")


def _split(line: str, separator: str) -> list[str]:
    """A line's cells. Pro Lab does not quote, so a quote that wraps no cell is plain text."""
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            pass
    return line.rstrip("\n").split(separator)


def _looks_cut(cell: str, above: list[str]) -> bool:
    """Whether a file's very last cell is only the beginning of one like those above it."""
    if not above or cell in above:
        return False
    if (
        cell.count("(") > cell.count(")")
        or cell.count('"') % 2
        or re.search("[\udc80-\udcff]", cell)
    ):
        return True
    if re.fullmatch(r"-?\d*", cell):
        wholes = [len(re.split("[.,]", other)[0]) for other in above if other]
        # A clock never loses a digit, though it may just have gained one.
        is_clock = len(set(above)) == len(above) and wholes == sorted(wholes)
        return len(cell) < (max if is_clock else min)(wholes, default=0)
    return not re.fullmatch(r"-?\d*[.,]\d+", cell) and any(o.startswith(cell) for o in above)
