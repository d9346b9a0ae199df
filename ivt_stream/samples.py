"""What flows from a source to the engine: blocks of samples, and the few items between them.

Millimetres are Pro Lab's display coordinates: the origin is the screen's top left corner, x runs
right, y runs down and z runs out of the screen toward the participant.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from math import nan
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

#: `device_us` of a sample whose source has no device clock.
NO_TIME = np.iinfo(np.int64).min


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


@dataclass(frozen=True)
class Channels:
    """What a source measures, besides the gaze point and the eye's distance that all have."""

    left: bool = True
    right: bool = True
    eye_xy: bool = True
    direction: bool = False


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


@dataclass(frozen=True)
class Mark:
    """A marker from the source itself, such as a Pro Lab event row or a TTL edge."""

    time_us: int
    text: str
    origin: Literal["recording", "ttl"] = "recording"


@dataclass(frozen=True)
class AreaChange:
    """These areas of interest replace those before. Each is written as in the config file."""

    aois: list[dict[str, Any]]


Item: TypeAlias = Samples | Setup | Break | Mark | AreaChange
