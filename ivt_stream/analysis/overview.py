"""A recording boiled down to what a picture can show: its events, and its samples in bins."""

import logging
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.analysis.classification import advance, start
from ivt_stream.engine import Labeller
from ivt_stream.errors import UserError
from ivt_stream.formats.annotations import UNLABELLED, true_labels
from ivt_stream.formats.reader import Progress, Recording, naming
from ivt_stream.messages.events import End
from ivt_stream.samples import HOLE_INTERVALS, NO_TIME, Label
from ivt_stream.screen import Screen

Floats = NDArray[np.float64]

#: More bins than a picture has pixels across.
MAX_BINS = 4000

log = logging.getLogger(__name__)


class Bins:
    """Samples in bins of equal time, which double in width whenever there are too many.

    `low` and `high` have a row for each of time, x, y and velocity. `counts` has one for each
    found label, and then one for each true label. A bin is a column.
    """

    def __init__(self, width_s: float) -> None:
        self.width_s = width_s
        self.low: Floats = np.empty((4, 0))
        self.high: Floats = np.empty((4, 0))
        self.counts: NDArray[np.int32] = np.empty((len(Label) + UNLABELLED + 1, 0), np.int32)

    def add(self, values: Floats, found: NDArray[np.int8], true: NDArray[np.int8]) -> None:
        marks = [found == code for code in Label] + [true == code for code in range(UNLABELLED + 1)]
        self.low, self.high = np.hstack([self.low, values]), np.hstack([self.high, values])
        self.counts = np.hstack([self.counts, marks])
        while len(starts := self._starts()) > MAX_BINS:
            self.width_s *= 2
        self.low = np.fmin.reduceat(self.low, starts, axis=1)
        self.high = np.fmax.reduceat(self.high, starts, axis=1)
        self.counts = np.add.reduceat(self.counts, starts, axis=1, dtype=np.int32)

    def _starts(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(np.floor(self.low[0] / self.width_s), prepend=-1))

    def commonest(self, true: bool) -> NDArray[np.intp]:
        counts = self.counts[len(Label) :] if true else self.counts[: len(Label)]
        codes: NDArray[np.intp] = counts.argmax(axis=0)
        return codes


@dataclass
class Overview:
    """Times are seconds from the first sample. After a jump back of the clock they run on."""

    title: str
    screen: Screen
    threshold: float
    step_s: float
    bins: Bins
    has_truth: bool
    ends: list[End] = field(default_factory=list)

    def after_holes(self) -> NDArray[np.intp]:
        """The bins before which samples are missing."""
        apart_s = self.bins.low[0, 1:] - self.bins.high[0, :-1]
        return np.flatnonzero(apart_s > max(HOLE_INTERVALS * self.step_s, self.bins.width_s)) + 1


def overview(recording: Recording, start_s: float, end_s: float, progress: Progress) -> Overview:
    table = recording.table
    labeller = start(Labeller, recording, table.settings)
    step_us = round(1e6 / recording.setup.rate_hz)
    view = Overview(
        " – ".join(dict.fromkeys([table.path.stem, recording.name])),
        recording.setup.screen,
        table.settings.threshold,
        step_us / 1e6,
        Bins(step_us / 4e6),
        "gt_event_type" in table.columns,
    )
    waiting: NDArray[np.int8] = np.empty(0, np.int8)
    shown = set[int]()
    last_us, elapsed_us = None, 0
    for block in chain(recording.blocks(progress), [None]):
        if block:
            waiting = np.r_[waiting, _truth(view, block.rows, recording.place)]
        with naming(recording.place):
            ends = [end for decided in advance(labeller, block) for end in decided.ends()]
        rows = labeller.take()
        true, waiting = waiting[: len(rows)], waiting[len(rows) :]
        used = np.flatnonzero(rows["time_us"] != NO_TIME)
        if len(used):
            time_us = rows["time_us"][used]
            passed = np.diff(time_us, prepend=time_us[0] if last_us is None else last_us)
            passed = elapsed_us + np.where(passed < 0, step_us, passed).cumsum()
            last_us, elapsed_us, time_s = time_us[-1], passed[-1], passed / 1e6
            inside = (time_s >= start_s) & (time_s <= end_s)
            if len(used := used[inside]):
                measures = (rows[name][used] for name in ("x_mm", "y_mm", "velocity"))
                values = np.array([time_s[inside], *measures])
                view.bins.add(values, rows["event_label"][used], true[used])
                ids = rows["event_id"][used]
                shown.update(ids[np.diff(ids, prepend=-1) != 0].tolist())
        view.ends += [end for end in ends if end.id in shown]
    if not view.bins.low.size:
        raise UserError(
            f"{recording.place}: no sample lies between --start and --end, which count seconds "
            f"from its first sample; it lasts {elapsed_us / 1e6:.3f} s"
        )
    return view


def _truth(view: Overview, rows: pl.DataFrame, place: str) -> NDArray[np.int8]:
    if view.has_truth:
        try:
            return true_labels(rows)
        except UserError as error:
            log.warning("%s: %s. They are not drawn", place, error)
            view.has_truth = False
    return np.full(len(rows), UNLABELLED, np.int8)
