"""Which rows of a table are gaze samples, and which recording each belongs to."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from ivt_stream.errors import UserError
from ivt_stream.formats.cells import parse, says
from ivt_stream.formats.columns import Columns
from ivt_stream.formats.text import Chunk

MAX_RECORDINGS = 10_000


class Part(NamedTuple):
    """One recording's rows in one chunk. `is_sample` is among their columns."""

    recording: str
    rows: pl.DataFrame
    chunk: Chunk

    def samples(self) -> pl.DataFrame:
        wanted = self.rows["is_sample"]
        return self.rows if wanted.all() else self.rows.filter(wanted)


def read_rows(chunk: Chunk, columns: Columns) -> pl.DataFrame:
    """The chunk's samples, events and notes. Mouse rows and empty rows are left out."""
    rows = parse(chunk, columns)
    nowhere = pl.repeat(False, len(rows), eager=True)

    def filled(keys: Iterable[str]) -> pl.Series:
        found = nowhere
        for key in keys:
            if key in rows and not found.all():
                cells = rows[key]
                found = found | (
                    cells.is_not_null()
                    if cells.dtype == pl.String
                    else cells.is_not_nan().fill_null(False)
                )
        return found

    proofs = [key for key in rows.columns if "validity" in key or key == "device_time_us"]
    measured = filled([*proofs, *(key for key in rows.columns if key.startswith("gaze_"))])
    timed, event = filled(["time"]), filled(["event"])
    if "sensor" in rows:
        other = event | says(rows["sensor"], "mouse")
        is_sample = says(rows["sensor"], "eyetracker") | (measured & ~other)
    elif columns.pro_lab and proofs:
        is_sample = measured & ~(event & ~filled(proofs))
    else:
        is_sample = measured | (timed & ~event & ~filled(["mouse_x_px"]))
    if (untimed := is_sample & ~timed).any():
        header = chunk.header[columns.places["time"]]
        raise UserError(f"line {rows['line'].filter(untimed)[0]} has a sample but no {header!r}")
    wanted = is_sample | (event & timed) | filled(["notes"])
    rows = rows.hstack([is_sample.alias("is_sample")])
    return rows if wanted.all() else rows.filter(wanted)


class Splitter:
    """Starts a recording where the names change, or at Pro Lab's RecordingStart event."""

    def __init__(self, default_name: str) -> None:
        self._default = default_name
        self._owner: tuple[str | None, str | None] = (None, None)
        self._name = ""
        self._names: set[str] = set()
        self._last_times: dict[tuple[str | None, str | None], float] = {}

    def split(self, rows: pl.DataFrame, chunk: Chunk) -> Iterator[Part]:
        if rows.is_empty():
            return
        starts = pl.repeat(False, len(rows), eager=True)
        if "event" in rows:
            starts = says(rows["event"], "recordingstart") & ~rows["is_sample"]
        cuts, names = starts, {}
        for key, before in zip(("recording", "participant"), self._owner, strict=True):
            if key in rows:
                # A name that is written only once holds for the rows below it.
                cells = pl.Series([before], dtype=pl.String).append(rows[key]).forward_fill()
                names[key] = cells[1:]
                cuts = cuts | cells[1:].ne_missing(cells[:-1])
        for start, end in pairwise(sorted({0, *cuts.arg_true(), len(rows)})):
            recording, participant = (
                names[key][start] if key in names else None for key in ("recording", "participant")
            )
            part = rows[start:end]
            times = part["time"].drop_nulls()
            if cuts[start] or not self._name:
                last = self._last_times.get((recording, participant))
                if last is not None and not starts[start] and len(times) and times[0] > last:
                    raise UserError(
                        f"line {part['line'][0]} returns to the recording "
                        f"{recording or participant!r}; sort the rows by recording, then by time"
                    )
                self._begin(recording, participant)
            if len(times):
                self._last_times[self._owner] = times[-1]
            yield Part(self._name, part, chunk)

    def _begin(self, recording: str | None, participant: str | None) -> None:
        if len(self._names) >= MAX_RECORDINGS:
            raise UserError(f"it has more than {MAX_RECORDINGS:,} recordings, the limit")
        name = recording or participant or self._default
        if name in self._names and recording and participant:
            name = f"{recording} ({participant})"
        if name in self._names:
            name = f"{name} ({len(self._names) + 1})"
        while name in self._names:
            name += "+"
        self._owner, self._name = (recording, participant), name
        self._names.add(name)
