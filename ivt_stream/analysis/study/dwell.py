"""Which fixations of a trial lay in an area, and the measures that follow from that."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ivt_stream.analysis.study.trial_areas import Placement
from ivt_stream.analysis.timeline import Span
from ivt_stream.areas.shapes import Shape
from ivt_stream.messages.events import FixationEnd

#: Gives the mean raw gaze in each of some spans, as rows of x and y in millimetres.
MeanGaze: TypeAlias = Callable[[Sequence[Span]], NDArray[np.float64]]


class Fixation(NamedTuple):
    """The part of a fixation that lies in a trial."""

    start_us: int
    end_us: int
    under_way_at_start: bool
    under_way_at_end: bool
    event: FixationEnd


class Hit(NamedTuple):
    """The area held the trial's fixation with this number from `start_us`, and for so long."""

    number: int
    start_us: int
    duration_us: int


class Dwell(NamedTuple):
    first: Hit | None
    first_pass_us: int | None
    total_us: int
    fixation_count: int
    visit_count: int


def find_hits(
    fixations: Sequence[Fixation], placements: Sequence[Placement], mean_gaze: MeanGaze
) -> list[Hit]:
    hits = []
    for number, fixation in enumerate(fixations):
        x_mm, y_mm = fixation.event.x_mm, fixation.event.y_mm
        if x_mm is None or y_mm is None:
            continue
        during = _during(fixation, placements) if len(placements) > 1 else placements
        if len(during) == 1 or all(a.shape.box == b.shape.box for a, b in pairwise(during)):
            held = [_overlap(fixation, each) for each in during if _holds(each.shape, x_mm, y_mm)]
        else:
            # The filter takes slow pursuit for one fixation, whose mean position says little about
            # an area that moves. So each place of the area is compared with the gaze of its time.
            spans = [_overlap(fixation, each) for each in during]
            places = zip(spans, during, mean_gaze(spans).tolist(), strict=True)
            held = [span for span, each, point in places if _holds(each.shape, *point)]
        if held and (held := [span for span in held if span.start_us < span.end_us]):
            duration_us = sum(span.end_us - span.start_us for span in held)
            hits.append(Hit(number, held[0].start_us, duration_us))
    return hits


def dwell(hits: Sequence[Hit]) -> Dwell:
    """A visit is a row of fixations in the area with no fixation elsewhere between them."""
    if not hits:
        return Dwell(None, None, 0, 0, 0)
    returns = [at for at in range(1, len(hits)) if hits[at].number != hits[at - 1].number + 1]
    durations_us = [hit.duration_us for hit in hits]
    first_pass_us = sum(durations_us[: returns[0]] if returns else durations_us)
    return Dwell(hits[0], first_pass_us, sum(durations_us), len(hits), len(returns) + 1)


def _during(fixation: Fixation, placements: Sequence[Placement]) -> Sequence[Placement]:
    first = bisect_right(placements, fixation.start_us, key=lambda each: each.end_us)
    end = bisect_left(placements, fixation.end_us, key=lambda each: each.start_us)
    return placements[first:end]


def _overlap(fixation: Fixation, placement: Placement) -> Span:
    return Span(max(fixation.start_us, placement.start_us), min(fixation.end_us, placement.end_us))


def _holds(shape: Shape, x_mm: float, y_mm: float) -> bool:
    left, top, right, bottom = shape.box
    return left <= x_mm <= right and top <= y_mm <= bottom and shape.outside_mm(x_mm, y_mm) <= 0
