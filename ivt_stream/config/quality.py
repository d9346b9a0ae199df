"""When data quality raises an alarm."""

from pydantic import Field

from ivt_stream.config.section import Section


class QualitySettings(Section):
    """Quality"""

    quality_window_ms: float = Field(2000.0, ge=250, le=30_000, description="the rolling window")
    alarm_face_ms: float = Field(
        800.0, ge=100, description="both eyes lost for longer is a lost face, not a blink"
    )
    alarm_loss: float = Field(0.5, gt=0, le=1, description="the share of samples without an eye")
    alarm_precision_deg: float = Field(0.5, gt=0, description="RMS noise within fixations")
    alarm_near_mm: float = Field(450.0, ge=0, description="the least eye distance")
    alarm_far_mm: float = Field(850.0, gt=0, description="the greatest eye distance")
    alarm_rate_drop: float = Field(
        0.25, gt=0, le=1, description="the share by which the true rate falls short"
    )
    alarm_lag_ms: float = Field(100.0, gt=0, description="how far the service runs behind")
    alarm_hysteresis: float = Field(
        0.1, ge=0, lt=1, description="an alarm ends when this share back inside its limit"
    )
