"""Open any supported table, and stream its recordings in constant memory."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats import notes, runs
from ivt_stream.formats.clock import Clock
from ivt_stream.formats.columns import count_known, match
from ivt_stream.formats.gaze import Gaze, gaze_sources
from ivt_stream.formats.rows import Part, Splitter, read_rows
from ivt_stream.formats.text import Chunk, TextTable
from ivt_stream.samples import Item, Mark, Samples, Setup

#: The clock is read from this many samples.
HEAD_SAMPLES = 5000

#: Chunks that are kept while looking ahead. To look further, the file is read a second time.
_CHUNKS_KEPT = 12

#: Told the share of the file that has been read.
Progress = Callable[[float], None]

T = TypeVar("T")


@dataclass(frozen=True)
class Block:
    """Samples with their rows of the file. Each of `notes` comes before the sample at its index."""

    samples: Samples
    notes: list[tuple[int, notes.Note]]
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


class _NamedError(UserError):
    """Its message says already where the fault is."""


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Put the file's name before what is wrong with it."""
    try:
        yield
    except _NamedError:
        raise
    except UserError as error:
        raise _NamedError(f"{where}: {error}") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with naming(path), np.errstate(invalid="ignore", over="ignore"):
            yield
    except OSError as error:
        raise _NamedError(f"cannot read {path}: {error.strerror or error}") from None


def open_table(path: Path, settings: Settings) -> "Table":
    """Reads only the header. This and all later reading raise `UserError` for a bad file.

    A recorded run's folder stands for its samples.
    """
    path = runs.samples_of(path)
    with _reading(path):
        runs.check_version(path)
        return Table(path, settings)


class Table:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings = path, settings
        if path.is_dir():
            raise UserError(f"it is a folder; name the files in it, such as {path / '*.tsv'}")
        if path.exists() and not path.is_file():
            raise UserError("it is not a regular file")
        score = partial(count_known, settings=settings)
        opener: Callable[[], BinaryIO] = partial(path.open, "rb")  # type: ignore[assignment]
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            from ivt_stream.formats.workbook import sheet_as_text

            opener = partial(io.BytesIO, sheet_as_text(path, score))
        self._text = TextTable(str(path), opener, score)
        self.header = self._text.header
        self.columns = match(self.header, settings)
        gaze_sources(self.columns)

    def _parts(self) -> Iterator[Part]:
        splitter = Splitter(runs.name_of(self.path))
        notes_last = self.columns.places.get("notes") == len(self.header) - 1
        chunks = one_ahead(self._text.chunks(notes.ENDING if notes_last else ""))
        parsed = one_ahead((chunk, read_rows(chunk, self.columns)) for chunk in chunks)
        # A bad line belongs to the file, whichever recording was looking ahead.
        with naming(self.path):
            for chunk, rows in parsed:
                yield from splitter.split(rows, chunk)

    def _parts_of(self, name: str) -> Iterator[Part]:
        for found, parts in groupby(self._parts(), lambda part: part.recording):
            if found == name:
                yield from parts
                return

    def _all(self) -> Iterator["Recording"]:
        groups = groupby(self._parts(), lambda part: part.recording)
        while True:
            with _reading(self.path):
                name, parts = next(groups, ("", iter(())))
                if not name:
                    return
                # Events alone make no recording.
                opening = []
                for part in parts:
                    opening.append(part)
                    if part.rows["is_sample"].any():
                        break
                else:
                    continue
            recording = Recording(self, name, deque(opening), parts)
            del opening, part
            yield recording
            recording.detach()

    def recording_names(self) -> list[str]:
        """All of them, whatever `settings.recording` says."""
        if self.columns.places.keys() & {"recording", "participant", "event"}:
            return [recording.name for recording in self._all()]
        return [recording.name for recording in islice(self._all(), 1)]

    def recordings(self) -> Iterator["Recording"]:
        """In file order. Reading each before asking for the next takes one pass over the file."""
        wanted, names = self.settings.recording, []
        for recording in self._all():
            names.append(recording.name)
            if wanted is None:
                yield recording
            elif recording.name == wanted.strip():
                yield recording
                return
        if not names:
            raise UserError(f"{self.path}: it has a header but no gaze samples")
        if wanted is not None:
            raise UserError(f"{self.path}: it has no recording {wanted!r}, only {', '.join(names)}")


