"""Follow the sample rate when it really changes."""

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.onsets import set_weights
from ivt_stream.engine.state import NO_ID, Kind, Record, put
from ivt_stream.engine.window import window_samples
from ivt_stream.samples import MAX_RATE_HZ, MIN_RATE_HZ

STRETCH_US = 500_000
STRETCH_STEPS = 12
TOLERANCE = 0.15

#: After a steep fall every step looks like a hole. This many in a row are the new rate.
HOLES_IN_A_ROW = 6


@seldom
def set_interval(s: Record, interval_us: float) -> None:
    clock, rules = s.clock, s.rules
    interval_us = min(max(interval_us, 1e6 / MAX_RATE_HZ), 1e6 / MIN_RATE_HZ)
    if clock.started and interval_us != clock.interval_us:
        out = put(s, Kind.RATE, 0, NO_ID, s.now_us)
        out.rate_hz, out.previous_rate_hz = 1e6 / interval_us, 1e6 / clock.interval_us
        s.counters.rate_changes += 1
    clock.interval_us = interval_us
    clock.step_sum = clock.hole_sum = 0.0
    clock.step_count = clock.hole_count = 0
    clock.was_off = False
    s.window_samples = window_samples(
        rules.window, rules.window_us, rules.window_fixed, interval_us
    )
    set_weights(s)


@compiled
def new_interval_us(clock: Record, step_us: int, is_hole: bool) -> Record:
    """Take note of a step. Gives zero for as long as the rate holds."""
    if is_hole and step_us <= 1e6 / MIN_RATE_HZ:
        clock.hole_sum += step_us
        clock.hole_count += 1
        return clock.hole_sum / HOLES_IN_A_ROW if clock.hole_count == HOLES_IN_A_ROW else 0.0
    clock.hole_sum, clock.hole_count = 0.0, 0
    if is_hole:
        return 0.0
    clock.step_sum += step_us
    clock.step_count += 1
    if clock.step_sum < STRETCH_US or clock.step_count < STRETCH_STEPS:
        return 0.0
    # The first stretch that is off may straddle the change, so the second gives the new rate.
    mean_us = clock.step_sum / clock.step_count
    was_off, clock.was_off = clock.was_off, abs(mean_us / clock.interval_us - 1) > TOLERANCE
    clock.step_sum, clock.step_count = 0.0, 0
    return mean_us if was_off and clock.was_off else 0.0
