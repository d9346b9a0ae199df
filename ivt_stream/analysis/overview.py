"""A recording boiled down to what a picture can show: its events, and its samples in bins."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.analysis.driving import pipeline_for, without_areas
from ivt_stream.errors import UserError
from ivt_stream.formats.read.annotations import UNLABELLED, true_labels
from ivt_stream.formats.read.reader import Progress, Recording, naming
from ivt_stream.items import Item
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import BlinkEnd, End, Timeline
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
    blinks_s: list[tuple[float, float]] = field(default_factory=list)

    def after_holes(self) -> NDArray[np.intp]:
        """The bins before which samples are missing."""
        apart_s = self.bins.low[0, 1:] - self.bins.high[0, :-1]
        return np.flatnonzero(apart_s > max(HOLE_INTERVALS * self.step_s, self.bins.width_s)) + 1


class _Collector:
    """Fills an overview with what lies between two of its times."""

    def __init__(self, view: Overview, start_s: float, end_s: float) -> None:
        self._view, self._start_s, self._end_s = view, start_s, end_s
        self._true_labels: NDArray[np.int8] = np.empty(0, np.int8)
        self._ends: list[End] = []
        self._blinks_us: list[tuple[int, int]] = []
        self._shown_ids = set[int]()
        self._first_us = self._shift_us = self.elapsed_us = 0
        self._last_us: int | None = None

    def expect(self, true_labels: NDArray[np.int8]) -> None:
        """Those of samples whose found labels come later."""
        self._true_labels = np.r_[self._true_labels, true_labels]

    def add_events(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, End):
                self._ends.append(event)
            elif isinstance(event, BlinkEnd):
                shift_us = self._shift_us
                self._blinks_us.append((event.start_us + shift_us, event.end_us + shift_us))
            elif isinstance(event, Timeline):
                self._shift_us += event.previous_end_us - event.start_us

    def add_samples(self, rows: NDArray[np.void]) -> None:
        """The rows of `take_labels`. They settle which of the events so far are shown."""
        true, self._true_labels = np.split(self._true_labels, [len(rows)])
        if len(used := np.flatnonzero(rows["time_us"] != NO_TIME)):
            time_s = self._seconds(rows["time_us"][used])
            inside = (time_s >= self._start_s) & (time_s <= self._end_s)
            if len(used := used[inside]):
                measures = (rows[name][used] for name in ("x_mm", "y_mm", "velocity"))
                values = np.array([time_s[inside], *measures])
                self._view.bins.add(values, rows["event_label"][used], true[used])
                ids = rows["event_id"][used]
                self._shown_ids.update(ids[np.diff(ids, prepend=-1) != 0].tolist())
        self._view.ends += [end for end in self._ends if end.id in self._shown_ids]
        for start_us, end_us in self._blinks_us:
            first_s, last_s = (start_us - self._first_us) / 1e6, (end_us - self._first_us) / 1e6
            if first_s <= self._end_s and last_s >= self._start_s:
                self._view.blinks_s.append((first_s, last_s))
        self._ends, self._blinks_us = [], []

    def _seconds(self, time_us: NDArray[np.int64]) -> Floats:
        if self._last_us is None:
            self._first_us = self._last_us = int(time_us[0])
        steps_us = np.diff(time_us, prepend=self._last_us)
        steps_us[steps_us < 0] = round(self._view.step_s * 1e6)
        passed_us = self.elapsed_us + steps_us.cumsum()
        self._last_us, self.elapsed_us = int(time_us[-1]), int(passed_us[-1])
        time_s: Floats = passed_us / 1e6
        return time_s


def overview(recording: Recording, start_s: float, end_s: float, progress: Progress) -> Overview:
    table = recording.table
    pipeline = pipeline_for(recording, without_areas(table.settings), labels=True)
    step_us = round(1e6 / recording.setup.rate_hz)
    view = Overview(
        " – ".join(dict.fromkeys([table.path.stem, recording.name])),
        recording.setup.screen,
        table.settings.threshold,
        step_us / 1e6,
        Bins(step_us / 4e6),
        "gt_event_type" in table.columns,
    )
    collector = _Collector(view, start_s, end_s)

    def items() -> Iterator[Item]:
        for block in recording.blocks(progress):
            collector.expect(_truth(view, block.rows, recording.place))
            yield from block.items()
            collector.add_samples(pipeline.engine.take_labels())

    with naming(recording.place):
        for _, events in pipeline.run(items()):
            collector.add_events(events)
    collector.add_samples(pipeline.engine.take_labels())
    if not view.bins.low.size:
        raise UserError(
            f"{recording.place}: no sample lies between --start and --end, which count seconds "
            f"from its first sample; it lasts {collector.elapsed_us / 1e6:.3f} s"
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
