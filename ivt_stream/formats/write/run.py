"""Write the files of a recorded run, in the present format."""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import msgspec
import numpy as np
import polars as pl

from ivt_stream.areas.shapes import Shape
from ivt_stream.formats import notes, runs
from ivt_stream.formats.write.output import as_text, write_rows
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.items import Item
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import Calibration, Marker, TrialEnd, Validation
from ivt_stream.samples import Setup

_MEASURES = ("accuracy_deg", "precision_deg", "precision_sd_deg", "loss")
_SIZES = ("x", "y", "width", "height", "radius")

_COLUMNS = {
    "markers": ("time_us", "text", "origin"),
    "areas": ("time_us", "change", "aoi", "shape", *(f"{n}_mm" for n in (*_SIZES, "points"))),
    "trials": ("trial", "name", "start_us", "end_us", "completed"),
    "trial_variables": ("trial", "variable", "value"),
    "validations": ("time_us", "kind", "passed", "point", "x", "y", "eye", *_MEASURES),
    "calibrations": ("time_us", "state", "origin"),
    "clock": ("time_us", "unix_us"),
}


class AreasPlaced(NamedTuple):
    """All areas from this time on or, if they `moved`, only those. None is the run's start."""

    time_us: int | None
    shapes: Sequence[Shape]
    moved: bool


class ClockTie(NamedTuple):
    """The stream's clock and the wall clock at one moment."""

    time_us: int
    unix_us: int


Entry: TypeAlias = Item | Event | AreasPlaced | ClockTie


class RunWriter:
    """`files` has an open file for each of `runs.GROWING_FILES`."""

    def __init__(self, files: Mapping[str, BinaryIO]) -> None:
        self._files = files
        self._samples = SlimWriter(files[runs.SAMPLES])
        self._sample_count = 0
        self._rows: dict[str, list[Sequence[Any]]] = {name: [] for name in runs.TABLES}
        #: The areas of the start, which wait for the first sample to give them a time.
        self._first_areas: AreasPlaced | None = None
        for name in runs.TABLES:
            files[f"{name}.tsv"].write(("\t".join(_COLUMNS[name]) + "\n").encode())

    def write(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Event):
                self._files[runs.EVENTS].write(wire.encode(entry) + b"\n")
                self._tabulate(entry)
            elif isinstance(entry, AreasPlaced):
                self._tabulate_areas(entry)
            elif isinstance(entry, ClockTie):
                self._rows["clock"].append(entry)
            elif isinstance(entry, np.ndarray):
                self._time_first_areas(int(entry["time_us"][0]))
                self._samples.write(entry)
                self._sample_count += len(entry)
            elif isinstance(entry, Setup):
                # In the samples' own file, which so can be read alone.
                self._samples.write(entry)
            else:
                self._files[runs.NOTES].write(notes.encode_line(self._sample_count, entry))
        for name, rows in self._rows.items():
            if rows:
                _write_table(rows, self._files[f"{name}.tsv"])
                rows.clear()

    def finish(self) -> None:
        self._samples.finish_without_notes()

    def _tabulate(self, event: Event) -> None:
        rows = self._rows
        if isinstance(event, Marker):
            rows["markers"].append((event.time_us, event.text, event.origin))
        elif isinstance(event, TrialEnd):
            times = event.start_us, event.time_us
            rows["trials"].append((event.trial, event.name, *times, event.completed))
            rows["trial_variables"] += [(event.trial, *v) for v in event.variables.items()]
        elif isinstance(event, Calibration):
            rows["calibrations"].append((event.time_us, event.state, event.origin))
        elif isinstance(event, Validation):
            rows["validations"] += _validation_rows(event)

    def _tabulate_areas(self, placed: AreasPlaced) -> None:
        if placed.time_us is None:
            self._first_areas = placed if placed.shapes else None
            return
        self._time_first_areas(placed.time_us)
        change = "move" if placed.moved else "set"
        for outline in [shape.outline() for shape in placed.shapes] or [{}]:
            points = " ".join(f"{x},{y}" for x, y in outline.get("points", ())) or None
            values = (outline.get(key) for key in ("name", "shape", *_SIZES))
            self._rows["areas"].append((placed.time_us, change, *values, points))

    def _time_first_areas(self, time_us: int) -> None:
        if first := self._first_areas:
            self._first_areas = None
            self._tabulate_areas(first._replace(time_us=time_us))


def _validation_rows(event: Validation) -> list[Sequence[Any]]:
    """A row for the whole and for each point, each for both eyes and for each eye."""
    parts: list[tuple[Any, ...]] = [(event, None, None, None)]
    parts += [(point, number, point.x, point.y) for number, point in enumerate(event.points, 1)]
    return [
        (event.time_us, event.kind, event.passed, *where, eye, *(getattr(of, m) for m in _MEASURES))
        for part, *where in parts
        for eye, of in (("both", part), ("left", part.left), ("right", part.right))
    ]


def _write_table(rows: list[Sequence[Any]], file: BinaryIO) -> None:
    cells = [[_cell(value) for value in row] for row in rows]
    schema = [(str(place), pl.String) for place in range(len(cells[0]))]
    table = pl.DataFrame(cells, schema, orient="row")
    table = table.select(as_text(pl.col(name)).alias(name) for name in table.columns)
    write_rows(table, file, include_header=False)


def _cell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode()
