"""Areas of interest."""

from ivt_stream.config.section import Section


class AreaSettings(Section):
    """Areas of interest"""
