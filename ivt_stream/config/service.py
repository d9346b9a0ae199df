"""How a running service behaves."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from ivt_stream.config.section import Section


class ServiceSettings(Section):
    """Service"""

    record: Path | None = Field(None, description="record each run into a new folder in this one")
    gaze_interval_ms: float = Field(
        20.0, ge=0, le=1000, description="how often gaze is published; 0 turns it off"
    )


class ReplaySettings(Section):
    """Replay"""

    speed: PositiveFloat | Literal["max"] = Field(1.0, description="times real time, or max")
    loop: bool = Field(False, description="start again at the end, with the clock running on")
    start_after: float = Field(0.0, ge=0, description="seconds to wait for subscribers first")
