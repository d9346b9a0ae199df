"""How well found labels agree with true ones, sample by sample and event by event.

Events are matched as Startsev and Zemblys (2022) describe: one to one, greedily by the highest
intersection over union, whatever their label.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, SupportsFloat

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ivt_stream.formats.read.annotations import BLINK, TRUE_NAMES, UNLABELLED
from ivt_stream.samples import HOLE_INTERVALS, Label

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

#: No event lasts across a longer hole: it is the gap up to which Pro Lab merges fixations.
LONGEST_HOLE_US = 75_000

FOUND_NAMES = tuple(label.name for label in Label)
MISSED = len(Label)


class Runs(NamedTuple):
    """Labels of consecutive samples: run i is from sample `bounds[i]` up to `bounds[i + 1]`."""

    bounds: Ints
    labels: Ints

    @classmethod
    def of(cls, labels: NDArray[np.int8]) -> "Runs":
        starts = np.flatnonzero(labels[1:] != labels[:-1]) + 1
        return cls(np.r_[0, starts, len(labels)], labels[np.r_[0, starts]].astype(np.int64))

    @classmethod
    def counted(cls, labels: NDArray[np.int8], counts: Ints) -> "Runs":
        labels, counts = labels[counts > 0], counts[counts > 0]
        joined = cls.of(labels)
        return cls(np.r_[0, counts.cumsum()][joined.bounds], joined.labels)

    def holding(self, samples: Ints) -> Ints:
        return self.bounds.searchsorted(samples, "right") - 1

    def cut(self, places: Ints) -> "Runs":
        bounds = _union(self.bounds, places)
        return Runs(bounds, self.labels[self.holding(bounds[:-1])])


def _union(a: Ints, b: Ints) -> Ints:
    """Of two sorted arrays, which a stable sort merges in one pass."""
    both = np.sort(np.r_[a, b], kind="stable")
    return np.delete(both, np.flatnonzero(both[1:] == both[:-1]))


@dataclass
class Tally:
    """Counts and sums, which add up over recordings. Rows are true labels."""

    samples: Ints = field(default_factory=lambda: np.zeros((UNLABELLED + 1, len(Label)), np.int64))
    events: Ints = field(default_factory=lambda: np.zeros((BLINK + 1, MISSED + 1), np.int64))
    unmatched: Ints = field(default_factory=lambda: np.zeros(len(Label), np.int64))
    #: For onset and offset, the sums of the errors, their squares and their sizes, per label.
    errors: Floats = field(default_factory=lambda: np.zeros((2, 3, len(Label))))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(value + vars(other)[name] for name, value in vars(self).items()))


class Truth:
    """One recording's true labels, to score any number of found ones against."""

    def __init__(self, labels: NDArray[np.int8], time_us: Ints, rate_hz: float) -> None:
        step_us = 1e6 / rate_hz
        # Time that only passes: a long hole or a jump back counts as one step, and ends events.
        self._elapsed_us = steps = np.empty(len(time_us))
        steps[0] = step_us
        np.subtract(time_us[1:], time_us[:-1], out=steps[1:])
        longest_us = max(LONGEST_HOLE_US + step_us, HOLE_INTERVALS * step_us)
        self._cuts = np.flatnonzero((steps > longest_us) | (steps < 0))
        steps[self._cuts] = step_us
        steps.cumsum(out=self._elapsed_us)
        self._step_us = step_us
        self._runs = Runs.of(labels).cut(self._cuts)
        self._edges_ms = self._edges(self._runs.bounds)

    def _edges(self, bounds: Ints) -> Floats:
        """In ms, midway between the samples on either side."""
        times, half_us = self._elapsed_us, self._step_us / 2
        inner = (times[bounds[1:-1] - 1] + times[bounds[1:-1]]) / 2
        edges: Floats = np.r_[times[0] - half_us, inner, times[-1] + half_us] / 1000
        return edges

    def score(self, found: Runs) -> Tally:
        true, found, tally = self._runs, found.cut(self._cuts), Tally()
        if true.bounds[-1] != found.bounds[-1]:
            raise ValueError("the true and the found labels are of different samples")
        # Both sides tile the samples, so each piece between any two bounds is one overlap.
        bounds = _union(true.bounds, found.bounds)
        t, f = true.holding(bounds[:-1]), found.holding(bounds[:-1])
        np.add.at(tally.samples, (true.labels[t], found.labels[f]), np.diff(bounds))

        true_ms, found_ms = self._edges_ms, self._edges(found.bounds)
        shared_ms = np.diff(self._edges(bounds))
        iou = shared_ms / np.maximum(np.diff(true_ms)[t] + np.diff(found_ms)[f] - shared_ms, 1e-9)
        # A found event that lies wholly in blinks or unlabelled samples is neither true nor false.
        spare = np.zeros(len(found.labels), bool)
        spare[f[true.labels[t] < BLINK]] = True
        labelled = true.labels[t] != UNLABELLED
        t, f = match(t[labelled], f[labelled], iou[labelled])
        spare[f] = False
        tally.unmatched += np.bincount(found.labels[spare], minlength=len(Label))
        partners = np.full(len(true.labels), MISSED)
        partners[t] = found.labels[f]
        known = true.labels != UNLABELLED
        np.add.at(tally.events, (true.labels[known], partners[known]), 1)

        same = true.labels[t] == found.labels[f]
        t, f = t[same], f[same]
        for end in (0, 1):
            error_ms = found_ms[f + end] - true_ms[t + end]
            for row, values in enumerate((error_ms, error_ms**2, abs(error_ms))):
                tally.errors[end, row] = np.bincount(true.labels[t], values, len(Label))
        return tally


