"""The settings, in the form in which the stages use them. `engine/plan.py` works them out."""

from enum import IntEnum
from typing import NamedTuple

#: The bits of an `eyes` field.
LEFT, RIGHT = 1, 2
BOTH = LEFT | RIGHT


class Method(IntEnum):
    """The names are those of the setting `velocity_method`."""

    tobii_gaze_dir = 0
    ray3d_gaze_dir = 1
    ray3d = 2
    olsen2d = 3


class Window(IntEnum):
    BY_DURATION = 0
    CENTRED = 1
    FIXED = 2
    SYMMETRIC = 3


class EyeRules(NamedTuple):
    used: int  # LEFT, RIGHT or BOTH
    needs_both: bool
    has_eye_xy: bool  # the source gives all three coordinates of the eyes
    on_screen: bool  # no direction is known, so angles come from steps on the screen
    rebuild: bool  # a lost eye is made from the other
    tilt_cos: float  # of the screen's tilt in the tracker's coordinates
    tilt_sin: float
    fill_us: float  # shorter gaps are filled; zero for none
    fill_samples: int  # the most samples that this can be


class SmoothingRules(NamedTuple):
    half: int  # samples on each side; zero for no smoothing
    widen: int  # further samples on each side, if too few are valid
    least_valid: int  # fewer than this are too few
    median: bool  # or else the mean
    median_of_3: bool  # the usual case, which has quicker code
    strict: bool  # a sample near an invalid one is left alone
    quantities: int  # how many of a slot's quantities the later stages need


class WindowRules(NamedTuple):
    policy: int  # a `Window`
    length_us: float
    fixed_samples: int  # for `Window.FIXED`
    most_samples: int  # at the highest rate
    shift: bool  # beside a gap, the window moves onto valid samples
    shrink: bool  # and becomes shorter if there are too few


class VelocityRules(NamedTuple):
    """Speeds are in degrees a second. `docs/filter.md` describes the three heuristics."""

    method: int  # a `Method`
    second_guessed: bool  # one of the heuristics is on
    hybrid: bool
    hybrid_band: float
    hybrid_delta: float
    hybrid_margin: float
    jump: bool
    jump_mm: float
    jump_velocity: float
    switch: bool
    switch_margin: float


class LabelRules(NamedTuple):
    threshold: float  # degrees a second; the floor of an adaptive one
    adaptive: bool
    noise_factor: float  # standard deviations of noise that are no saccade
    wide_window: WindowRules  # over which the adaptive threshold compares positions
    neighbours: int  # 1 if a doubtful saccade sample needs a fast neighbour, or else 0
    hysteresis: float  # how far below the threshold a saccade goes on


class MergingRules(NamedTuple):
    gap_us: float  # fixations with less time between them may join; zero for none
    angle_deg: float
    min_fixation_us: float
    max_latency_us: float


class Rules(NamedTuple):
    declared_interval_us: float  # the source's word, until another rate is measured
    early_onsets: bool
    resting_speed: float  # below it, in degrees a second, the onsets take gaze to rest
    eyes: EyeRules
    smoothing: SmoothingRules
    window: WindowRules
    velocity: VelocityRules
    labels: LabelRules
    merging: MergingRules
