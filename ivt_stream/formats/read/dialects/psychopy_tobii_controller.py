"""The data file of psychopy_tobii_controller, and of psychopy_tobii_infant, which builds on it.

Gaze is in the units of PsychoPy's window. Each session in the file is a table that begins at the
time 0. Its messages follow it, or stand among its rows.
"""

import polars as pl

from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.formats.read.facts import SIZE, THEN, WORDS


def _recognises(names: list[str]) -> bool:
    is_pygaze = "event" in names and "pupilleft" not in names
    return {"timestamp", "gazepointxleft"} <= set(names) and not is_pygaze


def _prepare(rows: pl.DataFrame) -> pl.DataFrame:
    """The gaze in the row of a message is interpolated, and so is no sample."""
    if "event" not in rows or rows["event"].null_count() == len(rows):
        return rows
    return rows.with_columns(
        pl.when(pl.col("event").is_null()).then(pl.col("^(gaze|validity)_.*$")).name.keep()
    )


DIALECT = Dialect(
    name="a psychopy_tobii_controller file",
    recognises=_recognises,
    headers={
        "time_ms": ["TimeStamp"],
        "gaze_{s}_{a}": ["GazePoint{a}{s}"],
        "pupil_{s}_mm": ["Pupil{s}", "PupilSize{s}"],
        "validity_{s}": ["Validity{s}"],
        "event": ["Event"],
    },
    valid_digits=(1,),
    origin="centre",
    has_asides=True,
    messages_last=True,
    facts={
        "screen_px": f"Recording resolution{THEN}{SIZE}",
        "gaze_unit": f"PsychoPy units{THEN}{WORDS}",
    },
    prepare=_prepare,
)
