"""Where the monitor's page is served."""

from pydantic import Field

from ivt_stream.config.section import Section


class MonitorSettings(Section):
    """Monitor"""

    monitor_port: int = Field(8765, ge=1, le=65535, description="the port of the monitor's page")
