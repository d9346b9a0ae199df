"""Write the slim format: a plain TSV that reads back as exactly the items that were written."""

from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ivt_stream.formats import notes
from ivt_stream.formats.read.columns import NOTES_HEADER, SIDES
from ivt_stream.formats.read.gaze import EYE_KEYS
from ivt_stream.formats.write.output import write_rows
from ivt_stream.items import Item
from ivt_stream.samples import NO_TIME, SAMPLE, Eye, Label, Samples

#: Notes that wait for a sample get a row of their own beyond this length, to keep lines short.
_MAX_WAITING_CHARS = 2**16

_LABELS = pl.Series([label.name for label in Label])


class SlimWriter:
    """A note goes in the notes column of the next sample's row. Only notes after the last sample,
    and very long ones, get a row of their own, which has no time.

    The first block decides which columns the file has.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._waiting: list[notes.Note] = []
        self._waiting_chars = 0
        self._beside_notes: Mapping[str, pl.Series] = {}
        self._schema: pl.Schema | None = None

    def write(
        self,
        item: Item,
        labels: ArrayLike | None = None,
        extra: Mapping[str, pl.Series] | None = None,
    ) -> None:
        """With a block, `labels` are its true `Label` codes and `extra` any further columns.

        With any other item, `extra` has one cell for each of those, should it get a row of its own.
        """
        if not isinstance(item, np.ndarray):
            self._beside_notes = extra or {}
            self._waiting.append(item)
            self._waiting_chars += len(notes.encode([item]))
            if self._waiting_chars > _MAX_WAITING_CHARS:
                self.finish()
        elif len(item):
            more = dict(extra or {})
            if labels is not None:
                more["gt_event_type"] = _LABELS.gather(np.asarray(labels, np.int64))
            self._write_rows(_table(item, more))

    def finish(self) -> None:
        """Write the notes that still wait for a sample. The file stays open, and is not flushed."""
        if self._waiting:
            empty = pl.DataFrame(schema=self._schema or _table(np.empty(0, SAMPLE), {}).schema)
            self._write_rows(empty.clear(1).with_columns(**self._beside_notes))

    def finish_without_notes(self) -> None:
        """For a table whose every row must have a time. One without samples gets its header."""
        if self._schema is None:
            empty = _table(np.empty(0, SAMPLE), {NOTES_HEADER: pl.Series([], dtype=pl.String)})
            write_rows(empty, self._file)

    def _write_rows(self, rows: pl.DataFrame) -> None:
        first = self._schema is None
        if first:
            self._schema = rows.schema
        elif rows.schema != self._schema:
            raise ValueError("every block needs the same labels and extra columns as the first")
        cells = pl.Series(
            NOTES_HEADER, [notes.encode(self._waiting) if self._waiting else None], pl.String
        )
        self._waiting, self._waiting_chars = [], 0
        rows = rows.hstack([cells.extend_constant(None, len(rows) - 1)])
        write_rows(rows, self._file, include_header=first)


def _table(samples: Samples, extra: Mapping[str, pl.Series]) -> pl.DataFrame:
    time_us, device_us = samples["time_us"], pl.Series(samples["device_us"])
    columns = {
        "time_us": pl.Series(time_us),
        "time_ms": pl.Series(time_us / 1000),
        "device_time_us": device_us.set(device_us == NO_TIME, None),
    }
    for side in SIDES:
        eye = samples[side]
        for key, field in zip(EYE_KEYS, Eye._fields, strict=True):
            columns[key.format(side)] = pl.Series(eye[field], nan_to_null=True)
        lost = ~(np.isfinite(eye["gaze_x_mm"]) & np.isfinite(eye["gaze_y_mm"]))
        columns[f"validity_{side}"] = pl.Series(lost.view(np.uint8))
    return pl.DataFrame({**columns, **extra})
