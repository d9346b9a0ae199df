"""How to read a file whose own header does not say enough."""

from typing import Literal

from pydantic import Field

from ivt_stream.config.section import NO_FLAG, Section
from ivt_stream.units import Origin, Unit


class FileSettings(Section):
    """Input files"""

    recording: str | None = Field(None, description="the recording to take from a file of several")
    time_column: str | None = Field(None, description="the column that holds the sample times")
    time_unit: Literal["auto", "ns", "us", "ms", "s"] = Field(
        "auto", description="that column's unit"
    )
    gaze_unit: Unit | Literal["cm"] | None = Field(
        None, description="the unit of the gaze columns, where the file lacks it or has it wrong"
    )
    gaze_origin: Origin | None = Field(
        None, description="where gaze is counted from; from the centre, y runs up"
    )
    valid_flag: Literal["auto", 0, 1] = Field(
        "auto", description="the validity digit that means valid; auto goes by the kind of file"
    )
    columns: dict[str, str] = Field(
        default_factory=dict,
        description="for any other table: slim column name = the file's header",
        json_schema_extra=NO_FLAG,
    )
