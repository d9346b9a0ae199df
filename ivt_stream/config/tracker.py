"""Which tracker to use, and how."""

from pathlib import Path

from pydantic import Field

from ivt_stream.config.section import Section


class TrackerSettings(Section):
    """Tracker"""

    tracker: str | None = Field(None, description="its address or serial number")
    frequency: float | None = Field(None, gt=0, description="the sample rate to set, in Hz")
    licence_file: Path | None = Field(None, description="a Tobii licence file to apply")
