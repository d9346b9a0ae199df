"""The notes that stand in a file's rows: our own, and the messages of other programs."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats import notes
from ivt_stream.formats.read.cells import changes
from ivt_stream.formats.read.clock import Clock
from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.formats.read.run_notes import run_notes
from ivt_stream.items import Mark, Note

#: Notes, each with the index of the sample that it comes before.
Placed: TypeAlias = list[tuple[int, Note]]


def _with_index(rows: pl.DataFrame, wanted: NDArray[np.bool_]) -> pl.DataFrame:
    """The wanted rows, each with the number of samples above it."""
    places = np.flatnonzero(wanted)
    others_above = np.flatnonzero(~rows["is_sample"].to_numpy()).searchsorted(places)
    return rows[places].hstack([pl.Series("index", places - others_above)])


def _filled(cells: pl.Series) -> NDArray[np.bool_]:
    return cells.is_not_null().to_numpy()


def own_notes(rows: pl.DataFrame) -> Placed:
    if "notes" not in rows or rows["notes"].null_count() == len(rows):
        return []
    cells = _with_index(rows, _filled(rows["notes"])).select("index", "notes", "line").rows()
    return [(index, note) for index, cell, line in cells for note in notes.decode(cell, line)]


class Messages:
    """Makes markers of the events in a recording's rows."""

    def __init__(self, clock: Clock, dialect: Dialect) -> None:
        self._clock, self._dialect = clock, dialect
        self._previous: str | None = None

    def marks(self, rows: pl.DataFrame) -> list[tuple[int, Mark]]:
        if "event" not in rows or rows.is_empty():
            return []
        texts, previous = rows["event"], self._previous
        self._previous = texts[-1]
        if texts.null_count() == len(rows):
            return []
        wanted = ~rows["is_sample"].to_numpy()
        if self._dialect.messages_beside_samples:
            # A message that was filled down over the samples after it counts once.
            wanted |= np.r_[texts[0] != previous, changes(texts)[1:]]
        events = _with_index(self._timed(rows), wanted & _filled(texts))
        if (untimed := events["time"].is_null()).any():
            raise UserError(f"line {events['line'].filter(untimed)[0]} has an event but no time")
        words = events.select(key for key in ("event", "event_value") if key in events).rows()
        times = self._clock.microseconds(events)
        return [
            (index, Mark(int(time_us), " ".join(filter(None, parts))))
            for index, time_us, parts in zip(events["index"], times, words, strict=True)
        ]

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Where events stand among the samples, one without a time takes that of its neighbour."""
        times = rows["time"].fill_nan(None)
        if times.null_count() and not self._dialect.messages_last:
            times = times.forward_fill().backward_fill()
        return rows.with_columns(times)


class LateMarks:
    """Deals markers that a file holds after its samples out to the blocks, by their times."""

    def __init__(self, marks: Iterable[Mark]) -> None:
        self._marks = sorted(marks, key=lambda mark: mark.time_us)
        self._times = np.array([mark.time_us for mark in self._marks], np.int64)
        self._dealt = 0

    def among(self, time_us: NDArray[np.int64]) -> Placed:
        if not len(time_us):
            return []
        start = self._dealt
        self._dealt = max(start, int(self._times.searchsorted(time_us[-1], "right")))
        indices = time_us.searchsorted(self._times[start : self._dealt])
        return list(zip(indices.tolist(), self._marks[start : self._dealt], strict=True))

    def rest(self) -> list[Note]:
        return list(self._marks[self._dealt :])


class RunNotes:
    """Deals the notes that lie beside a recorded run's samples out to its blocks."""

    def __init__(self, path: Path) -> None:
        self._notes: Iterator[tuple[int, Note]] = run_notes(path)
        self._next = next(self._notes, None)
        self._samples_dealt = 0

    def among(self, count: int) -> Placed:
        found = []
        while self._next and (index := self._next[0] - self._samples_dealt) < count:
            found.append((max(index, 0), self._next[1]))
            self._next = next(self._notes, None)
        self._samples_dealt += count
        return found

    def rest(self) -> list[Note]:
        return [note for _, note in chain([self._next], self._notes)] if self._next else []
