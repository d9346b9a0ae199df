"""How fast unsmoothed gaze is at the newest sample that the onsets have watched."""

from ivt_stream.engine.kernel.compiler import compiled
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import ORIGIN, POINT
from ivt_stream.engine.kernel.vectors import DEGREES

#: The speed is that between the means of two stretches of this length.
LANDING_US = 6_700


@compiled
def is_slower(state: State, number: int, degrees_a_second: float) -> bool:
    """False while there are too few valid samples in a row to tell."""
    count = state.onsets.landing_samples
    if state.onsets.valid_in_a_row < 2 * count:
        return False
    dx_mm = dy_mm = 0.0
    for newer in range(number - count + 1, number + 1):
        dx_mm += slot(state, newer).raw[POINT] - slot(state, newer - count).raw[POINT]
        dy_mm += slot(state, newer).raw[POINT + 1] - slot(state, newer - count).raw[POINT + 1]
    slow_deg = degrees_a_second * count * state.rate.interval_us / 1e6
    slow_mm = slow_deg * slot(state, number).raw[ORIGIN + 2] / DEGREES
    return dx_mm * dx_mm + dy_mm * dy_mm < (count * slow_mm) ** 2
