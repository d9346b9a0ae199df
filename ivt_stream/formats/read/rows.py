"""Which rows of a table are gaze samples, and which recording each belongs to."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.read.cells import changes, distinct, parse, says
from ivt_stream.formats.read.columns import OWNERS, Columns, is_flag
from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.formats.read.text import Chunk
from ivt_stream.formats.read.unsupported import WEARABLE

MAX_RECORDINGS = 10_000


class Owner(NamedTuple):
    """What the rows, or the lines above them, call their recording."""

    recording: str | None = None
    participant: str | None = None
    session: str | None = None


class Part(NamedTuple):
    """One recording's rows in one chunk. `is_sample` is among their columns."""

    recording: str
    owner: Owner
    rows: pl.DataFrame
    chunk: Chunk

    def samples(self) -> pl.DataFrame:
        wanted = self.rows["is_sample"]
        return self.rows if wanted.all() else self.rows.filter(wanted)


def read_rows(chunk: Chunk, columns: Columns, dialect: Dialect) -> pl.DataFrame:
    """The chunk's samples, events and notes. Mouse rows and empty rows are left out."""
    rows = parse(chunk, columns)
    if dialect.prepare:
        rows = dialect.prepare(rows)
    rows = _wanted(rows, columns, dialect, chunk)
    return _with_asides(rows, chunk) if dialect.has_asides else rows


def _wanted(rows: pl.DataFrame, columns: Columns, dialect: Dialect, chunk: Chunk) -> pl.DataFrame:
    def filled(keys: Iterable[str]) -> NDArray[np.bool_]:
        found = np.zeros(len(rows), bool)
        for key in keys:
            if key in rows and rows[key].null_count() < len(rows) and not found.all():
                cells = rows[key]
                is_text = cells.dtype == pl.String
                found |= cells.is_not_null().to_numpy() if is_text else ~np.isnan(cells.to_numpy())
        return found

    proofs = [key for key in rows.columns if is_flag(key) or key == "device_time_us"]
    measured = filled([*proofs, *(key for key in rows.columns if key.startswith("gaze_"))])
    timed, event = filled(["time"]), filled(["event"])
    if "sensor" in rows:
        if says(rows["sensor"], "gyroscope", "accelerometer", "magnetometer").any():
            raise UserError(WEARABLE)
        other = event | says(rows["sensor"], "mouse")
        is_sample = says(rows["sensor"], "eyetracker") | (measured & ~other)
    elif dialect.has_other_rows and proofs:
        is_sample = measured & ~(event & ~filled(proofs))
    else:
        is_sample = measured | (timed & ~event & ~filled(["mouse_x_px"]))
    if (untimed := is_sample & ~timed).any():
        header = chunk.header[columns.places["time"]]
        raise UserError(
            f"line {rows['line'][int(untimed.argmax())]} has a sample but no {header!r}"
        )
    wanted = is_sample | event | filled(["notes"])
    rows = rows.hstack([pl.Series("is_sample", is_sample)])
    return rows if wanted.all() else rows.filter(wanted)


def _with_asides(rows: pl.DataFrame, chunk: Chunk) -> pl.DataFrame:
    """A row for each message, and one that `begins` a recording for each further header."""
    types = {"line": pl.Int64, "time": pl.Float64, "event": pl.String}
    cells = [
        (aside.line, aside.time, aside.text if aside.kind == "message" else None, False)
        for aside in chunk.asides
        if aside.kind != "remark"
    ]
    asides = pl.DataFrame(cells, {**types, "is_sample": pl.Boolean}, orient="row")
    asides = asides.with_columns(begins=pl.col("event").is_null())
    rows = pl.concat([rows, asides], how="diagonal")
    return rows[np.argsort(rows["line"].to_numpy(), kind="stable")] if cells else rows


class Splitter:
    """Starts a recording where the names change, at a further header, and at RecordingStart."""

    def __init__(self, default_name: str, stated: Owner) -> None:
        self._default = default_name
        self._owner = stated
        self._name = ""
        self._names: set[str] = set()
        self._last_times: dict[Owner, float] = {}

    def split(self, rows: pl.DataFrame, chunk: Chunk) -> Iterator[Part]:
        if rows.is_empty():
            return
        starts = np.zeros(len(rows), bool)
        if "begins" in rows:
            starts = rows["begins"].fill_null(False).to_numpy()
        elif "event" in rows:
            starts = says(rows["event"], "recordingstart") & ~rows["is_sample"].to_numpy()
        cuts, names = starts, {}
        for key, before in zip(OWNERS, self._owner, strict=True):
            if key in rows and not (before and distinct(rows[key]) <= {before}):
                # A name that is written only once holds for the rows below it.
                cells = pl.Series([before], dtype=pl.String).append(rows[key]).forward_fill()
                names[key] = cells[1:]
                cuts = cuts | changes(cells)[1:]
        for start, end in pairwise(sorted({0, *np.flatnonzero(cuts).tolist(), len(rows)})):
            owner = self._owner._replace(**{key: cells[start] for key, cells in names.items()})
            part = rows[start:end]
            times = part["time"].drop_nulls()
            if cuts[start] or not self._name:
                last = self._last_times.get(owner)
                if last is not None and not starts[start] and len(times) and times[0] > last:
                    raise UserError(
                        f"line {part['line'][0]} returns to the recording "
                        f"{owner.recording or owner.participant!r}; "
                        "sort the rows by recording, then by time"
                    )
                self._begin(owner)
            if len(times):
                self._last_times[owner] = times[-1]
            yield Part(self._name, owner, part, chunk)

    def _begin(self, owner: Owner) -> None:
        if len(self._names) >= MAX_RECORDINGS:
            raise UserError(f"it has more than {MAX_RECORDINGS:,} recordings, the limit")
        name = owner.recording or owner.participant or self._default
        if name in self._names and owner.recording and owner.participant:
            name = f"{owner.recording} ({owner.participant})"
        if name in self._names:
            name = f"{name} ({len(self._names) + 1})"
        while name in self._names:
            name += "+"
        self._owner, self._name = owner, name
        self._names.add(name)
