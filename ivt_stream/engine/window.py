"""Which samples a velocity is measured between.

Look-ahead: the part of the window after the sample, or all of it where it shifts away from a gap.
"""

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.state import Record, Window, slot

#: Clock jitter must not cost a window its last sample.
_TOLERANCE = 0.01

WAIT = -1


@seldom
def window_samples(policy: int, window_us: float, fixed: int, interval_us: float) -> int:
    steps = window_us / interval_us
    if policy == Window.FIXED:
        return fixed
    if policy == Window.CENTRED:
        return max(3, (int(steps + 0.5) + 1) | 1)
    return max(2, int(steps + min(_TOLERANCE * steps, 0.3)) + 1)


@seldom
def _by_time(s: Record, number: int, draining: bool) -> tuple[int, int]:
    reach_us = s.rules.window_us / 2 * (1 + _TOLERANCE)
    middle_us, most = slot(s, number).clock_us, s.rules.window_max // 2
    first = last = number
    while last - number < most:
        if last + 1 == s.smoothed and not draining:
            return WAIT, WAIT
        if last + 1 == s.smoothed or slot(s, last + 1).clock_us - middle_us > reach_us:
            break
        last += 1
    while first > max(s.first, number - most):
        if middle_us - slot(s, first - 1).clock_us > reach_us:
            break
        first -= 1
    return min(first, last - 1), last


@compiled
def find_window(s: Record, number: int, draining: bool) -> tuple[int, int]:
    """A valid sample's window: the same number twice if it has none, `WAIT` if it is too soon."""
    if number == s.first or not slot(s, number - 1).valid:
        s.run_start = s.run_end = number
    while s.run_end < s.smoothed and slot(s, s.run_end).valid:
        s.run_end += 1

    if s.rules.window == Window.SYMMETRIC:
        first, last = _by_time(s, number, draining)
        if last == WAIT:
            return WAIT, WAIT
    else:
        first = number - s.window_samples // 2
        last = first + s.window_samples - 1
    steps = last - first

    if s.rules.shift and first < s.run_start:
        first, last = s.run_start, s.run_start + steps
    if last >= s.run_end and s.run_end == s.smoothed and not draining:
        return WAIT, WAIT
    if s.rules.shift and last >= s.run_end:
        first, last = s.run_end - 1 - steps, s.run_end - 1
        if s.rules.shrink:
            first = max(first, s.run_start)
    if first < s.run_start or last >= s.run_end:
        return number, number
    return first, last
