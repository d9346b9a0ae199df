"""From the samples on each target to the result of a validation."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

import numpy as np
from msgspec.structs import asdict, replace

from ivt_stream.messages.procedures import (
    CalibrationPoint,
    EyeQuality,
    Validation,
    ValidationPoint,
)
from ivt_stream.samples import Samples, Setup
from ivt_stream.units import frame
from ivt_stream.validation import angles
from ivt_stream.validation.settling import settled

#: The eyes get this long to reach a target, corrective saccades included.
ARRIVAL_US = 500_000
#: An eye has enough data if it was seen for this long in all while gaze rested. Most fixations of
#: a participant who looks around are shorter.
ENOUGH_US = 350_000

_UNMEASURED = EyeQuality(None, None, None, None)


def measure_point(
    samples: Samples, setup: Setup, x: float, y: float, shown_us: int, end_us: int
) -> ValidationPoint:
    """The target at the fractions `x`, `y` was on the screen from `shown_us` to `end_us`."""
    fractions = frame(setup.screen, "fraction")
    start_us = shown_us + ARRIVAL_US
    samples = samples[(samples["time_us"] >= start_us) & (samples["time_us"] <= end_us)]
    samples = samples[np.argsort(samples["time_us"], kind="stable")]
    sides = [side for side in ("left", "right") if getattr(setup.channels, side)]

    usable = {}
    if stretch := settled(samples["time_us"], _joint_gaze_deg(samples, setup)):
        resting = samples[stretch.part]
        for side in sides:
            good = angles.found(resting[side]) & ~stretch.bent
            if good.sum() >= ENOUGH_US * setup.rate_hz / 1e6:
                usable[side] = good
        if usable:
            samples = resting
            start_us, end_us = samples["time_us"][[0, -1]].tolist()

    eyes, places = {"left": _UNMEASURED, "right": _UNMEASURED}, []
    for side in sides:
        eye = samples[side]
        loss = _rounded(1 - angles.found(eye).mean()) if len(eye) else 1.0
        eyes[side] = replace(_UNMEASURED, loss=loss)
        if side in usable:
            x_mm, y_mm = np.where(usable[side], [eye["gaze_x_mm"], eye["gaze_y_mm"]], np.nan)
            eye_mm = angles.viewpoint(eye, setup.screen)
            rays = angles.rays_to(x_mm, y_mm, eye_mm)
            eyes[side] = EyeQuality(
                _rounded(angles.accuracy_deg(rays, angles.rays_to(*fractions.to_mm(x, y), eye_mm))),
                _rounded(angles.rms_step_deg(rays)),
                _rounded(angles.standard_deviation_deg(rays)),
                loss,
            )
            places.append(fractions.from_mm(np.nanmean(x_mm), np.nanmean(y_mm)))
    return ValidationPoint(
        x=x,
        y=y,
        start_us=start_us,
        end_us=end_us,
        enough_data=bool(usable),
        gaze_x=_mean(place[0] for place in places),
        gaze_y=_mean(place[1] for place in places),
        left=eyes["left"],
        right=eyes["right"],
        **asdict(_mean_quality(list(eyes.values()))),
    )


def summarise(
    points: Sequence[ValidationPoint],
    kind: Literal["validation", "drift_check"],
    limit_deg: float,
    start_us: int,
    time_us: int,
) -> Validation:
    """Each measure is the mean over the points that have it."""
    overall = _mean_quality(points)
    accurate = overall.accuracy_deg is not None and overall.accuracy_deg <= limit_deg
    return Validation(
        decided_us=time_us,
        time_us=time_us,
        start_us=start_us,
        kind=kind,
        passed=accurate and all(point.enough_data for point in points),
        limit_deg=limit_deg,
        left=_mean_quality([point.left for point in points]),
        right=_mean_quality([point.right for point in points]),
        points=tuple(points),
        **asdict(overall),
    )


def with_accuracy(point: CalibrationPoint, samples: Samples, setup: Setup) -> CalibrationPoint:
    """`samples` tell where the eyes were while the point was shown."""
    fractions = frame(setup.screen, "fraction")
    errors_deg = []
    for side, x, y in (
        ("left", point.left_x, point.left_y),
        ("right", point.right_x, point.right_y),
    ):
        if x is not None and y is not None and angles.found(samples[side]).any():
            eye_mm = angles.viewpoint(samples[side], setup.screen)
            target = angles.rays_to(*fractions.to_mm(point.x, point.y), eye_mm)
            gaze = angles.rays_to(*fractions.to_mm(x, y), eye_mm)
            errors_deg.append(angles.accuracy_deg(gaze, target))
    return replace(point, accuracy_deg=_mean(errors_deg))


def _joint_gaze_deg(samples: Samples, setup: Setup) -> angles.Floats:
    """One signal from both eyes, which does not jump when one of them is lost."""
    eyes = []
    for eye in (samples["left"], samples["right"]):
        gaze_deg = np.full((len(eye), 2), np.nan)
        if (seen := angles.found(eye)).any():
            eye_mm = angles.viewpoint(eye, setup.screen)
            rays = angles.rays_to(eye["gaze_x_mm"][seen], eye["gaze_y_mm"][seen], eye_mm)
            gaze_deg[seen] = angles.fick_deg(rays)
        eyes.append(gaze_deg)
    left, right = eyes
    if np.isfinite(right - left).any():
        right = right - np.nanmedian(right - left, axis=0)
    return np.where(np.isnan(left), right, np.where(np.isnan(right), left, (left + right) / 2))


def _mean_quality(parts: Sequence[EyeQuality | ValidationPoint]) -> EyeQuality:
    names = EyeQuality.__struct_fields__
    return EyeQuality(*(_mean(getattr(part, name) for part in parts) for name in names))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return _rounded(fmean(known)) if known else None


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 5)
