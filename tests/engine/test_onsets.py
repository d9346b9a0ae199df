"""Early starts: how soon they come, and how they are taken back."""

import numpy as np
import pytest

from benchmarks.onsets import Score, found, messages_of, score_coded
from ivt_stream.engine import Label
from ivt_stream.messages.events import (
    FixationEnd,
    FixationStart,
    GapStart,
    Retract,
    SaccadeStart,
    Start,
)
from ivt_stream.sources.simulation import simulate
from tests.engine.streams import LOST, gaze, mm, only, path, run, story


@pytest.mark.parametrize("rate_hz", [60, 120, 300, 600, 1200])
def test_every_true_saccade_is_announced_soon_and_little_else(rate_hz):
    simulated = simulate(40, rate_hz, seed=5, blinks_per_minute=0, dropouts_per_minute=0)
    moving = simulated.labels == Label.Saccade
    true_us = simulated.samples["time_us"][1:][moving[1:] & ~moving[:-1]]
    starts = only(SaccadeStart, messages_of(simulated.setup, simulated.samples))
    assert len(starts) == len(true_us) > 80
    delays_us = np.array([start.decided_us for start in starts]) - true_us
    assert np.median(delays_us) <= 17_000
    assert delays_us.min() >= 0
    assert delays_us.max() <= 34_000


def test_the_detector_adapts_to_noise():
    noise = np.random.default_rng(0).normal(0, 0.25, 3000)
    messages = run(gaze(noise, rate_hz=60), rate_hz=60)
    assert len([start for start in only(SaccadeStart, messages) if not start.late]) <= 3


def test_starts_come_before_the_filter_knows_and_later_without_early_onsets():
    samples = gaze(path((50, 0), (4, 0, 10), (50, 10), (30, LOST)))
    early, sure = (only(Start, run(samples, early_onsets=on)) for on in (True, False))
    kinds = [FixationStart, SaccadeStart, FixationStart, GapStart]
    assert [type(start) for start in early] == [type(start) for start in sure] == kinds
    assert [start.decided_us // 1000 for start in early] == [10, 500, 550, 1060]
    assert all(a.decided_us < b.decided_us for a, b in zip(early, sure, strict=True))
    assert [start.x_mm for start in early] == pytest.approx(mm(np.array([0, 0, 10, 10])), abs=0.01)
    assert [start.late for start in early] == [False] * 4
    assert sure[1].late


def test_starts_inside_a_merged_fixation_are_retracted_into_it():
    messages = run(gaze(path((50, 0), (5, LOST), (50, 0))))
    (fixation,) = only(FixationEnd, messages)
    assert [type(start) for start in only(Start, messages)[1:]] == [GapStart, FixationStart]
    retracts = [(retract.reason, retract.merged_into) for retract in only(Retract, messages)]
    assert retracts == [("merged", fixation.id)] * 2


def test_the_start_of_a_discarded_fixation_is_retracted():
    messages = run(gaze(path((20, LOST), (4, 0), (20, LOST))))
    (start,), (retract,) = only(FixationStart, messages), only(Retract, messages)
    assert (story(messages), retract.id, retract.reason) == ("GUG", start.id, "too_short")


def test_the_scoring_on_a_worked_case():
    score, points = Score(), np.repeat([[0.0, 0], [50, 0], [51, 0]], [105, 110, 85], axis=0)
    score.add([(0, 100), (110, 210), (220, 299)], points, [3, 100, 211], [9, 10, 96, 104, 208])
    assert (score.fixations, score.saccades, score.false) == ([3, None, -9], [4], 2)


@pytest.mark.usefixtures("recordings")
def test_against_twelve_coders(monkeypatch):
    monkeypatch.delenv("IVT_PEER_PYTHON", raising=False)
    _, timely, _ = score_coded()
    assert (len(timely.fixations), len(timely.saccades)) == (203, 169)
    for delays, least, most_ms in ((timely.fixations, 0.95, 21), (timely.saccades, 0.96, 17)):
        share, delay_ms = found(delays)
        assert share >= least
        assert delay_ms <= most_ms
    assert timely.false <= 14
