"""What the engine takes: blocks of samples, their set-up, and the breaks between them.

Millimetres are Pro Lab's display coordinates: the origin is the screen's top left corner, x runs
right, y runs down and z runs out of the screen toward the participant.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from math import isfinite, nan
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ivt_stream.screen import Screen

MIN_RATE_HZ = 10.0
MAX_RATE_HZ = 2500.0

#: Samples further apart than this belong to a stream that stalled.
STALL_US = 1_000_000

#: A step of more than this many sample intervals is a hole.
HOLE_INTERVALS = 2.5

#: An eye that is nearer than this is a placeholder, which some trackers flag as valid.
MIN_EYE_DISTANCE_MM = 100.0

#: `device_us` of a sample whose source has no device clock.
NO_TIME = -(2**63)


class Label(IntEnum):
    """The names are Pro Lab's, and are what tables hold."""

    Fixation = 0
    Saccade = 1
    EyesNotFound = 2
    Unclassified = 3


class Eye(NamedTuple):
    """One eye in one sample, or in many as arrays. Unknown is NaN; a lost eye has NaN gaze."""

    gaze_x_mm: Any
    gaze_y_mm: Any
    eye_x_mm: Any
    eye_y_mm: Any
    eye_z_mm: Any
    dir_x: Any = nan
    dir_y: Any = nan
    dir_z: Any = nan
    pupil_mm: Any = nan
    openness_mm: Any = nan


LOST_EYE = Eye(nan, nan, nan, nan, nan)

EYE = np.dtype([(name, np.float64) for name in Eye._fields])

#: `time_us` is on the stream's clock. `device_us` is the tracker's own clock, or `NO_TIME`.
SAMPLE = np.dtype([("time_us", np.int64), ("device_us", np.int64), ("left", EYE), ("right", EYE)])

#: One `SAMPLE` for the `struct` module: the two times, then the fields of each eye.
SAMPLE_FORMAT = f"=2q{2 * len(Eye._fields)}d"

Samples: TypeAlias = NDArray[np.void]


def make_samples(
    time_us: ArrayLike, left: Eye = LOST_EYE, right: Eye = LOST_EYE, device_us: ArrayLike = NO_TIME
) -> Samples:
    """Build a block from columns. A field of an eye may be an array or one number for all."""
    samples = np.empty(np.shape(time_us), SAMPLE)
    samples["time_us"] = time_us
    samples["device_us"] = device_us
    for side, eye in (("left", left), ("right", right)):
        for name, values in zip(Eye._fields, eye, strict=True):
            samples[side][name] = values
    return samples


#: An eye's gaze point, its distance and its pupil.
RawEye: TypeAlias = tuple[float, float, float, float]


class RawGaze(NamedTuple):
    """One unsmoothed sample: the mean over the eyes that were found, or NaN, and each eye."""

    time_us: int
    x_mm: float
    y_mm: float
    distance_mm: float
    pupil_mm: float
    left: RawEye
    right: RawEye


#: Skips the device's time, and all of an eye but the fields of `RawEye`.
_RAW_LAYOUT = struct.Struct("=q8x" + "2d16xd24xd8x" * 2)


def raw_gaze(packed: bytes, eye: str = "average") -> Iterator[RawGaze]:
    """From the bytes of samples. `eye` is the filter's setting of that name."""
    for values in _RAW_LAYOUT.iter_unpack(packed):
        left, right = values[1:5], values[5:]
        has_left = isfinite(left[0] + left[1]) and eye != "right"
        has_right = isfinite(right[0] + right[1]) and eye != "left"
        if has_left and has_right:
            x_mm, y_mm = (left[0] + right[0]) / 2, (left[1] + right[1]) / 2
            mean = x_mm, y_mm, _mean(left[2], right[2]), _mean(left[3], right[3])
        elif (has_left or has_right) and eye != "strict_average":
            mean = left if has_left else right
        else:
            mean = nan, nan, nan, nan
        yield RawGaze(values[0], *mean, left, right)


def _mean(left: float, right: float) -> float:
    if isfinite(left) and isfinite(right):
        return (left + right) / 2
    return left if isfinite(left) else right


@dataclass(frozen=True)
class Channels:
    """What a source measures, besides the gaze point and the eye's distance that all have."""

    left: bool = True
    right: bool = True
    eye_xy: bool = True
    direction: bool = False
    #: False where the eye's distance is a number that the user gave.
    distance_measured: bool = True


@dataclass(frozen=True)
class Setup:
    """Holds for the samples after it. Every stream of items begins with one."""

    rate_hz: float
    screen: Screen = field(default_factory=Screen)
    channels: Channels = Channels()


@dataclass(frozen=True)
class Break:
    """The samples stop here for now: open events close, as they do at a long hole."""

    reason: Literal["stalled", "connection_lost", "loop"] = "stalled"


class GazeState(NamedTuple):
    """What gaze does, as far as the engine knows at `time_us`. The other fields hold while it
    rests: the open fixation's mean position, and its position of late."""

    time_us: int
    gaze: str  # resting, moving, lost or stopped
    fixation_id: int
    start_us: int
    x_mm: float
    y_mm: float
    recent_x_mm: float
    recent_y_mm: float
    #: Once the filter is sure that this fixation will end as one, the `start_us` that it will have.
    sure_start_us: int | None = None
