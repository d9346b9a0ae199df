"""What a file says about its samples besides gaze: their true labels and their stimulus."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.cells import says, tidy, translate
from ivt_stream.formats.columns import plain
from ivt_stream.samples import Label

#: A true label's code is a `Label`, or one of these two, which the filter never gives.
BLINK, UNLABELLED = len(Label), len(Label) + 1
TRUE_NAMES = (*(label.name for label in Label), "Blink")

_CODES = {plain(name): code for code, name in enumerate(TRUE_NAMES)}
_CODES["unknowneyemovement"] = UNLABELLED


def true_labels(rows: pl.DataFrame) -> NDArray[np.int8]:
    """The codes of these sample rows. Refuses labels that cannot serve as a truth."""
    if "gt_event_type" not in rows:
        raise UserError(
            "it has no true labels (a column Eye movement type, gt_event_type or gt_sample_type)"
        )
    if any(plain(name).startswith("raw") for name in filter_names(rows)):
        raise UserError(
            "its labels come from Pro Lab's Raw filter, which calls every valid sample a "
            "fixation, so they are no truth; export it with an I-VT filter"
        )
    cells = tidy(rows["gt_event_type"])
    codes = translate(cells, lambda text: _CODES.get(plain(text), -1), pl.Int8)
    found: NDArray[np.int8] = codes.fill_null(UNLABELLED).to_numpy()
    if (found < 0).any():
        row = int(found.argmin())
        raise UserError(
            f"line {rows['line'][row]}: the label {cells[row][:40]!r} is none of "
            f"{', '.join(TRUE_NAMES)}; rename it, or empty such cells to leave them unscored"
        )
    return found


def filter_names(rows: pl.DataFrame) -> list[str]:
    """The Pro Lab filters that labelled these rows, where the file names them."""
    return (
        tidy(rows["filter_name"].unique()).drop_nulls().to_list() if "filter_name" in rows else []
    )


def is_calibration(rows: pl.DataFrame) -> NDArray[np.bool_]:
    if "stimulus" not in rows:
        return np.zeros(len(rows), bool)
    return says(rows["stimulus"], "eyetrackercalibration").to_numpy()


def lacks_stimulus(rows: pl.DataFrame) -> NDArray[np.bool_]:
    """A file without the column says nothing about stimuli, so none of its rows lacks one."""
    return (
        tidy(rows["stimulus"]).is_null().to_numpy()
        if "stimulus" in rows
        else np.zeros(len(rows), bool)
    )
