"""Noise reduction: a median or a mean of each coordinate.

Look-ahead: half the window, plus the widening of the adaptive modes.
"""

from ivt_stream.engine.compiler import compiled
from ivt_stream.engine.state import DIRECTION, Record, slot
from ivt_stream.engine.vectors import store, unit, vector


@compiled
def _pick(s: Record, number: int, reach: int) -> int:
    """List the valid samples within `reach` in `s.picked`, and count them."""
    count = 0
    for other in range(max(number - reach, s.first), min(number + reach + 1, s.combined)):
        s.picked[count] = other
        count += slot(s, other).valid
    return count


@compiled
def _median(s: Record, count: int, quantity: int) -> float:
    values = s.sorted
    for done in range(count):
        value, at = slot(s, s.picked[done]).raw[quantity], done
        while at > 0 and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value
    return float(values[(count - 1) // 2] + values[count // 2]) / 2


@compiled
def _mean(s: Record, count: int, quantity: int) -> float:
    total = 0.0
    for picked in range(count):
        total += slot(s, s.picked[picked]).raw[quantity]
    return total / count


@compiled
def smooth(s: Record, number: int) -> None:
    """Fill in a valid sample's `smooth` quantities."""
    rules, sample = s.rules, slot(s, number)
    count = _pick(s, number, rules.smooth_half)
    if count < rules.smooth_min:
        count = _pick(s, number, rules.smooth_half + rules.smooth_widen)

    if count == 1 or (rules.smooth_strict and count <= 2 * rules.smooth_half):
        for quantity in range(rules.smooth_quantities):
            sample.smooth[quantity] = sample.raw[quantity]
        return
    if rules.smooth_median and count == 3:
        # The usual case needs no sorting, whose branches noise makes unpredictable.
        first, second, third = slot(s, s.picked[0]), slot(s, s.picked[1]), slot(s, s.picked[2])
        for quantity in range(rules.smooth_quantities):
            a, b, c = first.raw[quantity], second.raw[quantity], third.raw[quantity]
            sample.smooth[quantity] = max(min(a, b), min(max(a, b), c))
    else:
        for quantity in range(rules.smooth_quantities):
            sample.smooth[quantity] = (
                _median(s, count, quantity) if rules.smooth_median else _mean(s, count, quantity)
            )
    if not rules.flat:
        store(sample.smooth, DIRECTION, unit(vector(sample.smooth, DIRECTION)))
