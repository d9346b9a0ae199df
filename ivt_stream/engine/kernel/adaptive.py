"""A threshold for each sample that follows the noise.

The mean position in the second half of a wide window is compared with that in the first half. Noise
averages out of this velocity, while a saccade stays in it. Gaze moves if the velocity lies outside
an ellipse, whose radius on each axis is a multiple of the recent noise and a floor, in quadrature.

Look-ahead: that of the wide window.
"""

import math

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.running_median import add_value, median_of
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import ORIGIN, POINT, Slot
from ivt_stream.engine.kernel.state.layout import RunningMedian
from ivt_stream.engine.kernel.vectors import DEGREES

#: The noise is sampled this often, so that its running median spans about half a second. Until
#: there are enough values, the floor alone holds.
NOISE_STEP_US, LEAST_NOISE_VALUES = 6_500, 8

#: A normal distribution's standard deviation, in medians of its absolute values.
DEVIATION_PER_MEDIAN = 1.4826

#: The wide window sees a saccade before it starts and after it ends. So the sample's own velocity
#: must also reach this share of the wide one, which keeps saccades as short as they are.
OWN_SHARE = 0.5


@inlined
def _square_radius(state: State, speeds: RunningMedian) -> float:
    rules = state.rules.labels
    is_known = speeds.added >= LEAST_NOISE_VALUES
    deviation = DEVIATION_PER_MEDIAN * median_of(speeds) if is_known else 0.0
    return (rules.noise_factor * deviation) ** 2 + rules.threshold**2


@compiled
def adapted_threshold(state: State, sample: Slot, first: int, last: int) -> float:
    """The velocity from which the sample is a saccade, given its wide window."""
    half, dx_mm, dy_mm, apart_us = (last - first + 1) // 2, 0.0, 0.0, 0
    for inward in range(half):
        early, late = slot(state, first + inward), slot(state, last - inward)
        dx_mm += late.smooth[POINT] - early.smooth[POINT]
        dy_mm += late.smooth[POINT + 1] - early.smooth[POINT + 1]
        apart_us += late.clock_us - early.clock_us
    per_mm = DEGREES / sample.smooth[ORIGIN + 2] * 1e6 / apart_us
    speed_x, speed_y = abs(dx_mm * per_mm), abs(dy_mm * per_mm)

    # Filled samples have no noise of their own.
    noise = state.noise
    if not sample.filled and abs(sample.clock_us - noise.sampled_us) >= NOISE_STEP_US:
        noise.sampled_us = sample.clock_us
        add_value(noise.speeds_x, speed_x)
        add_value(noise.speeds_y, speed_y)
    square_x, square_y = speed_x**2, speed_y**2
    wide, high = _square_radius(state, noise.speeds_x), _square_radius(state, noise.speeds_y)
    moves = square_x / wide + square_y / high > 1
    return OWN_SHARE * math.sqrt(square_x + square_y) if moves else math.inf
