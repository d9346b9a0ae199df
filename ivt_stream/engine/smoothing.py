"""Noise reduction: a median or a mean of each coordinate.

Look-ahead: half the window, plus the widening of the adaptive modes.
"""

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.state import POINT, QUANTITIES, Record, slot


@seldom
def _pick(s: Record, number: int, reach: int) -> int:
    """List the valid samples within `reach` in `s.picked`, and count them."""
    count = 0
    for other in range(max(number - reach, s.first), min(number + reach + 1, s.combined)):
        s.picked[count] = other
        count += slot(s, other).valid
    return count


@seldom
def _median(s: Record, count: int, quantity: int) -> float:
    values = s.sorted
    for done in range(count):
        value, at = slot(s, s.picked[done]).raw[quantity], done
        while at > 0 and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value
    return float(values[(count - 1) // 2] + values[count // 2]) / 2


@seldom
def _mean(s: Record, count: int, quantity: int) -> float:
    total = 0.0
    for picked in range(count):
        total += slot(s, s.picked[picked]).raw[quantity]
    return total / count


@seldom
def _smooth_any(s: Record, number: int) -> None:
    rules, sample = s.rules, slot(s, number)
    count = _pick(s, number, rules.smooth_half)
    if count < rules.smooth_min:
        count = _pick(s, number, rules.smooth_half + rules.smooth_widen)
    left_alone = count == 1 or (rules.smooth_strict and count <= 2 * rules.smooth_half)
    for quantity in range(rules.smooth_quantities):
        if left_alone:
            sample.smooth[quantity] = sample.raw[quantity]
        elif rules.smooth_median:
            sample.smooth[quantity] = _median(s, count, quantity)
        else:
            sample.smooth[quantity] = _mean(s, count, quantity)


@compiled
def _middle(a: Record, b: Record, c: Record, at: int) -> None:
    """The median of three needs no sorting, whose branches noise makes unpredictable."""
    low, high = min(a.raw[at], b.raw[at]), max(a.raw[at], b.raw[at])
    b.smooth[at] = max(low, min(high, c.raw[at]))


@compiled
def smooth(s: Record, number: int) -> None:
    """Fill in a valid sample's `smooth` quantities. The direction has any length."""
    before, sample, after = slot(s, number - 1), slot(s, number), slot(s, number + 1)
    if s.rules.median_of_3 and s.first < number < s.combined - 1 and before.valid and after.valid:
        for quantity in range(POINT):
            _middle(before, sample, after, quantity)
        if s.rules.smooth_quantities > POINT:
            for quantity in range(POINT, QUANTITIES):
                _middle(before, sample, after, quantity)
    else:
        _smooth_any(s, number)
