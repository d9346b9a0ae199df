"""The lines between the rows of a log: messages, reports, and the header of a further table."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ivt_stream.formats.read.layout import Layout
from ivt_stream.formats.read.lines import split, without_empty_end

_NUMBER = re.compile(r"\s*([-+]?\d+([.,]\d*)?(e[-+]?\d+)?|nan)\s*", re.IGNORECASE)


class Aside(NamedTuple):
    """Only a message has a time, which is in the unit of the time column."""

    line: int
    kind: Literal["message", "remark", "header"]
    text: str
    time: float | None = None


def read_aside(text: str, line: int, layout: Layout) -> Aside | None:
    """None for a row of the table, which may be a damaged one."""
    cells = without_empty_end(split(text, layout.separator))
    if [cell.strip() for cell in cells] == layout.header[: layout.named]:
        return Aside(line, "header", text)
    if _is_row(cells):
        return None
    if not cells or not _NUMBER.fullmatch(cells[0]):
        return Aside(line, "remark", text)
    # A time alone is a message without words.
    words = layout.separator.join(cells[1:]).strip(layout.separator).strip()
    return Aside(line, "message" if words else "remark", words, float(cells[0].replace(",", ".")))


def _is_row(cells: Sequence[str]) -> bool:
    """A message that holds the separator has some cells too, but begins with a word."""
    if len(cells) > 1 and cells[1].strip() and not _NUMBER.fullmatch(cells[1]) and len(cells) < 7:
        return False
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells[1:]) > 1
