"""Whether a last row is a whole sample. It may be cut short, or hold a spreadsheet's sums."""

import re
from collections.abc import Sequence

from ivt_stream.formats.notes import ENDING
from ivt_stream.formats.read.columns import TEXTS, VARIABLE
from ivt_stream.formats.read.lines import without_empty_end

#: A sample is the same sample without a value for one of these.
_MAY_BE_EMPTY = ("pupil_", "openness_", "event", "stimulus", "gt_", "notes", VARIABLE)

_SUMMARY = re.compile(r"\W*((grand |sub)?totals?|sum|summe|gesamt|average|mean)\W*", re.IGNORECASE)


def sums_up(cells: list[str], above: list[str]) -> bool:
    """Its numbers would pass for a sample, long after the others."""
    return cells[:1] != above[:1] and bool(cells and _SUMMARY.fullmatch(cells[0]))


def lacks_cells(cells: list[str], above: Sequence[list[str]]) -> bool:
    """For a row with too few cells. Editors strip the separators from the end of a file."""
    return not any(len(without_empty_end(row)) == len(cells) for row in above)


def ends_early(cells: list[str], above: Sequence[list[str]], key: str | None) -> bool:
    """Whether the last cell, which is in the column of `key`, is only the beginning of one."""
    cell, place = cells[-1], len(cells) - 1
    others = [row[place] for row in above if len(row) > place]
    if key == "notes" and cell and (not cell.endswith(ENDING) or cell.startswith('"')):
        return True
    if cell.count('"') % 2 or re.search("[\udc80-\udcff]", cell):
        return True
    if key is None or not others or cell in others:
        return False
    if not cell:
        # Where an eye is lost in the last row, other cells empty with this one.
        emptied = sum(bool(old) and not new for old, new in zip(above[-1], cells, strict=False))
        return emptied < 2 and not key.startswith(_MAY_BE_EMPTY)
    if key in TEXTS or key.startswith(VARIABLE):
        return key != "event" and others[-1].startswith(cell) and not cell[-1].isdigit()
    if re.fullmatch(r"-?\d+", cell):
        return _lost_digits(cell, others[-1], is_clock=key in ("time", "device_time_us"))
    if cell.count("(") > cell.count(")"):
        return True
    return not re.fullmatch(r"-?\d*[.,]\d+", cell) and any(o.startswith(cell) for o in others)


def _lost_digits(cell: str, before: str, is_clock: bool) -> bool:
    whole = re.split("[.,]", before.strip())[0]
    missing = len(whole) - len(cell)
    if missing <= 0 or not re.fullmatch(r"-?\d{1,18}", whole):
        return False
    # A clock never loses a digit. A measure does, and then is not a tenth of the one before.
    return is_clock or abs(int(cell) - int(whole) / 10**missing) <= max(1, abs(int(cell)) / 10)
