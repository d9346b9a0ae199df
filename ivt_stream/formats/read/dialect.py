"""What a file under `dialects/` says about the tables that one program writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from ivt_stream.formats.read.columns import Headers


@dataclass(frozen=True)
class Dialect:
    """Only the first three fields are needed. The defaults describe a plain table."""

    #: Completes "it is ...".
    name: str
    #: Given the file's headers in order, as `columns.plain` writes them, without empty ones.
    recognises: Callable[[list[str]], bool]
    #: The keys are those of `slim.py`. A key that ends in `_text` is for `prepare` alone.
    headers: Headers
    #: Its headers mean the same anywhere, so a table may mix those of all such dialects.
    mixes: bool = False
    #: What to do about a file without gaze columns.
    advice: str = "keep the columns of the gaze points"

    #: The validity digits that mean valid.
    valid_digits: tuple[int, ...] = (0,)
    #: Where the program counts gaze from. None is the top left, but as a mere assumption.
    origin: Literal["top_left", "centre"] | None = None
    #: Its columns in mm count y upward from the bottom of the screen.
    mm_from_bottom: bool = False

    #: The units that the key `recording_timestamp` may be in.
    time_units: tuple[str, ...] = ()
    #: A time may say when the sample reached the program, which several can do at once.
    arrival_times: bool = False

    #: Rows with neither gaze, validity nor device time are not samples.
    has_other_rows: bool = False
    #: Messages, reports and the header again stand between the rows, on lines of any width.
    has_asides: bool = False
    #: A message may share the row of a sample.
    messages_beside_samples: bool = False
    #: The messages of a recording may follow its last sample.
    messages_last: bool = False
    #: Whether a plain header that has no key is a trial variable.
    is_variable: Callable[[str], bool] | None = None

    #: For fields of `facts.Facts`, the patterns of the lines above the header that state them.
    facts: Mapping[str, str] = field(default_factory=dict)
    #: Mends rows that have just been parsed. Their columns are named by key.
    prepare: Callable[[pl.DataFrame], pl.DataFrame] | None = None
