"""Scoring against the fixations that twelve coders marked in public recordings.

The data are those of Hooge, Niehorster, Nyström, Andersson and Hessels (2018). A true fixation is a
run of samples that more than six coders put in one.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ivt_stream.config import Settings
from ivt_stream.engine import Engine, Setup
from ivt_stream.formats.read.reader import open_table
from ivt_stream.messages.events import FixationEnd, FixationStart, Retract, SaccadeStart

CODED_HZ, CODED_DISTANCE_MM = 300, 650


class Trial(NamedTuple):
    setup: Setup
    samples: np.ndarray
    resting: np.ndarray

    @property
    def points_mm(self):
        left = self.samples["left"]
        return np.column_stack([left["gaze_x_mm"], left["gaze_y_mm"]])

    @property
    def fixations_us(self):
        return spans_us(self.samples["time_us"], self.resting)


def read_recording(path):
    """The setup and the samples of each recording in a file."""
    for recording in open_table(path, Settings()).recordings():
        setup = recording.setup
        yield setup, np.concatenate([block.samples for block in recording.blocks()])


def read_recordings(folder):
    """The same for a folder, each with its path first."""
    for path in sorted(Path(folder).glob("*.tsv")):
        for setup, samples in read_recording(path):
            yield path, setup, samples


def read_trials(folder):
    """Constants are chosen on `trials[::2]`, so `trials[1::2]` are the ones to report."""
    return [
        Trial(setup, samples, pl.read_csv(path, separator="\t")["coder_votes"].to_numpy() > 6)
        for path, setup, samples in read_recordings(folder)
    ]


def messages_of(setup, samples, settings=None):
    engine = Engine(setup, settings)
    return [*engine.feed(samples), *engine.flush()]


def runs(mask):
    """The first and the last index of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2], edges[1::2] - 1, strict=True))


def spans_us(time_us, mask):
    """The same as times, which reach half a sample beyond each run as the filter's events do."""
    half_us = np.median(np.diff(time_us)) / 2
    return [(time_us[first] - half_us, time_us[last] + half_us) for first, last in runs(mask)]


def fixations_us(setup, samples, settings):
    messages = messages_of(setup, samples, settings)
    return [(m.start_us, m.end_us) for m in messages if isinstance(m, FixationEnd)]


def f1(true_and_found):
    """Pooled over trials. Two fixations are a pair if they overlap by over half of their union."""
    pairs = count = 0
    for true, found in true_and_found:
        (a, b), (c, d) = np.reshape(true, (-1, 2)).T[:, :, None], np.reshape(found, (-1, 2)).T
        pairs += np.sum(
            2 * (np.minimum(b, d) - np.maximum(a, c)) > np.maximum(b, d) - np.minimum(a, c)
        )
        count += len(true) + len(found)
    return 2 * pairs / count


def f1_of(trials, settings, every=1):
    """With `every`, only each so many-th sample is used."""
    return f1(
        (t.fixations_us, fixations_us(Setup(CODED_HZ / every), t.samples[::every], settings))
        for t in trials
    )


def retracted_share(messages, kind=FixationStart):
    """`messages` has one list for each recording."""
    sent = retracted = 0
    for one in messages:
        ids = {message.id for message in one if isinstance(message, kind)}
        sent += len(ids)
        retracted += sum(isinstance(message, Retract) and message.id in ids for message in one)
    return retracted / sent


@dataclass
class StartScore:
    """Every start counts, whether or not it is retracted later. Times are sample numbers."""

    fixations: list = field(default_factory=list)  # each one's delay, or None if it was missed
    saccades: list = field(default_factory=list)
    false: int = 0

    def add(self, coded, points_mm, fixation_starts, saccade_starts):
        def delay(starts, first, last, origin):
            return next((at - origin for at in starts if first <= at <= last), None)

        for (_, before), (a, b) in pairwise([(None, -1), *coded]):
            self.fixations.append(delay(fixation_starts, max(a - 9, before + 1), b, a))
            self.false += sum(a + 9 < at < b - 3 for at in saccade_starts)
        for (_, b), (a, _) in pairwise(coded):
            step_mm = np.linalg.norm(points_mm[a] - points_mm[b])
            moves = np.degrees(np.arctan(step_mm / CODED_DISTANCE_MM)) > 1
            if a - b <= 36 and moves and np.isfinite(points_mm[b : a + 1]).all():
                self.saccades.append(delay(saccade_starts, b - 3, a + 3, b))


def score_starts(trials, settings=None):
    score = StartScore()
    for trial in trials:
        messages = messages_of(trial.setup, trial.samples, settings)
        starts = (
            np.searchsorted(
                trial.samples["time_us"], [m.decided_us for m in messages if type(m) is kind]
            )
            for kind in (FixationStart, SaccadeStart)
        )
        score.add(runs(trial.resting), trial.points_mm, *starts)
    return score


def found(delays):
    """The share found, and their median delay in ms."""
    hits = [delay for delay in delays if delay is not None]
    return len(hits) / len(delays), np.median(hits) * 1000 / CODED_HZ
