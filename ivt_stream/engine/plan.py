"""From settings and a source's setup to the engine's rules, and what they cost in latency."""

import math
from dataclasses import dataclass
from typing import Any

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine.onsets import STRETCH_US
from ivt_stream.engine.state import BATCH, LEFT, POINT, QUANTITIES, RIGHT, Method, Window
from ivt_stream.engine.window import window_samples
from ivt_stream.errors import UserError
from ivt_stream.samples import HOLE_INTERVALS, MAX_RATE_HZ, MIN_RATE_HZ, Channels, Setup

#: The screen's tilt in the user coordinates of a tracker on one of Tobii's mounting brackets.
MOUNT_TILT_DEG = 20.0


@dataclass(frozen=True)
class Latency:
    """How the bound is spent. The horizon is the least time that a merge has to be decided in."""

    look_ahead_ms: dict[str, float]
    least_ms: float
    merge_horizon_ms: float


def make_rules(setup: Setup, settings: FilterSettings) -> dict[str, Any]:
    """The fields of `state.RULES`. Refuses settings that the data cannot serve."""
    if not MIN_RATE_HZ <= setup.rate_hz <= MAX_RATE_HZ:
        raise UserError(
            f"the sample rate is {setup.rate_hz:.6g} Hz, but the filter takes "
            f"{MIN_RATE_HZ:.0f} to {MAX_RATE_HZ:.0f} Hz; for a file, check --time-unit"
        )
    channels = setup.channels
    eyes, method = _eyes(channels, settings), _method(channels, settings)
    second_guessed = _second_guessed(channels, settings)
    tilts = (settings.screen_tilt_deg, setup.screen.tilt_deg, MOUNT_TILT_DEG)
    tilt = math.radians(next(degrees for degrees in tilts if degrees is not None))
    fill_us = settings.gap_fill_max_ms * 1000 * settings.gap_fill
    adaptive = settings.smoothing.endswith("_adaptive")
    policy, window_us, fixed = _window(settings), settings.window * 1000, _fixed(settings)
    return {
        "eyes": eyes,
        "needs_both": settings.eye == "strict_average",
        "has_eye_xy": channels.eye_xy,
        "flat": not (channels.eye_xy or channels.direction),
        "rebuild": settings.tobii_eye_offset_interpolation and eyes == LEFT | RIGHT,
        "tilt_cos": math.cos(tilt),
        "tilt_sin": math.sin(tilt),
        "fill_us": fill_us,
        "fill_samples": math.ceil(fill_us * MAX_RATE_HZ / 1e6) + 1,
        "smooth_half": 0 if settings.smoothing == "none" else settings.smooth_window_samples // 2,
        "smooth_widen": settings.smoothing_expansion_radius * adaptive,
        "smooth_min": settings.smoothing_min_samples * adaptive,
        "smooth_median": settings.smoothing.startswith("median"),
        "median_of_3": (
            settings.smoothing in ("median", "median_strict")
            and settings.smooth_window_samples == 3
        ),
        "smooth_strict": settings.smoothing.endswith("_strict"),
        "smooth_quantities": QUANTITIES if method >= Method.ray3d or second_guessed else POINT,
        "method": method,
        "window": policy,
        "window_us": window_us,
        "window_fixed": fixed,
        "window_max": window_samples(policy, window_us, fixed, 1e6 / MAX_RATE_HZ) + 1,
        "shift": settings.shifted_valid_window,
        "shrink": settings.shifted_valid_fallback == "shrink",
        "threshold": settings.threshold,
        "hybrid": settings.enable_near_threshold_hybrid,
        "hybrid_band": settings.near_threshold_band,
        "hybrid_delta": settings.near_threshold_max_delta,
        "hybrid_margin": settings.near_threshold_confidence_margin,
        "jump": settings.enable_eye_jump_rule,
        "jump_mm": settings.eye_jump_threshold_mm,
        "jump_velocity": settings.eye_jump_velocity_threshold,
        "switch": settings.confident_switch_enabled,
        "switch_margin": settings.confident_switch_margin_deg,
        "confirm": settings.enable_invalid_window_neighbor_confirmation,
        "hysteresis": settings.hysteresis_width * settings.enable_hysteresis,
        "merge_us": settings.merge_fix_max_gap_ms * 1000 * settings.merge_close_fixations,
        "merge_deg": settings.merge_fix_max_angle_deg,
        "min_fixation_us": (
            settings.min_fixation_duration_ms * 1000 * settings.discard_short_fixations
        ),
        "max_latency_us": settings.max_latency_ms * 1000,
        "early": settings.early_onsets,
    }


