"""What a file says about its samples besides gaze: their true labels and their stimulus."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.read.cells import says, tidy, translate
from ivt_stream.formats.read.columns import SIDES, plain
from ivt_stream.samples import Label, Samples

#: A true label's code is a `Label`, or one of these two, which the filter never gives.
BLINK, UNLABELLED = len(Label), len(Label) + 1
TRUE_NAMES = (*(label.name for label in Label), "Blink")

_CODES = {plain(name): code for code, name in enumerate(TRUE_NAMES)}
_CODES["unknowneyemovement"] = UNLABELLED

_RAW_NAME = re.compile(r"^raw|\braw\b", re.IGNORECASE)

#: Rows have this column where their labels look like the Raw filter's, whatever it is called.
_RAW_SIGN = "has_raw_labels"

#: Gaze that moves this far in this time makes a saccade: over three times I-VT's usual threshold.
_SACCADE_DEG, _SACCADE_S = 2.0, 0.02


class RawFilterWatch:
    """Notices labels that know no saccades, in an export that lacks the filter's name."""

    def __init__(self, rate_hz: float) -> None:
        self._span = max(round(_SACCADE_S * rate_hz), 1)
        self._has_saccades = False
        self._called_fixation = self._called_otherwise = 0

    def marked(self, rows: pl.DataFrame, samples: Samples) -> pl.DataFrame:
        """The rows of these samples, such that `true_labels` refuses them if it has to."""
        if self._has_saccades or "gt_event_type" not in rows or len(rows) <= self._span:
            return rows
        self._has_saccades = bool(says(rows["gt_event_type"], "saccade").any())
        if self._has_saccades:
            return rows
        span, fixations = self._span, says(rows["gt_event_type"], "fixation")
        others = np.cumsum(~fixations)
        within_fixation = fixations[:-span] & (others[span:] == others[:-span])
        for side in SIDES:
            x, y, z = (samples[side][field] for field in ("gaze_x_mm", "gaze_y_mm", "eye_z_mm"))
            moves = np.hypot(x[span:] - x[:-span], y[span:] - y[:-span]) / z[span:]
            is_fast = moves > np.radians(_SACCADE_DEG)
            self._called_fixation += int(np.count_nonzero(is_fast & within_fixation))
            self._called_otherwise += int(np.count_nonzero(is_fast & ~within_fixation))
        is_raw = self._called_fixation > max(3 * span, 10 * self._called_otherwise)
        return rows.with_columns(pl.lit(True).alias(_RAW_SIGN)) if is_raw else rows


def true_labels(rows: pl.DataFrame) -> NDArray[np.int8]:
    """The codes of these sample rows. Refuses labels that cannot serve as a truth."""
    if "gt_event_type" not in rows:
        raise UserError(
            "it has no true labels (a column Eye movement type, gt_event_type or gt_sample_type)"
        )
    if _RAW_SIGN in rows or any(_RAW_NAME.search(name) for name in filter_names(rows)):
        raise UserError(
            "its labels come from the Raw filter, or from one like it, which calls every valid "
            "sample a fixation, so they are no truth; export it with an I-VT filter"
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
    return says(rows["stimulus"], "eyetrackercalibration")


def lacks_stimulus(rows: pl.DataFrame) -> NDArray[np.bool_]:
    """A file without the column says nothing about stimuli, so none of its rows lacks one."""
    return (
        tidy(rows["stimulus"]).is_null().to_numpy()
        if "stimulus" in rows
        else np.zeros(len(rows), bool)
    )
