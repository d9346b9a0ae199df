"""From settings and a source's setup to the engine's rules, and what they cost in latency."""

import math
from dataclasses import dataclass

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine.kernel.lids import MOST_FILLED, REACH_US
from ivt_stream.engine.kernel.raw_speed import LANDING_US
from ivt_stream.engine.kernel.state import BATCH
from ivt_stream.engine.kernel.state.gaze import POINT, QUANTITIES
from ivt_stream.engine.kernel.state.rules import (
    BOTH,
    LEFT,
    RIGHT,
    EyeRules,
    LabelRules,
    MergingRules,
    Method,
    Rules,
    SmoothingRules,
    VelocityRules,
    Window,
    WindowRules,
)
from ivt_stream.engine.kernel.window import window_samples
from ivt_stream.errors import UserError
from ivt_stream.samples import HOLE_INTERVALS, MAX_RATE_HZ, MIN_RATE_HZ, Channels, Setup

#: The screen's tilt in the user coordinates of a tracker on one of Tobii's mounting brackets.
MOUNT_TILT_DEG = 20.0

#: Unsmoothed gaze counts as resting below this many degrees a second, or a higher threshold.
RESTING_SPEED = 40.0


@dataclass(frozen=True)
class Latency:
    """How the bound is spent. The horizon is the least time that a merge has to be decided in."""

    look_ahead_ms: dict[str, float]
    least_ms: float
    merge_horizon_ms: float


def make_rules(setup: Setup, settings: FilterSettings) -> Rules:
    """Refuses settings that the data cannot serve."""
    if not MIN_RATE_HZ <= setup.rate_hz <= MAX_RATE_HZ:
        raise UserError(
            f"the sample rate is {setup.rate_hz:.6g} Hz, but the filter takes "
            f"{MIN_RATE_HZ:.0f} to {MAX_RATE_HZ:.0f} Hz; for a file, check --time-unit"
        )
    eyes, velocity = _eye_rules(setup, settings), _velocity_rules(setup.channels, settings)
    return Rules(
        declared_interval_us=1e6 / setup.rate_hz,
        early_onsets=settings.early_onsets,
        resting_speed=max(settings.threshold, RESTING_SPEED),
        eyes=eyes,
        smoothing=_smoothing_rules(settings, velocity),
        window=_window_rules(settings),
        velocity=velocity,
        labels=_label_rules(settings),
        merging=_merging_rules(settings),
    )


def ring_size(rules: Rules) -> int:
    """As much of the ring as the stages can reach into at any rate: less is kinder to the cache."""
    smoothing = 2 * (rules.smoothing.half + rules.smoothing.widen)
    windows = rules.window.most_samples, rules.labels.wide_window.most_samples
    gaze = rules.eyes.fill_samples + smoothing + 2 * max(*windows, _most_samples(LANDING_US))
    lids = MOST_FILLED + 2 * _most_samples(REACH_US)
    return 1 << (max(gaze, lids) + BATCH + 8).bit_length()


def latency(rules: Rules, rate_hz: float) -> Latency:
    step_ms = 1000 / rate_hz
    ahead = max(_look_ahead(window, rate_hz) for window in (rules.window, rules.labels.wide_window))
    stages = {
        "gap_fill": rules.eyes.fill_us / 1000,
        "smoothing": (rules.smoothing.half + rules.smoothing.widen) * step_ms,
        "window": ahead * step_ms,
        "neighbor_confirmation": rules.labels.neighbours * step_ms,
        "next_sample": HOLE_INTERVALS * step_ms,
    }
    least_ms = sum(stages.values()) + rules.merging.gap_us / 1000
    horizon_ms = max(rules.merging.max_latency_us / 1000 - least_ms, 0.0)
    return Latency({k: round(v, 3) for k, v in stages.items()}, least_ms, round(horizon_ms, 3))


def check_bound(rules: Rules, rate_hz: float) -> None:
    least_ms, bound_ms = latency(rules, rate_hz).least_ms, rules.merging.max_latency_us / 1000
    if bound_ms < least_ms - 1e-6:
        raise UserError(
            f"--max-latency-ms {bound_ms:g} is too small: at {rate_hz:.4g} Hz these settings "
            f"need at least {math.ceil(least_ms - 1e-6)}"
        )


def _look_ahead(window: WindowRules, rate_hz: float) -> int:
    samples = window_samples(window, 1e6 / rate_hz)
    ahead = samples - 1 if window.shift else samples - 1 - samples // 2
    return ahead + 1 if window.policy == Window.SYMMETRIC else ahead


def _most_samples(duration_us: float) -> int:
    return math.ceil(duration_us * MAX_RATE_HZ / 1e6)


