"""The median of the latest values, kept up to date as each one comes."""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.state.layout import MEDIAN_SIZE, RunningMedian


@inlined
def median_of(values: RunningMedian) -> float:
    return values.ordered[min(values.added, MEDIAN_SIZE) // 2]


@compiled
def add_value(values: RunningMedian, value: float) -> None:
    """The value takes the oldest one's place in the order, and moves from there to its own."""
    ordered, oldest = values.ordered, values.added % MEDIAN_SIZE
    at = last = min(values.added, MEDIAN_SIZE - 1)
    if values.added >= MEDIAN_SIZE:
        while at > 0 and ordered[at] != values.arrived[oldest]:
            at -= 1
    while at > 0 and ordered[at - 1] > value:
        ordered[at] = ordered[at - 1]
        at -= 1
    while at < last and ordered[at + 1] < value:
        ordered[at] = ordered[at + 1]
        at += 1
    ordered[at] = values.arrived[oldest] = value
    values.added += 1