class Recording:
    def __init__(self, table: Table, name: str, kept: deque[Part], rest: Iterator[Part]) -> None:
        self.table, self.name = table, name
        self._kept = kept
        self._rest: Iterator[Part] | None = rest
        self._gazes: dict[str, Gaze] = {}

    def detach(self) -> None:
        """The table's pass has moved on, so further reading starts a pass of its own."""
        self._kept, self._rest = deque(), None

    def _ahead(self) -> Iterator[Part]:
        """All parts, without using them up."""
        yield from list(self._kept)
        while self._rest and len(self._kept) < _CHUNKS_KEPT:
            if (part := next(self._rest, None)) is None:
                return
            self._kept.append(part)
            yield part
        yield from islice(self.table._parts_of(self.name), len(self._kept), None)

    @cached_property
    def _head(self) -> tuple[pl.DataFrame, Setup | None]:
        """The first sample rows, and the setup that the file declares before them."""
        frames: list[pl.DataFrame] = []
        declared = None
        for part in self._ahead():
            if not any(map(len, frames)):
                setups = (n for i, n in _notes(part.rows) if i == 0 and isinstance(n, Setup))
                declared = declared or next(setups, None)
            frames.append(part.samples())
            if sum(map(len, frames)) >= HEAD_SAMPLES:
                break
        return pl.concat(frames).head(HEAD_SAMPLES), declared

    def _clock(self, settings: Settings) -> Clock:
        head, declared = self._head
        method = settings.dt_calculation_method
        return Clock(head, self.table.columns, method, declared.rate_hz if declared else None)

    def _gaze(self, settings: Settings) -> Gaze:
        if settings.eye not in self._gazes:
            ahead = (part.samples() for part in self._ahead())
            self._gazes[settings.eye] = Gaze(ahead, self.table.columns, settings, self._head[1])
        return self._gazes[settings.eye]

    @property
    def place(self) -> str:
        """How a message names this recording."""
        named = "recording" in self.table.columns
        return f"{self.table.path}: recording {self.name}" if named else str(self.table.path)

    @cached_property
    def setup(self) -> Setup:
        return self.setup_for(self.table.settings)

    def setup_for(self, settings: Settings) -> Setup:
        """Under other filter settings, of which the choice of eyes and of the interval matter."""
        with _reading(self.table.path), naming(self.place):
            rate_hz, gaze = self._clock(settings).rate_hz, self._gaze(settings)
            return Setup(rate_hz, gaze.screen, gaze.channels)

    def blocks(self, progress: Progress | None = None) -> Iterator[Block]:
        """Everything after `setup`, a chunk of the file at a time."""
        settings, setup = self.table.settings, self.setup
        clock, gaze = self._clock(settings), self._gaze(settings)
        kept, rest = self._kept, self._rest or self.table._parts_of(self.name)
        self.detach()
        parts = chain((kept.popleft() for _ in range(len(kept))), rest)
        opening = self._head[1] is not None
        while True:
            with _reading(self.table.path):
                if (part := next(parts, None)) is None:
                    return
                rows = part.samples()
                samples = gaze.samples(rows, *clock.times(rows))
                between = []
                for index, note in _notes(part.rows) + _marks(part.rows, clock):
                    if isinstance(note, Setup):
                        note = replace(note, screen=settings.screen(note.screen))
                        if opening and note == setup:
                            opening = False
                            continue
                    between.append((index, note))
            yield Block(samples, sorted(between, key=lambda pair: pair[0]), rows, part.chunk)
            if progress:
                progress(part.chunk.done)

    def items(self) -> Iterator[Item]:
        yield self.setup
        for block in self.blocks():
            yield from block.items()


def _placed(rows: pl.DataFrame, wanted: pl.Series) -> pl.DataFrame:
    """The wanted rows, each with the number of samples above it."""
    is_sample = rows["is_sample"].cast(pl.Int64)
    return rows.hstack([(is_sample.cum_sum() - is_sample).alias("index")]).filter(wanted)


def _notes(rows: pl.DataFrame) -> list[tuple[int, notes.Note]]:
    if "notes" not in rows or rows["notes"].null_count() == len(rows):
        return []
    cells = _placed(rows, rows["notes"].is_not_null()).select("index", "notes", "line").rows()
    return [(index, note) for index, cell, line in cells for note in notes.decode(cell, line)]


def _marks(rows: pl.DataFrame, clock: Clock) -> list[tuple[int, notes.Note]]:
    if "event" not in rows or rows["is_sample"].all():
        return []
    events = _placed(
        rows, rows["event"].is_not_null() & rows["time"].is_not_null() & ~rows["is_sample"]
    )
    words = events.select(key for key in ("event", "event_value") if key in events).rows()
    return [
        (index, Mark(int(time_us), " ".join(filter(None, texts))))
        for index, time_us, texts in zip(
            events["index"], clock.microseconds(events), words, strict=True
        )
    ]


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make the next item on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1, "ivt-read") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