def ring_size(rules: dict[str, Any]) -> int:
    """As much of the ring as the stages can reach into at any rate: less is kinder to the cache."""
    smoothing = 2 * (rules["smooth_half"] + rules["smooth_widen"])
    windows = 2 * max(rules["window_max"], math.ceil(STRETCH_US * MAX_RATE_HZ / 1e6))
    return 1 << int(rules["fill_samples"] + smoothing + windows + BATCH + 8).bit_length()


def latency(rules: dict[str, Any], rate_hz: float) -> Latency:
    step_ms = 1000 / rate_hz
    samples = window_samples(
        rules["window"], rules["window_us"], rules["window_fixed"], 1e6 / rate_hz
    )
    ahead = samples - 1 if rules["shift"] else samples - 1 - samples // 2
    stages = {
        "gap_fill": rules["fill_us"] / 1000,
        "smoothing": (rules["smooth_half"] + rules["smooth_widen"]) * step_ms,
        "window": (ahead + (rules["window"] == Window.SYMMETRIC)) * step_ms,
        "neighbor_confirmation": rules["confirm"] * step_ms,
        "next_sample": HOLE_INTERVALS * step_ms,
    }
    least_ms = sum(stages.values()) + rules["merge_us"] / 1000
    horizon_ms = max(rules["max_latency_us"] / 1000 - least_ms, 0.0)
    return Latency({k: round(v, 3) for k, v in stages.items()}, least_ms, round(horizon_ms, 3))


def check_bound(rules: dict[str, Any], rate_hz: float) -> None:
    least_ms, bound_ms = latency(rules, rate_hz).least_ms, rules["max_latency_us"] / 1000
    if bound_ms < least_ms - 1e-6:
        raise UserError(
            f"--max-latency-ms {bound_ms:g} is too small: at {rate_hz:.4g} Hz these settings "
            f"need at least {math.ceil(least_ms - 1e-6)}"
        )


def _eyes(channels: Channels, settings: FilterSettings) -> int:
    present = LEFT * channels.left + RIGHT * channels.right
    wanted = {"left": LEFT, "right": RIGHT, "strict_average": LEFT | RIGHT}.get(settings.eye)
    if wanted is None:
        return present or LEFT | RIGHT
    if wanted & ~present:
        missing = "left" if wanted & ~present & LEFT else "right"
        raise UserError(
            f"--eye {settings.eye} needs the {missing} eye, which the data lacks; use --eye average"
        )
    return wanted


def _method(channels: Channels, settings: FilterSettings) -> Method:
    has_direction = channels.eye_xy or channels.direction
    if settings.velocity_method == "auto":
        return Method.tobii_gaze_dir if has_direction else Method.olsen2d
    method = Method[settings.velocity_method]
    if method <= Method.ray3d_gaze_dir and not has_direction:
        raise UserError(
            f"--velocity-method {method.name} needs gaze directions or eye positions (x and y), "
            "which the data lacks; use olsen2d"
        )
    return Method.olsen2d if method == Method.ray3d and not channels.eye_xy else method


def _second_guessed(channels: Channels, settings: FilterSettings) -> bool:
    names = ("enable_near_threshold_hybrid", "enable_eye_jump_rule", "confident_switch_enabled")
    used = [name for name in names if getattr(settings, name)]
    if used and not channels.eye_xy:
        raise UserError(
            f"--{used[0].replace('_', '-')} needs eye positions (x and y), which the data lacks"
        )
    return bool(used)


def _fixed(settings: FilterSettings) -> int:
    return settings.fixed_window_samples or 0


def _window(settings: FilterSettings) -> Window:
    if settings.fixed_window_samples:
        return Window.FIXED
    if settings.auto_fixed_window_from_ms:
        return Window.CENTRED
    return Window.SYMMETRIC if settings.time_symmetric_window else Window.BY_DURATION
