"""Noise reduction: a median or a mean of each coordinate.

Look-ahead: half the window, plus the widening of the adaptive modes.
"""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import DIRECTION, POINT, POSITION, QUANTITIES, Slot
from ivt_stream.engine.kernel.vectors import store_at, unit, vector_at


@compiled
def _list_valid(state: State, number: int, reach: int) -> int:
    """List the valid samples within `reach` in `smoothing.numbers`, and count them."""
    cursors, count = state.cursors, 0
    for other in range(
        max(number - reach, cursors.first), min(number + reach + 1, cursors.combined)
    ):
        if slot(state, other).valid:
            state.smoothing.numbers[count] = other
            count += 1
    return count


@compiled
def _median(state: State, count: int, quantity: int) -> float:
    values = state.smoothing.ordered
    for done in range(count):
        value, at = slot(state, state.smoothing.numbers[done]).raw[quantity], done
        while at > 0 and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value
    return (values[(count - 1) // 2] + values[count // 2]) / 2


@compiled
def _mean(state: State, count: int, quantity: int) -> float:
    total = 0.0
    for at in range(count):
        total += slot(state, state.smoothing.numbers[at]).raw[quantity]
    return total / count


@compiled
def _smooth_any(state: State, number: int) -> None:
    rules, sample = state.rules.smoothing, slot(state, number)
    count = _list_valid(state, number, rules.half)
    if count < rules.least_valid:
        count = _list_valid(state, number, rules.half + rules.widen)
    left_alone = count == 1 or (rules.strict and count <= 2 * rules.half)
    for quantity in range(rules.quantities):
        if left_alone:
            sample.smooth[quantity] = sample.raw[quantity]
        elif rules.median:
            sample.smooth[quantity] = _median(state, count, quantity)
        else:
            sample.smooth[quantity] = _mean(state, count, quantity)


@inlined
def _median_of_3(before: Slot, sample: Slot, after: Slot, first: int, end: int) -> None:
    """It needs no sorting, whose branches noise makes unpredictable."""
    for quantity in range(first, end):
        a, b, c = before.raw[quantity], sample.raw[quantity], after.raw[quantity]
        low, high = (a if a < b else b), (b if a < b else a)
        capped = c if c < high else high
        sample.smooth[quantity] = low if low > capped else capped


@inlined
def _smooth_one(state: State, number: int) -> None:
    rules, sample, after = state.rules.smoothing, slot(state, number), slot(state, number + 1)
    if rules.median_of_3 and number + 1 < state.cursors.combined and after.valid_from < number:
        _median_of_3(slot(state, number - 1), sample, after, DIRECTION, POINT)
        if rules.quantities > POINT:
            _median_of_3(slot(state, number - 1), sample, after, POINT, QUANTITIES)
    elif sample.valid:
        _smooth_any(state, number)


@inlined
def _normalise(values: list[float]) -> None:
    store_at(values, DIRECTION, unit(vector_at(values, DIRECTION)))


@inlined
def smoothing_reach(state: State) -> int:
    return state.rules.smoothing.half + state.rules.smoothing.widen


@compiled
def smooth(state: State, draining: bool) -> None:
    """Fill in the `smooth` quantities of as many samples as possible. Square roots are slow, but
    overlap well in short loops of their own."""
    cursors, reach = state.cursors, smoothing_reach(state)
    first = cursors.smoothed
    end = cursors.combined if draining else max(cursors.combined - reach, first)
    has_directions = not state.rules.eyes.on_screen
    if reach == 0:
        for number in range(first, end):
            raw, smoothed = slot(state, number).raw, slot(state, number).smooth
            direction = vector_at(raw, DIRECTION)
            store_at(smoothed, DIRECTION, unit(direction) if has_directions else direction)
            for quantity in range(POSITION, QUANTITIES):
                smoothed[quantity] = raw[quantity]
    else:
        for number in range(cursors.normalised, cursors.combined if has_directions else 0):
            _normalise(slot(state, number).raw)
        for number in range(first, end):
            _smooth_one(state, number)
        for number in range(first, end if has_directions else 0):
            _normalise(slot(state, number).smooth)
    cursors.normalised, cursors.smoothed = cursors.combined, end
