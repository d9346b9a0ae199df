"""Follow the sample rate when it really changes."""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.lids import set_lid_window
from ivt_stream.engine.kernel.onsets import set_weights
from ivt_stream.engine.kernel.state import State, new_output
from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.kernel.state.gaze import Rate
from ivt_stream.engine.kernel.state.results import Kind
from ivt_stream.engine.kernel.window import window_samples
from ivt_stream.samples import MAX_RATE_HZ, MIN_RATE_HZ

#: The rate is checked on the mean of at least this much time and this many steps.
CHECK_US, CHECK_STEPS = 500_000, 12
TOLERANCE = 0.15

#: After a steep fall every step looks like a hole. This many in a row are the new rate.
HOLES_IN_A_ROW = 6


@compiled
def set_interval(state: State, interval_us: float) -> None:
    rate = state.rate
    interval_us = min(max(interval_us, 1e6 / MAX_RATE_HZ), 1e6 / MIN_RATE_HZ)
    if state.clock.started and interval_us != rate.interval_us:
        out = new_output(state, Kind.RATE, 0, NO_ID, state.now_us)
        out.rate_hz, out.previous_rate_hz = 1e6 / interval_us, 1e6 / rate.interval_us
        state.counters.rate_changes += 1
    rate.interval_us = interval_us
    rate.step_sum_us = rate.hole_sum_us = 0.0
    rate.step_count = rate.hole_count = 0
    rate.was_off = False
    rate.window_samples = window_samples(state.rules.window, interval_us)
    rate.wide_samples = window_samples(state.rules.labels.wide_window, interval_us)
    set_weights(state)
    set_lid_window(state)


@inlined
def new_interval_us(rate: Rate, step_us: int, is_hole: bool) -> float:
    """Take note of a step. Gives zero for as long as the rate holds."""
    if is_hole and step_us <= 1e6 / MIN_RATE_HZ:
        rate.hole_sum_us += step_us
        rate.hole_count += 1
        return rate.hole_sum_us / HOLES_IN_A_ROW if rate.hole_count == HOLES_IN_A_ROW else 0.0
    rate.hole_sum_us, rate.hole_count = 0.0, 0
    if is_hole:
        return 0.0
    rate.step_sum_us += step_us
    rate.step_count += 1
    if rate.step_sum_us < CHECK_US or rate.step_count < CHECK_STEPS:
        return 0.0
    # The first check that is off may straddle the change, so the second gives the new rate.
    mean_us = rate.step_sum_us / rate.step_count
    was_off, rate.was_off = rate.was_off, abs(mean_us / rate.interval_us - 1) > TOLERANCE
    rate.step_sum_us, rate.step_count = 0.0, 0
    return mean_us if was_off and rate.was_off else 0.0
