"""A sample's label from its velocity.

Look-ahead: one sample with neighbour confirmation, otherwise none.
"""

import math

from ivt_stream.engine.kernel.compiler import inlined
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.samples import Label

FIXATION = Label.Fixation.value
SACCADE = Label.Saccade.value
GAP = Label.EyesNotFound.value
UNCLASSIFIED = Label.Unclassified.value


@inlined
def _is_fast(state: State, number: int) -> bool:
    is_measured = state.cursors.first <= number < state.cursors.measured
    return is_measured and slot(state, number).velocity >= slot(state, number).threshold


@inlined
def label_of(state: State, number: int) -> int:
    rules, sample = state.rules.labels, slot(state, number)
    if math.isnan(sample.velocity):
        return UNCLASSIFIED if sample.valid else GAP
    if sample.velocity >= sample.threshold:
        doubtful = rules.neighbours > 0 and sample.lacks_eye
        if doubtful and not (_is_fast(state, number - 1) or _is_fast(state, number + 1)):
            return FIXATION
        return SACCADE
    if state.spans.last_label == SACCADE and sample.velocity >= sample.threshold - rules.hysteresis:
        return SACCADE
    return FIXATION
