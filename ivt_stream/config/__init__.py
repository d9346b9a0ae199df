"""Every setting, in one frozen model, from which flags, keys, variables and the reference come."""

from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.filter import FilterSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.config.monitor import MonitorSettings
from ivt_stream.config.quality import QualitySettings
from ivt_stream.config.report import ReportSettings
from ivt_stream.config.service import ReplaySettings, ServiceSettings
from ivt_stream.config.tracker import TrackerSettings

__all__ = ["FilterSettings", "Settings"]


class Settings(
    FilterSettings,
    FileSettings,
    ReportSettings,
    GeometrySettings,
    AreaSettings,
    ServiceSettings,
    ReplaySettings,
    TrackerSettings,
    QualitySettings,
    BrokerSettings,
    MonitorSettings,
):
    """All sections side by side: one name serves the flag, the key and the variable."""
