"""How to read a file whose own header does not say enough."""

from typing import Literal

from pydantic import Field

from ivt_stream.config.section import NO_FLAG, Section


class FileSettings(Section):
    """Input files"""

    recording: str | None = Field(None, description="the recording to take from a file of several")
    time_column: str | None = Field(None, description="the column that holds the sample times")
    time_unit: Literal["auto", "ns", "us", "ms", "s"] = Field(
        "auto", description="that column's unit"
    )
    valid_flag: Literal["auto", 0, 1] = Field(
        "auto", description="the validity digit that means valid; auto is 1 for the SDK, else 0"
    )
    columns: dict[str, str] = Field(
        default_factory=dict,
        description="for any other table: slim column name = the file's header",
        json_schema_extra=NO_FLAG,
    )
