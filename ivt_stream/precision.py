"""Loss and precision over free viewing, as the quality meter and the report both give them."""

from dataclasses import dataclass
from math import degrees, sqrt

import numpy as np
from numpy.typing import NDArray

from ivt_stream.samples import MIN_EYE_DISTANCE_MM, Samples


@dataclass(frozen=True)
class Tally:
    """Sums over some samples. Add the tallies of parts to get that of the whole."""

    samples: int = 0
    lost: int = 0
    steps: int = 0
    squared_steps_rad: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.samples + other.samples,
            self.lost + other.lost,
            self.steps + other.steps,
            self.squared_steps_rad + other.squared_steps_rad,
        )

    @property
    def loss(self) -> float | None:
        """The share of samples in which neither eye was found."""
        return self.lost / self.samples if self.samples else None

    @property
    def precision_deg(self) -> float | None:
        """The RMS step between an eye's raw samples within final fixations, over both eyes."""
        return degrees(sqrt(self.squared_steps_rad / self.steps)) if self.steps else None


def tally(samples: Samples, starts_us: NDArray[np.int64], ends_us: NDArray[np.int64]) -> Tally:
    """`starts_us` and `ends_us` are those of the final fixations, in time order."""
    time_us = samples["time_us"]
    started = np.searchsorted(starts_us, time_us, side="right")
    inside = started > np.searchsorted(ends_us, time_us, side="left")
    in_one_fixation = inside[1:] & inside[:-1] & (started[1:] == started[:-1])
    lost, steps, total = np.ones(len(samples), bool), 0, 0.0
    for eye in (samples["left"], samples["right"]):
        x_mm, y_mm = eye["gaze_x_mm"], eye["gaze_y_mm"]
        lost &= ~(np.isfinite(x_mm) & np.isfinite(y_mm))
        real = (eye["eye_z_mm"] >= MIN_EYE_DISTANCE_MM) & ~(eye["dir_z"] >= 0)
        with np.errstate(all="ignore"):
            squares = (np.diff(x_mm) ** 2 + np.diff(y_mm) ** 2) / eye["eye_z_mm"][1:] ** 2
        squares = squares[in_one_fixation & np.isfinite(squares) & real[1:] & real[:-1]]
        steps, total = steps + len(squares), total + float(squares.sum())
    return Tally(len(samples), int(lost.sum()), steps, total)
