"""Which samples a velocity is measured between.

Look-ahead: the part of the window after the sample, or all of it where it shifts away from a gap.
"""

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.state import Record, Window, slot

#: Clock jitter must not cost a window its last sample.
_TOLERANCE = 0.01


@seldom
def window_samples(policy: int, window_us: float, fixed: int, interval_us: float) -> int:
    steps = window_us / interval_us
    if policy == Window.FIXED:
        return fixed
    if policy == Window.CENTRED:
        return max(3, (int(steps + 0.5) + 1) | 1)
    return max(2, int(steps + min(_TOLERANCE * steps, 0.3)) + 1)


@seldom
def _by_time(s: Record, number: int) -> tuple[int, int]:
    reach_us = s.rules.window_us / 2 * (1 + _TOLERANCE)
    middle_us, most = slot(s, number).clock_us, s.rules.window_max // 2
    first = last = number
    while last < min(number + most, s.smoothed - 1):
        if slot(s, last + 1).clock_us - middle_us > reach_us:
            break
        last += 1
    while first > max(s.first, number - most):
        if middle_us - slot(s, first - 1).clock_us > reach_us:
            break
        first -= 1
    return min(first, last - 1), last


@compiled
def find_window(s: Record, number: int) -> tuple[int, int, int]:
    """A valid sample's window, which is the same number twice if it has none, and the newest
    sample that the answer depends on. If that one is not smoothed yet, it is too soon to ask."""
    if number == s.first or not slot(s, number - 1).valid:
        s.run_start = s.run_end = number
    while s.run_end < s.smoothed and slot(s, s.run_end).valid:
        s.run_end += 1

    if s.rules.window == Window.SYMMETRIC:
        first, last = _by_time(s, number)
        seen = last + 1
    else:
        first, seen = number - s.window_samples // 2, number
        last = first + s.window_samples - 1
    steps = last - first

    if s.rules.shift and first < s.run_start:
        first, last = s.run_start, s.run_start + steps
    seen = max(seen, min(last, s.run_end))
    if s.rules.shift and last >= s.run_end:
        first, last = s.run_end - 1 - steps, s.run_end - 1
        if s.rules.shrink:
            first = max(first, s.run_start)
    if first < s.run_start or last >= s.run_end:
        return number, number, seen
    return first, last, seen
