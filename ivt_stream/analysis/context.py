"""The columns that say what went on when a final event began."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.analysis.logbook import Logbook


def context(book: Logbook, start_us: NDArray[np.int64]) -> pl.DataFrame:
    """A row for each of the events' starts, which are on the logbook's axis."""
    # An event starts halfway between two samples, and belongs where its first sample does.
    sample_us = start_us + round(book.interval_us / 2)
    stimuli = [(book.time_of(each.moment), each.name) for each in book.stimuli]
    markers = [(book.time_of(moment), text) for moment, text in book.markers]
    numbers: list[tuple[int, int | None]] = []
    names: list[tuple[int, str | None]] = []
    for first, last, trial in book.trials:
        numbers += [(book.time_of(first), trial.trial), (book.time_of(last), None)]
        names += [(book.time_of(first), trial.name), (book.time_of(last), None)]
    calibrations = [
        switch
        for span in book.calibration_spans()
        for switch in ((span.start_us, True), (span.end_us, False))
    ]
    return pl.DataFrame(
        {
            "trial": _latest(numbers, sample_us, pl.Int64),
            "trial_name": _latest(names, sample_us, pl.String),
            "stimulus": _latest(stimuli, sample_us, pl.String),
            "marker": _latest(sorted(markers, key=lambda pair: pair[0]), start_us, pl.String),
            "calibration": _latest(calibrations, sample_us, pl.Boolean).fill_null(False),
        }
    )


def _latest(
    changes: Sequence[tuple[int, Any]], time_us: NDArray[np.int64], dtype: type[pl.DataType]
) -> pl.Series:
    """At each time, the value of the last change up to then. Before the first it is null."""
    # A change that is stamped before those above it cuts them short.
    since_us = np.array([since_us for since_us, _ in changes], np.int64)
    since_us = np.minimum.accumulate(since_us[::-1])[::-1]
    values = pl.Series([None, *(value for _, value in changes)], dtype=dtype)
    return values.gather(np.searchsorted(since_us, time_us, side="right"))
