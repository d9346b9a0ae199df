"""Write a table of any supported kind in the slim format."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl

from ivt_stream.errors import UserError
from ivt_stream.formats.annotations import is_calibration, lacks_stimulus
from ivt_stream.formats.output import series_as_text
from ivt_stream.formats.reader import Progress, Table
from ivt_stream.formats.slim import SlimWriter

#: The filter's name goes with its labels, as it decides whether they are a truth.
_TEXTS = ("gt_event_type", "filter_name", "stimulus")


@dataclass
class Counts:
    written: int = 0
    calibration: int = 0
    no_stimulus: int = 0


def convert(
    table: Table, file: BinaryIO, keep_calibration: bool, keep_no_stimulus: bool, progress: Progress
) -> Counts:
    writer, counts = SlimWriter(file), Counts()
    texts = [key for key in _TEXTS if key in table.columns]
    for recording in table.recordings():
        name = series_as_text(pl.Series([recording.name]))
        beside_notes = {"recording": name, **{key: name.clear(1) for key in texts}}
        writer.write(recording.setup, extra=beside_notes)
        for block in recording.blocks(progress):
            calibration = is_calibration(block.rows) & (not keep_calibration)
            no_stimulus = lacks_stimulus(block.rows) & (not keep_no_stimulus)
            counts.calibration += int(calibration.sum())
            counts.no_stimulus += int(no_stimulus.sum())
            block = block.only(~(calibration | no_stimulus))
            cells, done = {key: series_as_text(block.rows[key]) for key in texts}, 0
            for item in block.items():
                if not isinstance(item, np.ndarray):
                    writer.write(item, extra=beside_notes)
                    continue
                extra = {key: column.slice(done, len(item)) for key, column in cells.items()}
                writer.write(item, extra={"recording": name.new_from_index(0, len(item)), **extra})
                done += len(item)
            counts.written += done
        writer.finish()
    if not counts.written:
        raise UserError(
            f"{table.path}: no row is left, as {counts.calibration:,} are calibration and "
            f"{counts.no_stimulus:,} have no stimulus; add --keep-calibration or --keep-no-stimulus"
        )
    return counts
