"""When data quality raises an alarm."""

from pydantic import Field

from ivt_stream.config.section import Section


class QualitySettings(Section):
    """Quality"""

    quality_window_ms: float = Field(2000.0, ge=250, le=30_000, description="the rolling window")
