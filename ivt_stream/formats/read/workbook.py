"""An xlsx workbook's sheet of gaze as tab-separated text, line for row."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import fastexcel
import polars as pl

from ivt_stream.errors import UserError
from ivt_stream.formats.read.layout import CERTAIN, MAX_TITLE_ROWS

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_CELLS = 120_000_000

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_MEND = "export or save it as TSV, which has no such limit"


def sheet_as_text(path: Path, score: Callable[[Sequence[str]], int]) -> bytes:
    """`score` says how much a row of cells looks like the header."""
    try:
        _check_size(path)
        book = fastexcel.read_excel(path)
        found: dict[str, pl.DataFrame] = {}
        best = 0
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            frame = sheet.to_polars()
            top = frame.head(MAX_TITLE_ROWS + 1).fill_null("").rows()
            points = max(map(score, top), default=0)
            if points > best:
                found, best = {}, points
            if points == best:
                found[name] = frame
    except (zipfile.BadZipFile, zlib.error, EOFError, fastexcel.FastExcelError) as error:
        reason = str(error).splitlines()[0] if str(error) else "it ends early"
        raise UserError(f"it cannot be read as an xlsx workbook ({reason})") from None
    if best >= CERTAIN and len(found) > 1:
        raise UserError(f"the sheets {', '.join(found)} all hold gaze; save each as its own file")
    text = io.BytesIO()
    for frame in list(found.values())[:1]:
        frame.write_csv(text, separator="\t", include_header=False)
    return text.getvalue()


def _check_size(path: Path) -> None:
    """A workbook is read whole, and its sheets as full rectangles."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(
                f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB, the limit; {_MEND}"
            )
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            with archive.open(name) as part:
                if corner := _DIMENSION.search(part.read(4096)):
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                    if width * int(corner[2]) > MAX_CELLS:
                        raise UserError(
                            f"a sheet spans more than {MAX_CELLS:,} cells, the limit; {_MEND}"
                        )
