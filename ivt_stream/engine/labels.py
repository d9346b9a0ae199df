"""A sample's label from its velocity.

Look-ahead: one sample with neighbour confirmation, otherwise none.
"""

import math

from ivt_stream.engine.compiler import compiled
from ivt_stream.engine.state import Record, slot
from ivt_stream.samples import Label

FIXATION = Label.Fixation.value
SACCADE = Label.Saccade.value
GAP = Label.EyesNotFound.value
UNCLASSIFIED = Label.Unclassified.value


@compiled
def _is_fast(s: Record, number: int) -> Record:
    return s.first <= number < s.measured and slot(s, number).velocity >= s.rules.threshold


@compiled
def label_of(s: Record, number: int) -> int:
    rules, sample = s.rules, slot(s, number)
    if not sample.valid:
        return GAP
    if math.isnan(sample.velocity):
        return UNCLASSIFIED
    if sample.velocity >= rules.threshold:
        doubtful = rules.confirm and sample.flagged
        if doubtful and not (_is_fast(s, number - 1) or _is_fast(s, number + 1)):
            return FIXATION
        return SACCADE
    if s.last_label == SACCADE and sample.velocity >= rules.threshold - rules.hysteresis:
        return SACCADE
    return FIXATION
