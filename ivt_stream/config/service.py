"""How a running service behaves."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ivt_stream.config.section import Section


class ServiceSettings(Section):
    """Service"""

    record: Path | None = Field(None, description="record each run into a new folder in this one")
    wait_for_session: bool = Field(
        False, description="record nothing until a script or the monitor starts a session"
    )
    lsl: bool = Field(False, description="also send gaze and events to Lab Streaming Layer")
    monitor: bool = Field(False, description="also serve the live page")
    seconds: float | None = Field(None, gt=0, le=1e8, description="stop after this long")
    gaze_interval_ms: float = Field(
        20.0, ge=0, le=1000, description="how often gaze is published; 0 turns it off"
    )
    history_events: int = Field(
        1_000_000, ge=1000, le=20_000_000, description="events kept for an outage and for resending"
    )
    linger: float = Field(
        1.0, ge=0, le=3600, description="seconds to answer resend requests after the last event"
    )
    drain_timeout: float = Field(
        60.0, gt=0, le=86_400, description="seconds to wait for a lost broker at the end of a run"
    )


class ReplaySettings(Section):
    """Replay"""

    speed: Annotated[float, Field(ge=0.001, le=1e6)] | Literal["max"] = Field(
        1.0, description="times real time, or max"
    )
    loop: bool = Field(False, description="start again at the end, with the clock running on")
    start_after: float = Field(
        0.0, ge=0, le=86_400, description="seconds to wait for subscribers first"
    )
    scenario: Path | None = Field(None, description="a TOML file of faults to inject")
