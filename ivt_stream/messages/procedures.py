"""The requests and events of validations and calibrations. Positions are display fractions."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ivt_stream.messages.base import Event
from ivt_stream.messages.control import Request

MAX_POINTS = 50
MAX_CALIBRATION_BYTES = 4 * 2**20

VALIDATION_LIMIT_DEG, DRIFT_LIMIT_DEG = 1.0, 1.5
TARGET_MS = 1500.0

Fraction = Annotated[float, Meta(ge=0, le=1)]
LimitDeg = Annotated[float, Meta(gt=0, le=90)]
TargetMs = Annotated[float, Meta(ge=1000, le=10_000)]


class ValidateRequest(Request, frozen=True):
    """`control/validate`. Send `start`, a `point` as soon as each target is on the screen, and
    `finish` or `cancel`. A `point` is answered after `duration_ms`, and replaces an earlier one at
    the same place. `compute` gives the result so far. Only `start` reads the last two fields."""

    step: Literal["start", "point", "discard", "compute", "finish", "cancel"]
    x: Fraction | None = None
    y: Fraction | None = None
    limit_deg: LimitDeg = VALIDATION_LIMIT_DEG
    duration_ms: TargetMs = TARGET_MS


class CheckDriftRequest(Request, frozen=True):
    """`control/check_drift`. Send it as soon as the target is on the screen. It is answered after
    `duration_ms`, with the `validation` event as its result."""

    x: Fraction = 0.5
    y: Fraction = 0.5
    limit_deg: LimitDeg = DRIFT_LIMIT_DEG
    duration_ms: TargetMs = TARGET_MS


class CalibrateRequest(Request, frozen=True):
    """`control/calibrate`. The steps are those of `control/validate`, and `compute` applies the
    calibration. `save` and `load` stand alone, and pass the calibration as Base64 `data`."""

    step: Literal["start", "point", "discard", "compute", "finish", "cancel", "save", "load"]
    x: Fraction | None = None
    y: Fraction | None = None
    data: Annotated[bytes, Meta(min_length=1, max_length=MAX_CALIBRATION_BYTES)] | None = None


class LookAtRequest(Request, frozen=True):
    """`control/look_at`. Steers the simulated participant, who may also look beside the screen.
    With both null, the participant is free again."""

    x: Annotated[float, Meta(ge=-1, le=2)] | None = None
    y: Annotated[float, Meta(ge=-1, le=2)] | None = None


class EyeQuality(Struct, frozen=True):
    """One eye's measures. `precision_deg` is the RMS step from sample to sample,
    `precision_sd_deg` the standard deviation of the positions, and `loss` a share from 0 to 1."""

    accuracy_deg: float | None
    precision_deg: float | None
    precision_sd_deg: float | None
    loss: float | None


class ValidationPoint(Struct, frozen=True):
    """The target at `x`, `y`, and the gaze that settled on it between `start_us` and `end_us`."""

    x: float
    y: float
    start_us: int
    end_us: int
    enough_data: bool
    gaze_x: float | None
    gaze_y: float | None
    accuracy_deg: float | None
    precision_deg: float | None
    precision_sd_deg: float | None
    loss: float | None
    left: EyeQuality
    right: EyeQuality


class Validation(Event, frozen=True, tag="validation"):
    """How well gaze met known targets between `start_us` and `time_us`. It has `passed` if every
    point had enough data and the accuracy is within `limit_deg`."""

    time_us: int
    start_us: int
    kind: Literal["validation", "drift_check"]
    passed: bool
    limit_deg: float
    accuracy_deg: float | None
    precision_deg: float | None
    precision_sd_deg: float | None
    loss: float | None
    left: EyeQuality
    right: EyeQuality
    points: tuple[ValidationPoint, ...]


class CalibrationPoint(Struct, frozen=True):
    """A target, and the mean place of each eye's samples that the tracker used for it.
    `accuracy_deg` is how far those places are from the target."""

    x: float
    y: float
    left_samples: int
    right_samples: int
    left_x: float | None
    left_y: float | None
    right_x: float | None
    right_y: float | None
    accuracy_deg: float | None = None

    @property
    def enough_data(self) -> bool:
        return self.left_samples + self.right_samples > 0


class CalibrationResult(Struct, frozen=True):
    """The answer to `compute` and `finish`. It has `passed` if the tracker has `applied` a
    calibration from these points, and had data for each."""

    applied: bool
    passed: bool
    points: tuple[CalibrationPoint, ...]


class Calibration(Event, frozen=True, tag="calibration"):
    """Gaze from `started` until the next of these events belongs to a calibration. It ends as
    `applied` if the tracker has a new one, and otherwise as `unchanged`. `loaded` says that a saved
    one was applied. A `loaded` or `applied` may also come without a `started`."""

    time_us: int
    state: Literal["started", "applied", "unchanged", "loaded"]
    origin: Literal["client", "other_program"]
    points: tuple[CalibrationPoint, ...]
