"""The "All Data" and "Combined Data" exports of Tobii Studio 1 and 2."""

import numpy as np
import polars as pl

from ivt_stream.formats.read.cells import says
from ivt_stream.formats.read.columns import plain
from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.formats.read.facts import SIZE, THEN, WORDS

_OWN = ("DateTimeStamp", "MicroSecondTimestamp", "CamXLeft", "StimuliName", "MappedFixationPointX")


def _recognises(names: list[str]) -> bool:
    has_own = any(plain(name) in names for name in _OWN)
    return "timestamp" in names and (has_own or {"gazepointxleft", "distanceleft"} <= set(names))


def _prepare(rows: pl.DataFrame) -> pl.DataFrame:
    """Where Studio shows no stimulus, the size of the media is that of the screen."""
    if "stimulus" not in rows:
        return rows.drop("width_px", "height_px", strict=False)
    blank = says(rows["stimulus"], "nomedia")
    sizes = [key for key in ("width_px", "height_px") if key in rows]
    return rows.with_columns(
        rows["stimulus"].set(pl.Series(blank), None),
        *(pl.Series(key, np.where(blank, rows[key].to_numpy(), np.nan)) for key in sizes),
    )


DIALECT = Dialect(
    name="a Tobii Studio 2 export",
    recognises=_recognises,
    headers={
        "time_ms": ["Timestamp"],
        "device_time_us": ["AbsoluteMicroSecondTimestamp", "MicroSecondTimestamp"],
        "gaze_{s}_{a}_px": ["GazePoint{a}{s}"],
        "gaze_{a}_px": ["GazePoint{a}"],
        "eye_{s}_z_mm": ["Distance{s}"],
        "pupil_{s}_mm": ["Pupil{s}"],
        "validity_{s}": ["Validity{s}"],
        "event": ["Event"],
        "event_value": ["Descriptor"],
        "stimulus": ["StimuliName"],
        "width_px": ["MediaWidth"],
        "height_px": ["MediaHeight"],
    },
    advice="export All Data in place of the fixations or the events",
    # On Tobii's older scale, 0 is a certain eye, 1 a probable one, and 2 to 4 are doubtful or lost.
    valid_digits=(0, 1),
    origin="top_left",
    has_other_rows=True,
    messages_beside_samples=True,
    facts={
        "screen_px": f"Recording resolution{THEN}{SIZE}",
        "recording": f"Recording name{THEN}{WORDS}",
        "participant": f"Participant{THEN}{WORDS}",
    },
    prepare=_prepare,
)
