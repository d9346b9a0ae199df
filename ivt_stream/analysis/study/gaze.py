"""One session's samples and final events, and what they say about any span of time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ivt_stream.analysis.study.dwell import Fixation
from ivt_stream.analysis.study.sample_store import SampleStore
from ivt_stream.analysis.timeline import Span, TimeAxis, without
from ivt_stream.formats.read.columns import SIDES
from ivt_stream.messages import events
from ivt_stream.messages.base import Event
from ivt_stream.precision import Tally, tally
from ivt_stream.samples import HOLE_INTERVALS, Samples


@dataclass(frozen=True)
class Seen:
    """Sums over samples. `sampled` runs from the time of the first to that of the last."""

    quality: Tally
    sampled: Span | None
    pupil_sum_mm: float
    pupil_count: int


class SessionGaze:
    """Add everything first, and then ask. All times are on the axis."""

    def __init__(self, file: IO[bytes], axis: TimeAxis, rate_hz: float, eye: str) -> None:
        self._axis, self._store = axis, SampleStore(file, axis)
        self._sides = (eye,) if eye in SIDES else SIDES
        self._fixations: list[Fixation] = []
        self._saccades: list[Span] = []
        self._blinks: list[Span] = []
        self._rates: list[tuple[float, float]] = [(-np.inf, rate_hz)]

    def add_samples(self, samples: Samples) -> None:
        self._store.add(samples)

    def add_event(self, event: Event) -> None:
        shift_us = self._axis.shift_us
        if isinstance(event, events.FixationEnd):
            span = event.start_us + shift_us, event.end_us + shift_us
            self._fixations.append(Fixation(*span, False, False, event))
        elif isinstance(event, events.SaccadeEnd):
            self._saccades.append(Span(event.start_us + shift_us, event.end_us + shift_us))
        elif isinstance(event, events.BlinkEnd):
            self._blinks.append(Span(event.start_us + shift_us, event.end_us + shift_us))
        elif isinstance(event, events.RateChange):
            self.add_rate(event.decided_us, event.rate_hz)

    def add_rate(self, time_us: int, rate_hz: float) -> None:
        self._rates.append((time_us + self._axis.shift_us, rate_hz))

    def seen(self, span: Span) -> Seen:
        """Samples that are missing altogether, as when a cable was loose, count as lost."""
        rate_hz = next(rate for since_us, rate in reversed(self._rates) if since_us < span.end_us)
        interval_us = 1e6 / rate_hz
        starts_us, ends_us = self._fixation_edges
        quality, pupil_sum_mm, pupil_count = Tally(), 0.0, 0
        sampled: Span | None = None
        missing = 0
        for samples in self._store.within(span):
            time_us = samples["time_us"]
            sampled = sampled or Span(int(time_us[0]), int(time_us[0]))
            near = slice(ends_us.searchsorted(time_us[0]), ends_us.searchsorted(time_us[-1]) + 2)
            quality += tally(samples, starts_us[near], ends_us[near])
            # A sample that comes late makes one long step and one short one, which cancel out.
            steps = np.rint(np.diff(time_us) / interval_us).sum()
            steps += round((time_us[0] - sampled.end_us) / interval_us)
            missing += int(steps) - len(samples)
            sampled = Span(sampled.start_us, int(time_us[-1]))
            pupils_mm = self._mean_of_eyes(samples, "pupil_mm")
            pupils_mm = pupils_mm[pupils_mm > 0]
            pupil_sum_mm += float(pupils_mm.sum(dtype=np.float64))
            pupil_count += len(pupils_mm)
        # There is one step fewer than there are samples.
        missing = max(0, missing + 1) if sampled else 0
        for edge in without(span, [sampled] if sampled else []):
            intervals = (edge.end_us - edge.start_us) / interval_us
            missing += int(intervals) if intervals > HOLE_INTERVALS else 0
        return Seen(quality + Tally(missing, missing), sampled, pupil_sum_mm, pupil_count)

    def fixations(self, span: Span, sampled: Span) -> list[Fixation]:
        """Those that have a sample in the span, cut to it."""
        first = bisect_right(self._fixations, sampled.start_us, key=lambda each: each.end_us)
        end = bisect_right(self._fixations, sampled.end_us, key=lambda each: each.start_us)
        found = self._fixations[first:end]
        if found and found[0].start_us < span.start_us:
            found[0] = found[0]._replace(start_us=span.start_us, under_way_at_start=True)
        if found and found[-1].end_us > span.end_us:
            found[-1] = found[-1]._replace(end_us=span.end_us, under_way_at_end=True)
        return found

    def saccades(self, span: Span) -> list[Span]:
        return _starting_in(self._saccades, span)

    def blinks(self, span: Span) -> list[Span]:
        return _starting_in(self._blinks, span)

    def touches_blink(self, span: Span) -> bool:
        at = bisect_left(self._blinks, span.start_us, key=lambda blink: blink.end_us)
        return at < len(self._blinks) and self._blinks[at].start_us <= span.end_us

    def mean_positions(self, spans: Sequence[Span]) -> NDArray[np.float64]:
        """A row of x and y for each span, which are in time order. A span too short to hold a
        sample takes the next one."""
        starts_us, ends_us = np.array(spans).T
        parts = list(self._store.within(Span(spans[0].start_us, spans[-1].end_us)))
        if not parts:
            return np.full((len(spans), 2), np.nan)
        samples = np.concatenate(parts)
        points = np.column_stack([self._mean_of_eyes(samples, f"gaze_{a}_mm") for a in "xy"])
        found = np.isfinite(points).all(axis=1)
        if not found.any():
            return np.full((len(spans), 2), np.nan)
        time_us = samples["time_us"][found]
        sums = np.vstack([[0, 0], points[found].cumsum(axis=0, dtype=np.float64)])
        first = np.minimum(time_us.searchsorted(starts_us), len(time_us) - 1)
        end = np.maximum(time_us.searchsorted(ends_us), first + 1)
        means: NDArray[np.float64] = (sums[end] - sums[first]) / (end - first)[:, None]
        return means

    @cached_property
    def _fixation_edges(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        starts_us = np.array([each.start_us for each in self._fixations], np.int64)
        return starts_us, np.array([each.end_us for each in self._fixations], np.int64)

    def _mean_of_eyes(self, samples: Samples, name: str) -> NDArray[np.float32]:
        """Where one eye is lost, the other stands for both."""
        one, other = samples[self._sides[0]][name], samples[self._sides[-1]][name]
        mean: NDArray[np.float32] = (np.fmin(one, other) + np.fmax(one, other)) / 2
        return mean


def _starting_in(spans: list[Span], span: Span) -> list[Span]:
    first, end = (bisect_left(spans, time_us, key=lambda each: each.start_us) for time_us in span)
    return spans[first:end]
