"""Accuracy and precision as the ETDQualitizer package defines them.

A ray runs from the eye to a place on the screen. Rays are rows of x, y, z, and NaN where lost.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ivt_stream.samples import Samples
from ivt_stream.screen import Screen

Floats: TypeAlias = NDArray[np.float64]


def found(eye: Samples) -> NDArray[np.bool_]:
    """The samples in which one eye has a gaze point and a distance."""
    return np.asarray(np.isfinite(eye["gaze_x_mm"] + eye["gaze_y_mm"]) & (eye["eye_z_mm"] > 0))


def viewpoint(eye: Samples, screen: Screen) -> Floats:
    """The median place of an eye that was found. What the source does not measure is taken to be
    in front of the screen's centre. One place keeps the noise of its measurement out of the rays.
    """
    seen = eye[found(eye)]
    place = np.median([seen["eye_x_mm"], seen["eye_y_mm"], seen["eye_z_mm"]], axis=1)
    centre = [(screen.width_mm or 0) / 2, (screen.height_mm or 0) / 2, np.nan]
    return np.where(np.isfinite(place), place, centre)


def rays_to(x_mm: ArrayLike, y_mm: ArrayLike, eye_mm: Floats) -> Floats:
    """Each has the length 1."""
    across, down = np.atleast_1d(x_mm) - eye_mm[0], np.atleast_1d(y_mm) - eye_mm[1]
    rays = np.column_stack([across, down, np.full(len(across), eye_mm[2])])
    return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


def fick_deg(rays: Floats) -> Floats:
    """Rows of azimuth and elevation."""
    x, y, z = rays.T
    return np.column_stack(
        [np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(y, np.hypot(x, z)))]
    )


def accuracy_deg(rays: Floats, target_ray: Floats) -> float:
    """The angle between the mean ray and the target."""
    mean, target = np.nanmean(rays, axis=0), target_ray.ravel()
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(mean, target)), mean @ target)))


def rms_step_deg(rays: Floats) -> float | None:
    """None if no two samples in a row have gaze."""
    squares = (np.diff(fick_deg(rays), axis=0) ** 2).sum(axis=1)
    return float(np.sqrt(np.nanmean(squares))) if np.isfinite(squares).any() else None


def standard_deviation_deg(rays: Floats) -> float:
    return float(np.sqrt(np.nanvar(fick_deg(rays), axis=0).sum()))
