"""Which tracker to use, and how."""

from pydantic import Field

from ivt_stream.config.section import Section


class TrackerSettings(Section):
    """Tracker"""

    tracker: str | None = Field(None, description="its address or serial number")
