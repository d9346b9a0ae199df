"""A file as lines of text, and a line as cells."""

import csv
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ivt_stream.errors import UserError

#: A recorded run holds its areas of interest on one line: 1 MiB of JSON, escaped and quoted.
MAX_LINE_CHARS = 2**22

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))


@dataclass(frozen=True)
class TextFile:
    """`content` stands in for what is on the disk, as the text of a workbook does."""

    path: Path
    content: bytes | None = None

    @contextmanager
    def open(self) -> Iterator[tuple[TextIO, Callable[[], float]]]:
        """The text, and a function that tells the share of it that has been read."""
        with self.path.open("rb") if self.content is None else io.BytesIO(self.content) as stored:
            is_packed = stored.read(2) == b"\x1f\x8b"
            size = stored.seek(0, io.SEEK_END)
            stored.seek(0)
            source = gzip.GzipFile(fileobj=stored) if is_packed else stored
            try:
                # Bad bytes are reported later, where their line is known and a cut-off row is gone.
                with io.TextIOWrapper(source, "utf-8-sig", "surrogateescape") as text:
                    yield text, lambda: stored.tell() / size
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise UserError(f"its gzip packing is damaged ({error})") from None


def read_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARS + 2):
        check_length(len(line) - 1, None)
        yield line


def check_length(length: int, number: int | None) -> None:
    if length > MAX_LINE_CHARS:
        where = f"line {number}" if number else "a line"
        raise UserError(f"{where} is longer than {MAX_LINE_CHARS:,} characters, the limit")


def encode(text: str, line: int) -> bytes:
    """`line` is the number of the text's first line."""
    try:
        if (bad := text.find("\0")) < 0:
            return text.encode()
    except UnicodeEncodeError as error:
        bad = error.start
    number = line + text.count("\n", 0, bad)
    raise UserError(f"line {number} is not UTF-8 text; save the table as UTF-8, or as xlsx")


def split(line: str, separator: str) -> list[str]:
    """A line's cells. Pro Lab does not quote, so a quote that wraps no cell is plain text."""
    if '"' in line:
        try:
            return next(csv.reader([line], delimiter=separator, strict=True))
        except csv.Error:
            pass
    return line.rstrip("\n").split(separator)


def without_empty_end(cells: list[str]) -> list[str]:
    return cells[: next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)]
