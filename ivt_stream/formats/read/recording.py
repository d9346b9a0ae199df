"""One recording of a table, as a set-up and then blocks of samples with their notes."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read import plausibility
from ivt_stream.formats.read.annotations import RawFilterWatch
from ivt_stream.formats.read.clock import Clock
from ivt_stream.formats.read.facts import NUMBER
from ivt_stream.formats.read.faults import naming, reading
from ivt_stream.formats.read.gaze import Gaze
from ivt_stream.formats.read.parts import Parts
from ivt_stream.formats.read.points import Points, find_points
from ivt_stream.formats.read.row_notes import LateMarks, Messages, Placed, RunNotes, own_notes
from ivt_stream.formats.read.rows import Part
from ivt_stream.formats.read.text import Chunk
from ivt_stream.formats.read.trials import Trials
from ivt_stream.items import Item, Mark
from ivt_stream.samples import Samples, Setup

#: The clock is read from this many samples.
HEAD_SAMPLES = 5000

#: Chunks that are kept while looking ahead. To look further, the file is read a second time.
_CHUNKS_KEPT = 12

#: Told the share of the file that has been read.
Progress = Callable[[float], None]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Block:
    """Samples with their rows of the file. Each of `notes` comes before the sample at its index."""

    samples: Samples
    notes: Placed
    rows: pl.DataFrame
    chunk: Chunk

    def items(self) -> Iterator[Item]:
        start = 0
        for index, note in self.notes:
            if index > start:
                yield self.samples[start:index]
            start = index
            yield note
        if start < len(self.samples):
            yield self.samples[start:]

    def only(self, wanted: NDArray[np.bool_]) -> "Block":
        """Some of the samples, and all of the notes."""
        if wanted.all():
            return self
        places = np.r_[0, wanted.cumsum()]
        moved = [(int(places[index]), note) for index, note in self.notes]
        return Block(self.samples[wanted], moved, self.rows.filter(wanted), self.chunk)


class _Head(NamedTuple):
    rows: pl.DataFrame
    #: The set-up that a file of ours has before its first sample.
    declared: Setup | None


class Recording:
    """`kept` are its first parts, and `rest` is the table's pass from there on."""

    def __init__(self, table: Parts, kept: deque[Part], rest: Iterator[Part]) -> None:
        self.table, self.name = table, kept[0].recording
        self.participant, self.session = kept[0].owner.participant, kept[0].owner.session
        self._probe, self._kept = table.probe, kept
        self._rest: Iterator[Part] | None = rest
        self._gazes: dict[str, Gaze] = {}

    @property
    def place(self) -> str:
        """How a message names this recording."""
        # A name such as "gaze (2)" is one of several in a file that does not name them.
        named = "recording" in self.table.columns or self.name.endswith(")")
        return f"{self.table.path}: recording {self.name}" if named else str(self.table.path)

    @cached_property
    def setup(self) -> Setup:
        return self.setup_for(self.table.settings)

    def setup_for(self, settings: Settings) -> Setup:
        """Under other filter settings, of which the choice of eyes and of the interval matter."""
        with reading(self.table.path), naming(self.place):
            rate_hz, geometry = self._clock(settings).rate_hz, self._gaze(settings).geometry
            return Setup(rate_hz, geometry.screen, geometry.channels)

    @property
    def accuracy_deg(self) -> float | None:
        """What the validation of the program that recorded it came to, if the file says."""
        with reading(self.table.path):
            cells = self._head.rows.get_column("accuracy_deg", default=pl.Series([]))
        found = re.fullmatch(rf"\s*{NUMBER}\s*", str(cells.drop_nulls().first()))
        return float(found[1].replace(",", ".")) if found else None

    def items(self) -> Iterator[Item]:
        yield self.setup
        for block in self.blocks():
            yield from block.items()

    def blocks(self, progress: Progress | None = None) -> Iterator[Block]:
        """Everything after `setup`, a chunk of the file at a time. The last may have only notes.

        A fault that only the whole recording shows is raised at its end.
        """
        blocks = self._blocks()
        while True:
            with reading(self.table.path):
                block = next(blocks, None)
            if block is None:
                return
            yield block
            if progress:
                progress(block.chunk.done)

    def detach(self) -> None:
        """The table's pass has moved on, so further reading starts a pass of its own."""
        self._kept, self._rest = deque(), None

    def _blocks(self) -> Iterator[Block]:
        settings, setup, dialect = self.table.settings, self.setup, self._probe.dialect
        decoder = self._decoder(settings, self._gaze(settings))
        messages = Messages(decoder.clock, dialect)
        late_marks = LateMarks(self._late_marks(decoder.clock))
        trials, beside = Trials(self._head.rows, setup.rate_hz), RunNotes(self.table.path)
        labels = RawFilterWatch(setup.rate_hz)
        kept, rest = self._kept, self._rest or self.table.parts_of(self.name)
        self.detach()
        opening, block = self._head.declared is not None, None
        for part in chain((kept.popleft() for _ in range(len(kept))), rest):
            rows = part.samples()
            samples = decoder.samples(rows)
            notes: Placed = []
            for index, note in own_notes(part.rows):
                if isinstance(note, Setup):
                    note = replace(note, screen=settings.screen(note.screen))
                    if opening and note == setup:
                        opening = False
                        continue
                notes.append((index, note))
            notes += [] if dialect.messages_last else messages.marks(part.rows)
            notes += late_marks.among(samples["time_us"]) + trials.among(rows, samples["time_us"])
            notes += beside.among(len(samples))
            notes.sort(key=lambda pair: pair[0])
            block = Block(samples, notes, labels.marked(rows, samples), part.chunk)
            yield block
        with naming(self.place):
            decoder.check()
        if decoder.times.goes_back_for_good() and not self._head.declared:
            log.warning(
                "%s: its times jump back. If the rows were sorted by another column, sort them "
                "by time",
                self.place,
            )
        if block and (last := [*late_marks.rest(), *trials.rest(), *beside.rest()]):
            at_end: Placed = [(0, note) for note in last]
            yield Block(block.samples[:0], at_end, block.rows.clear(), block.chunk)

    def _late_marks(self, clock: Clock) -> Iterator[Mark]:
        dialect = self._probe.dialect
        if dialect.messages_last and (dialect.has_asides or "event" in self.table.columns):
            messages = Messages(clock, dialect)
            for part in self._ahead(only_messages=True):
                yield from (mark for _, mark in messages.marks(part.rows))

    def _ahead(self, only_messages: bool = False) -> Iterator[Part]:
        """All parts, without using them up."""
        yield from list(self._kept)
        while self._rest and len(self._kept) < _CHUNKS_KEPT:
            if (part := next(self._rest, None)) is None:
                return
            self._kept.append(part)
            yield part
        yield from islice(self.table.parts_of(self.name, only_messages), len(self._kept), None)

    @cached_property
    def _head(self) -> _Head:
        frames: list[pl.DataFrame] = []
        declared = None
        for part in self._ahead():
            if not any(map(len, frames)):
                setups = (n for i, n in own_notes(part.rows) if i == 0 and isinstance(n, Setup))
                declared = declared or next(setups, None)
            frames.append(part.samples())
            if sum(map(len, frames)) >= HEAD_SAMPLES:
                break
        return _Head(pl.concat(frames).head(HEAD_SAMPLES), declared)

    @cached_property
    def _points(self) -> Points:
        probe, is_ours = self._probe, self._head.declared is not None
        stated_unit = probe.facts.gaze_unit and probe.facts.gaze_unit.lower()
        return find_points(probe.columns, probe.dialect, self.table.settings, stated_unit, is_ours)

    def _clock(self, settings: Settings) -> Clock:
        head, declared = self._head
        xs = [self._points.of(head, side)[0] for side in self._points.keys]
        moved = (abs(np.diff(xs)) > 0).sum(axis=0) > 0
        rate_hz = declared.rate_hz if declared else None
        return Clock(head, moved, self._probe, settings.dt_calculation_method, rate_hz)

    def _gaze(self, settings: Settings) -> Gaze:
        if settings.eye not in self._gazes:
            ahead = (part.samples() for part in self._ahead())
            gaze = Gaze(ahead, self._points, self._probe, settings, self._head.declared)
            self._check_ahead(self._decoder(settings, gaze))
            self._gazes[settings.eye] = gaze
        return self._gazes[settings.eye]

    def _check_ahead(self, decoder: "_Decoder") -> None:
        """Refuse before any result if the beginning looks wrong and the whole bears that out."""
        count = 0
        for part in self._ahead():
            for rows in part.samples().iter_slices(HEAD_SAMPLES):
                count += len(decoder.samples(rows))
                if count >= HEAD_SAMPLES and not decoder.fault():
                    return
        decoder.check()

    def _decoder(self, settings: Settings, gaze: Gaze) -> "_Decoder":
        origin_by = "user" if settings.gaze_origin else self._probe.dialect.origin and "program"
        return _Decoder(self._clock(settings), gaze, self._points, origin_by)


class _Decoder:
    """Makes samples of a recording's rows, in order, and shows them to the plausibility check."""

    def __init__(self, clock: Clock, gaze: Gaze, points: Points, origin_by: str | None) -> None:
        self.clock, self._gaze, self._points = clock, gaze, points
        geometry = gaze.geometry
        self.times = plausibility.Times(
            clock.rate_hz, clock.header, clock.device_header, points.as_written
        )
        self._positions = plausibility.Positions(
            points, geometry.frame, geometry.screen, geometry.usual_distance_mm, origin_by
        )

    def samples(self, rows: pl.DataFrame) -> Samples:
        time_us, device_us = self.clock.times(rows)
        samples = self._gaze.samples(rows, time_us, device_us)
        x, _ = self._points.of(rows, next(iter(self._points.keys)))
        self.times.add(time_us, x, rows["line"].to_numpy())
        if not self._points.as_written:
            self._positions.add(samples)
        return samples

    def fault(self) -> str | None:
        return self.times.fault() or self._positions.fault()

    def check(self) -> None:
        if fault := self.fault():
            raise UserError(fault)