def _eye_rules(setup: Setup, settings: FilterSettings) -> EyeRules:
    channels = setup.channels
    used = _used_eyes(channels, settings)
    tilts = (settings.screen_tilt_deg, setup.screen.tilt_deg, MOUNT_TILT_DEG)
    tilt = math.radians(next(degrees for degrees in tilts if degrees is not None))
    fill_us = settings.gap_fill_max_ms * 1000 if settings.gap_fill else 0.0
    return EyeRules(
        used=used,
        needs_both=settings.eye == "strict_average",
        has_eye_xy=channels.eye_xy,
        on_screen=not (channels.eye_xy or channels.direction),
        rebuild=settings.tobii_eye_offset_interpolation and used == BOTH,
        tilt_cos=math.cos(tilt),
        tilt_sin=math.sin(tilt),
        fill_us=fill_us,
        fill_samples=_most_samples(fill_us) + 1,
    )


def _used_eyes(channels: Channels, settings: FilterSettings) -> int:
    present = (LEFT if channels.left else 0) | (RIGHT if channels.right else 0)
    wanted = {"left": LEFT, "right": RIGHT, "strict_average": BOTH}.get(settings.eye)
    if wanted is None:
        return present or BOTH
    if wanted & ~present:
        missing = "left" if wanted & ~present & LEFT else "right"
        raise UserError(
            f"--eye {settings.eye} needs the {missing} eye, which the data lacks; use --eye average"
        )
    return wanted


def _smoothing_rules(settings: FilterSettings, velocity: VelocityRules) -> SmoothingRules:
    mode, samples = settings.smoothing, settings.smooth_window_samples
    widens = mode.endswith("_adaptive")
    needs_points = (
        velocity.method in (Method.ray3d, Method.olsen2d)
        or velocity.second_guessed
        or settings.adaptive_threshold
    )
    return SmoothingRules(
        half=0 if mode == "none" else samples // 2,
        widen=settings.smoothing_expansion_radius if widens else 0,
        least_valid=settings.smoothing_min_samples if widens else 0,
        median=mode.startswith("median"),
        median_of_3=mode in ("median", "median_strict") and samples == 3,
        strict=mode.endswith("_strict"),
        quantities=QUANTITIES if needs_points else POINT,
    )


def _window_rules(settings: FilterSettings) -> WindowRules:
    if settings.fixed_window_samples:
        policy = Window.FIXED
    elif settings.auto_fixed_window_from_ms:
        policy = Window.CENTRED
    else:
        policy = Window.SYMMETRIC if settings.time_symmetric_window else Window.BY_DURATION
    rules = WindowRules(
        policy=policy,
        length_us=settings.window * 1000,
        fixed_samples=settings.fixed_window_samples or 0,
        most_samples=0,
        shift=settings.shifted_valid_window,
        shrink=settings.shifted_valid_fallback == "shrink",
    )
    return _with_most_samples(rules)


def _with_most_samples(rules: WindowRules) -> WindowRules:
    return rules._replace(most_samples=window_samples(rules, 1e6 / MAX_RATE_HZ) + 1)


def _velocity_rules(channels: Channels, settings: FilterSettings) -> VelocityRules:
    return VelocityRules(
        method=_method(channels, settings),
        second_guessed=_second_guessed(channels, settings),
        hybrid=settings.enable_near_threshold_hybrid,
        hybrid_band=settings.near_threshold_band,
        hybrid_delta=settings.near_threshold_max_delta,
        hybrid_margin=settings.near_threshold_confidence_margin,
        jump=settings.enable_eye_jump_rule,
        jump_mm=settings.eye_jump_threshold_mm,
        jump_velocity=settings.eye_jump_velocity_threshold,
        switch=settings.confident_switch_enabled,
        switch_margin=settings.confident_switch_margin_deg,
    )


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


def _label_rules(settings: FilterSettings) -> LabelRules:
    wide = _window_rules(settings)
    if settings.adaptive_threshold:
        length_us = settings.adaptive_window_ms * 1000
        wide = _with_most_samples(wide._replace(policy=Window.BY_DURATION, length_us=length_us))
    return LabelRules(
        threshold=settings.threshold,
        adaptive=settings.adaptive_threshold,
        noise_factor=settings.adaptive_noise_factor,
        wide_window=wide,
        neighbours=1 if settings.enable_invalid_window_neighbor_confirmation else 0,
        hysteresis=settings.hysteresis_width if settings.enable_hysteresis else 0.0,
    )


def _merging_rules(settings: FilterSettings) -> MergingRules:
    merges, discards = settings.merge_close_fixations, settings.discard_short_fixations
    return MergingRules(
        gap_us=settings.merge_fix_max_gap_ms * 1000 if merges else 0.0,
        angle_deg=settings.merge_fix_max_angle_deg,
        min_fixation_us=settings.min_fixation_duration_ms * 1000 if discards else 0.0,
        max_latency_us=settings.max_latency_ms * 1000,
    )
