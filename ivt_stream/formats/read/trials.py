"""Trials from a column that numbers them, with the experiment's own columns as their variables."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.formats.read.cells import changes, tidy
from ivt_stream.formats.read.columns import VARIABLE
from ivt_stream.formats.read.row_notes import Placed
from ivt_stream.items import BeginTrial, EndTrial, Mark, Note
from ivt_stream.messages.study import Variables

#: A column that changes in more than this share of the rows is a measure, and not a variable.
_MAX_CHANGES = 0.1
#: A variable that takes more values than this in one trial has none that describes the trial.
_MAX_VALUES = 10


class Trials:
    """A variable that changes within a trial gives a marker, and ends as a list of its values.

    `head` is the recording's first sample rows.
    """

    def __init__(self, head: pl.DataFrame, rate_hz: float) -> None:
        self._keys = [
            key
            for key in head.columns
            if key.startswith(VARIABLE) and changes(head[key]).sum() <= _MAX_CHANGES * len(head) + 3
        ]
        self._interval_us = round(1e6 / rate_hz)
        self._trial: str | None = None
        #: The cells of the latest row, and each variable's values in the open trial.
        self._cells: dict[str, str | None] = dict.fromkeys(self._keys)
        self._values: dict[str, list[str]] = {}
        self._at_start: Variables = {}
        self._last_us = 0

    def among(self, rows: pl.DataFrame, time_us: NDArray[np.int64]) -> Placed:
        keys = ["trial", *self._keys] if "trial" in rows else self._keys
        if not keys or rows.is_empty():
            return []
        indices = np.flatnonzero(np.any([changes(rows[key]) for key in keys], axis=0))
        table = pl.DataFrame([tidy(rows[key][indices]) for key in keys])
        found: Placed = []
        for index, cells in zip(indices.tolist(), table.iter_rows(named=True), strict=True):
            if index:
                self._last_us = int(time_us[index - 1])
            found += [(index, note) for note in self._at_row(cells, int(time_us[index]))]
        self._last_us = int(time_us[-1])
        return found

    def rest(self) -> list[Note]:
        return self._end(self._last_us + self._interval_us)

    def _at_row(self, cells: dict[str, str | None], time_us: int) -> list[Note]:
        notes: list[Note] = []
        trial = cells.pop("trial", None)
        is_new = trial != self._trial
        if is_new:
            notes += self._end(min(self._last_us + self._interval_us, max(time_us, self._last_us)))
            self._trial, self._values = trial, {key: [] for key in cells}
        for key, values in self._values.items():
            if (cell := cells[key]) and cell not in values and len(values) <= _MAX_VALUES:
                values.append(cell)
        if is_new and trial is not None:
            self._at_start = self._variables()
            notes.append(BeginTrial(time_us, trial, self._at_start))
        else:
            notes += [
                Mark(time_us, f"{key.removeprefix(VARIABLE)} {cell}")
                for key, cell in cells.items()
                if cell and cell != self._cells[key]
            ]
        self._cells = cells
        return notes

    def _end(self, time_us: int) -> list[Note]:
        if self._trial is None:
            return []
        ended = self._variables().items()
        return [EndTrial(time_us, {k: v for k, v in ended if v != self._at_start[k]})]

    def _variables(self) -> Variables:
        return {key.removeprefix(VARIABLE): _value(texts) for key, texts in self._values.items()}


def _value(texts: list[str]) -> str | int | float | None:
    """A number where that loses nothing: 007 stays text."""
    if not 1 <= len(texts) <= _MAX_VALUES:
        return None
    text = ", ".join(texts)
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})\.[0-9]+", text) else text
