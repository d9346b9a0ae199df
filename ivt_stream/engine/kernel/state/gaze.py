"""What the stages from timing to labels remember. A `number` counts the admitted samples."""

from typing import Annotated

from ivt_stream.engine.kernel.state.layout import RunningMedian

#: The most samples that one smoothing window can hold.
MAX_SMOOTHED = 199

#: This many samples in a row on another timeline show that the clock has jumped back.
JUMP_SAMPLES = 5

# Where the quantities lie in a slot's `raw` and `smooth`. Direction methods need only the first
# two, so smoothing can stop there.
DIRECTION = 0  # x, y, z: a unit vector, or with `on_screen` the gaze point and the eye's distance
POSITION = 3  # x, y: the plain average of the valid eyes' gaze points
POINT = 5  # x, y: the same with a lost eye rebuilt
ORIGIN = 7  # x, y, z: the eye's position
QUANTITIES = 10


class Eye:
    """As `ivt_stream.samples.Eye`, for one sample."""

    gaze_x_mm: float
    gaze_y_mm: float
    eye_x_mm: float
    eye_y_mm: float
    eye_z_mm: float
    dir_x: float
    dir_y: float
    dir_z: float
    pupil_mm: float
    openness_mm: float


class Sample:
    """The input, as `ivt_stream.samples.SAMPLE` lays it out."""

    time_us: int
    device_us: int
    left: Eye
    right: Eye


class Slot:
    """One admitted sample, and what the stages have found out about it."""

    index: int  # its place in the input, in which left-out samples count too
    time_us: int  # on the stream's clock
    clock_us: int  # the sum of the steps, which come from the device's clock where there is one
    now_us: int  # `State.now_us` once this sample had come
    combined: int  # `Cursors.combined` at the same moment
    needs: int  # the number of the newest sample that its velocity depends on
    valid_from: int  # from that number up to this sample, all are valid and there is no hole
    complete_from: int  # from that number up to this sample, none lacks an eye
    possible_from: int  # and from that one, none has an eye or a direction that cannot be true
    eyes: int  # those that are valid, or were filled
    openness_mm: float  # the mean of both eyes, or NaN
    filled: bool  # all of its gaze, if it has any, comes from gap fill
    valid: bool  # it has gaze; if not, the fields below mean nothing
    lacks_eye: bool  # somewhere in its velocity window
    impossible: bool  # its velocity serves for its label, but is no measure
    pupil_mm: float
    threshold: float  # the velocity from which it is a saccade
    velocity: float  # degrees a second, or NaN if no window fits
    raw: Annotated[list[float], QUANTITIES]
    smooth: Annotated[list[float], QUANTITIES]


class Cursors:
    """How many samples each stage is done with. The first six never overtake the one before."""

    admitted: int
    combined: int
    normalised: int  # their raw directions have been made unit vectors, for smoothing
    smoothed: int
    measured: int
    labelled: int
    watched: int  # by the onsets, which follow `combined`
    decided: int  # all has been done that a live stream would do when these samples come
    first: int  # the first sample since the last hole: no window reaches before it


class Clock:
    started: bool  # a timeline is open
    paused: bool  # the events were closed by a break or a stall, and no sample has come since
    last_time_us: int  # the two times of the newest admitted sample, as they came
    last_device_us: int
    doubted: Annotated[list[Sample], JUMP_SAMPLES]  # wait for later samples to judge their times
    doubted_count: int
    doubted_index: int  # the first one's place in the input
    left_out_in_a_row: int


class Rate:
    interval_us: float  # the sample interval in force
    window_samples: int  # the velocity window at that interval
    wide_samples: int  # and the window of the adaptive threshold
    step_sum_us: float  # the steps since the rate was last checked
    step_count: int
    was_off: bool  # that check found another rate
    hole_sum_us: float  # the steps that have been holes, in a row
    hole_count: int


class EyePair:
    left: Eye
    right: Eye


class Eyes:
    has_pair: bool  # both eyes have been seen in one sample
    pair: EyePair  # the latest such sample, from which a lost eye is rebuilt
    # For gap fill, of the left and of the right eye:
    seen_until: Annotated[list[int], 2]  # the number after that of its newest valid sample
    seen_us: Annotated[list[int], 2]  # that sample's `clock_us`


class Noise:
    """For the adaptive threshold: recent speeds along each axis, in degrees a second."""

    sampled_us: int  # the `clock_us` at which they last got a value
    speeds_x: RunningMedian
    speeds_y: RunningMedian


class Smoothing:
    """Room to work in. Nothing is kept from one sample to the next."""

    numbers: Annotated[list[int], MAX_SMOOTHED]  # the valid samples of the window
    ordered: Annotated[list[float], MAX_SMOOTHED]  # their values of one quantity
