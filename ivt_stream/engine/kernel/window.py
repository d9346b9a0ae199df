"""Which samples a velocity is measured between.

Look-ahead: the part of the window after the sample, or all of it where it shifts away from a gap.
"""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.rules import Window, WindowRules

#: Clock jitter must not cost a window its last sample.
_TOLERANCE = 0.01


@compiled
def window_samples(rules: WindowRules, interval_us: float) -> int:
    steps = rules.length_us / interval_us
    if rules.policy == Window.FIXED:
        return rules.fixed_samples
    if rules.policy == Window.CENTRED:
        return max(3, (int(steps + 0.5) + 1) | 1)
    return max(2, int(steps + min(_TOLERANCE * steps, 0.3)) + 1)


@compiled
def _by_time(state: State, number: int) -> tuple[int, int]:
    rules, cursors = state.rules.window, state.cursors
    reach_us = rules.length_us / 2 * (1 + _TOLERANCE)
    middle_us, most = slot(state, number).clock_us, rules.most_samples // 2
    first = last = number
    while last < min(number + most, cursors.smoothed - 1):
        if slot(state, last + 1).clock_us - middle_us > reach_us:
            break
        last += 1
    while first > max(cursors.first, number - most):
        if middle_us - slot(state, first - 1).clock_us > reach_us:
            break
        first -= 1
    return min(first, last - 1), last


@compiled
def _fit_between_gaps(
    state: State, rules: WindowRules, number: int, first: int, last: int, seen: int
) -> tuple[int, int, int]:
    steps = last - first
    run_start = slot(state, number).valid_from
    run_end, horizon = number + 1, min(state.cursors.smoothed, number + steps + 1)
    while run_end < horizon and slot(state, run_end).valid:
        run_end += 1

    if rules.shift and first < run_start:
        first, last = run_start, run_start + steps
    seen = max(seen, min(last, run_end))
    if rules.shift and last >= run_end:
        first, last = run_end - 1 - steps, run_end - 1
        if rules.shrink:
            first = max(first, run_start)
    if first < run_start or last >= run_end:
        return number, number, seen
    return first, last, seen


@inlined
def find_window(
    state: State, rules: WindowRules, samples: int, number: int
) -> tuple[int, int, int]:
    """A valid sample's window, which is the same number twice if it has none, and the newest
    sample that the answer depends on. If that one is not smoothed yet, it is too soon to ask."""
    if rules.policy == Window.SYMMETRIC:
        first, last = _by_time(state, number)
        return _fit_between_gaps(state, rules, number, first, last, last + 1)
    first = number - samples // 2
    last = first + samples - 1
    if last < state.cursors.smoothed and slot(state, last).valid_from <= first:
        return first, last, last
    return _fit_between_gaps(state, rules, number, first, last, number)