def match(true: Ints, found: Ints, iou: Floats) -> tuple[Ints, Ints]:
    """Choose among overlapping pairs of events. Of equal pairs, the earlier one wins."""
    # An event can share more than half of the union with only one other.
    chosen = iou > 0.5
    free = np.flatnonzero(~(np.isin(true, true[chosen]) | np.isin(found, found[chosen])))
    free = free[np.argsort(-iou[free], kind="stable")]
    taken_true, taken_found = set(), set()
    for pair, t, f in zip(free.tolist(), true[free].tolist(), found[free].tolist(), strict=True):
        if t not in taken_true and f not in taken_found:
            chosen[pair] = True
            taken_true.add(t)
            taken_found.add(f)
    return true[chosen], found[chosen]


def kappa(confusion: Ints) -> float | None:
    """Cohen's. It has no value where both sides give all samples one label."""
    counts = confusion.astype(float)
    total, chance = counts.sum(), counts.sum(axis=0) @ counts.sum(axis=1)
    return _ratio(total * counts.trace() - chance, total**2 - chance)


def _ratio(part: SupportsFloat, whole: SupportsFloat) -> float | None:
    return float(part) / float(whole) if whole else None


class Error(Struct):
    """Found less true, over the matched events that agree in their label."""

    mean_ms: float | None
    sd_ms: float | None
    mean_absolute_ms: float | None


class SampleMeasures(Struct):
    count: int
    differ: int
    agreement: float | None
    kappa: float | None
    recall: dict[str, float | None]
    confusion: dict[str, dict[str, int]]
    blinks: dict[str, int]
    unlabelled: int


class EventMeasures(Struct):
    count: int
    recall: float | None
    confusion: dict[str, dict[str, int]]
    unmatched_found: dict[str, int]
    onset_error: dict[str, Error]
    offset_error: dict[str, Error]
    blinks: dict[str, int]


class Measures(Struct):
    """A confusion matrix is keyed by true label, then by found. `blinks` is Blink's row of it."""

    samples: SampleMeasures
    events: EventMeasures

    @classmethod
    def of(cls, tally: Tally) -> "Measures":
        samples, events = tally.samples[:BLINK], tally.events[:BLINK]
        hits = events.diagonal()
        onset, offset = (
            {name: _error(hits[i], *sums[:, i]) for i, name in enumerate(FOUND_NAMES)}
            for sums in tally.errors
        )
        return cls(
            SampleMeasures(
                count=int(samples.sum()),
                differ=int(samples.sum() - samples.trace()),
                agreement=_ratio(samples.trace(), samples.sum()),
                kappa=kappa(samples),
                recall={
                    n: _ratio(samples[i, i], samples[i].sum()) for i, n in enumerate(FOUND_NAMES)
                },
                confusion=dict(zip(TRUE_NAMES, map(_named, samples), strict=False)),
                blinks=_named(tally.samples[BLINK]),
                unlabelled=int(tally.samples[UNLABELLED].sum()),
            ),
            EventMeasures(
                count=int(events.sum()),
                recall=_ratio(hits.sum(), events.sum()),
                confusion=dict(zip(TRUE_NAMES, map(_named, events), strict=False)),
                unmatched_found=_named(tally.unmatched),
                onset_error=onset,
                offset_error=offset,
                blinks=_named(tally.events[BLINK]),
            ),
        )


def _named(counts: Ints) -> dict[str, int]:
    return dict(zip((*FOUND_NAMES, "missed"), counts.tolist(), strict=False))


def _error(count: int, total: float, squares: float, sizes: float) -> Error:
    if not count:
        return Error(None, None, None)
    variance = _ratio(max(squares - total**2 / count, 0), count - 1)
    sd = None if variance is None else round(variance**0.5, 4)
    return Error(round(float(total / count), 4) + 0.0, sd, round(float(sizes / count), 4))
