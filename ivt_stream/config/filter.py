"""The settings that decide which events are found."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from ivt_stream.config.section import Section, fold

_BARE = {"tobii_eye_offset_interpolation": False, "smoothing": "none"}

PRESETS: dict[str, dict[str, Any]] = {
    "prolab-fixation": {},
    "prolab-attention": {"threshold": 100.0},
    "adaptive": {
        "adaptive_threshold": True,
        "threshold": 18.0,
        "gap_fill": True,
        "gap_fill_max_ms": 55.0,
        "merge_fix_max_angle_deg": 0.7,
    },
    "strict": {**_BARE, "merge_close_fixations": False, "discard_short_fixations": False},
    "olsen-2012": {
        **_BARE,
        "gap_fill": True,
        "velocity_method": "ray3d",
        "shifted_valid_window": False,
    },
}


class FilterSettings(Section):
    """Filter"""

    preset: Literal["prolab-fixation", "prolab-attention", "adaptive", "strict", "olsen-2012"] = (
        Field("prolab-fixation", description="a set of defaults, which the other settings override")
    )
    max_latency_ms: float = Field(
        300.0,
        gt=0,
        allow_inf_nan=True,
        description="a final event is decided at most this long after its end; inf lifts the bound",
    )
    early_onsets: bool = Field(
        True, description="announce starts from the raw samples, ahead of the filter"
    )
    gap_fill: bool = Field(False, description="fill each eye's short gaps, linearly in time")
    gap_fill_max_ms: float = Field(
        75.0, gt=0, le=1000, description="fill where the valid samples are less than this apart"
    )
    tobii_eye_offset_interpolation: bool = Field(
        True, description="rebuild a lost eye from the other and their last known offset"
    )
    eye: Literal["average", "left", "right", "strict_average"] = Field(
        "average", description="the eyes to use; strict_average needs both"
    )
    smoothing: Literal[
        "none",
        "median",
        "median_strict",
        "median_adaptive",
        "moving_average",
        "moving_average_strict",
        "moving_average_adaptive",
    ] = Field(
        "median_strict",
        description="noise reduction; strict leaves a sample near an invalid one alone, "
        "adaptive widens the window there",
    )
    smooth_window_samples: int = Field(3, ge=1, le=99, description="smoothing window, odd")
    smoothing_min_samples: int = Field(
        3, ge=1, le=99, description="adaptive smoothing widens with fewer valid samples than this"
    )
    smoothing_expansion_radius: int = Field(
        2, ge=0, le=50, description="samples that adaptive smoothing adds on each side"
    )
    screen_tilt_deg: float | None = Field(
        None,
        ge=-90,
        le=90,
        description="the screen's tilt in the tracker's coordinates, in which directions are "
        "smoothed; without it, the source's own, or else the 20 of Tobii's mounts",
    )
    velocity_method: Literal["auto", "tobii_gaze_dir", "ray3d_gaze_dir", "ray3d", "olsen2d"] = (
        Field("auto", description="how the angle is measured; auto is the first the data allows")
    )
    window: float = Field(20.0, gt=0, le=500, description="velocity window in ms")
    auto_fixed_window_from_ms: bool = Field(
        False, description="centre the window: an odd number of samples, at least 3"
    )
    fixed_window_samples: int | None = Field(
        None, ge=2, le=999, description="velocity window in samples; overrides the window in ms"
    )
    time_symmetric_window: bool = Field(
        False, description="use the samples within half a window on each side"
    )
    dt_calculation_method: Literal["mean", "median"] = Field(
        "mean", description="how a file's sample interval is taken from its steps"
    )
    shifted_valid_window: bool = Field(
        True, description="beside a gap, shift the window onto valid samples"
    )
    shifted_valid_fallback: Literal["unclassified", "shrink"] = Field(
        "unclassified", description="what to do in a valid run shorter than the window"
    )
    threshold: float = Field(
        30.0, gt=0, le=10_000, description="degrees a second from which a sample is a saccade"
    )
    adaptive_threshold: bool = Field(
        False, description="raise the threshold with the noise; the set threshold is its floor"
    )
    adaptive_noise_factor: float = Field(
        4.0, gt=0, le=100, description="standard deviations of noise that are not a saccade"
    )
    adaptive_window_ms: float = Field(
        55.0, gt=0, le=500, description="the window in which the adaptive threshold averages noise"
    )
    merge_close_fixations: bool = Field(True, description="join fixations close in time and space")
    merge_fix_max_gap_ms: float = Field(
        75.0, ge=0, le=1000, description="join when less than this lies between them"
    )
    merge_fix_max_angle_deg: float = Field(
        0.5, ge=0, le=90, description="join when they are at most this far apart"
    )
    discard_short_fixations: bool = Field(True, description="make short fixations Unclassified")
    min_fixation_duration_ms: float = Field(
        60.0, ge=0, le=5000, description="the shortest fixation that is kept"
    )
    enable_near_threshold_hybrid: bool = Field(
        False, description="near the threshold, consider the velocity from each end's own eye"
    )
    near_threshold_band: float = Field(
        5.0, ge=0, description="degrees a second around the threshold that count as near"
    )
    near_threshold_max_delta: float = Field(
        2.0, ge=0, description="the most that the two velocities may differ"
    )
    near_threshold_confidence_margin: float = Field(
        0.3, ge=0, description="how much farther from the threshold the other velocity must be"
    )
    enable_eye_jump_rule: bool = Field(
        False, description="when the eye position jumps, take the velocity from each end's own eye"
    )
    eye_jump_threshold_mm: float = Field(
        10.0, ge=0, description="eye movement across the window that counts as a jump"
    )
    eye_jump_velocity_threshold: float = Field(
        50.0, ge=0, description="degrees a second from which the jump rule applies"
    )
    confident_switch_enabled: bool = Field(
        False, description="follow a second velocity method where it clearly disagrees"
    )
    confident_switch_margin_deg: float = Field(
        4.0, ge=0, description="degrees a second from the threshold that count as clear"
    )
    enable_invalid_window_neighbor_confirmation: bool = Field(
        False, description="a saccade sample whose window lacks an eye needs a fast neighbour"
    )
    enable_hysteresis: bool = Field(
        False, description="keep the previous label just below the threshold"
    )
    hysteresis_width: float = Field(2.0, ge=0, description="that band, in degrees a second")

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, values: Any) -> Any:
        wanted = fold(str(values.get("preset", ""))) if isinstance(values, dict) else ""
        for name, defaults in PRESETS.items():
            if fold(name) == wanted:
                return {**defaults, **values}
        return values

    @field_validator("smooth_window_samples")
    @classmethod
    def _odd(cls, value: int) -> int:
        if value % 2 == 0:
            raise ValueError("must be odd, so that the window has a middle")
        return value

    @model_validator(mode="after")
    def _one_window_policy(self) -> "FilterSettings":
        if self.time_symmetric_window and (
            self.auto_fixed_window_from_ms or self.fixed_window_samples
        ):
            raise ValueError(
                "time_symmetric_window cannot be combined with a window of fixed samples "
                "(auto_fixed_window_from_ms, fixed_window_samples); choose one"
            )
        return self

    def filter_values(self) -> dict[str, Any]:
        """The filter's settings alone, ready for JSON and for loading again."""
        return self.model_dump(mode="json", include=set(FilterSettings.model_fields))
