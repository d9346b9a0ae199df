"""Early starts: how soon they come, and how they are taken back."""

import numpy as np
import pytest

from ivt_stream.engine import Engine, Label, Setup
from ivt_stream.messages.events import (
    End,
    FixationEnd,
    FixationStart,
    GapStart,
    Retract,
    SaccadeStart,
    Start,
)
from ivt_stream.samples import GazeState
from ivt_stream.sources.simulation import simulate
from tools.support.coded import (
    StartScore,
    found,
    messages_of,
    read_recordings,
    read_trials,
    retracted_share,
    score_starts,
)
from tools.support.streams import LOST, gaze, mm, only, path, run, story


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
    assert len(only(SaccadeStart, messages)) <= 3


def test_starts_come_before_the_filter_knows_and_later_without_early_onsets():
    samples = gaze(path((50, 0), (4, 0, 10), (50, 10), (30, LOST)))
    early, sure = (only(Start, run(samples, early_onsets=on)) for on in (True, False))
    assert list(map(type, early)) == [FixationStart, SaccadeStart, FixationStart, GapStart]
    # The saccade is over by the time that the filter is sure of it.
    assert list(map(type, sure)) == [FixationStart, FixationStart, GapStart]
    assert [start.decided_us // 1000 for start in early] == [10, 500, 550, 1060]
    assert all(
        a.decided_us < b.decided_us for a, b in zip([early[0], *early[2:]], sure, strict=True)
    )
    assert [start.x_mm for start in early] == pytest.approx(mm(np.array([0, 0, 10, 10])), abs=0.01)


@pytest.mark.parametrize("preset", ["prolab-fixation", "strict", "adaptive"])
def test_steps_of_noise_and_holes_end_without_a_start(preset):
    noise = np.random.default_rng(0).normal(0, 0.25, 3000)
    samples = np.delete(gaze(noise, rate_hz=60), slice(1000, 1020))
    messages = run(samples, rate_hz=60, preset=preset)
    ends = {end.id: end for end in only(End, messages)}
    started = [start for start in only(Start, messages) if start.id in ends]
    assert "G" in story(messages)
    assert not only(GapStart, messages)
    assert len(only(SaccadeStart, messages)) <= 3
    assert not any(start.late for start in started)
    assert np.mean([start.decided_us > ends[start.id].end_us for start in started]) <= 0.1


@pytest.mark.parametrize("noise_deg", [0.2, 0.3, 0.4])
def test_few_fixation_starts_are_retracted_however_noisy_the_data(noise_deg):
    simulated = simulate(60, 120, seed=4, noise_deg=noise_deg)
    assert retracted_share([messages_of(simulated.setup, simulated.samples)]) < 0.15


def test_gaze_states_tell_a_loss_at_once_and_a_fixation_once_it_is_sure():
    engine = Engine(Setup(100.0))
    engine.tell_gaze_every(100_000)
    told = engine.feed(gaze(path((33, 0), (20, LOST)))).with_gaze_states()
    states = [(s.time_us // 1000, s.gaze, s.sure_start_us) for s in only(GazeState, told)]
    assert states[:3] == [(0, "moving", None), (10, "resting", None), (110, "resting", 0)]
    assert next(time_ms for time_ms, gaze_is, _ in states if gaze_is == "lost") == 330


def test_a_start_inside_a_merged_fixation_is_retracted_into_it():
    messages = run(gaze(path((50, 0), (5, LOST), (50, 0))))
    (fixation,) = only(FixationEnd, messages)
    assert [type(start) for start in only(Start, messages)[1:]] == [GapStart]
    retracts = [(retract.reason, retract.merged_into) for retract in only(Retract, messages)]
    assert retracts == [("merged", fixation.id)]


def test_the_start_of_a_discarded_fixation_is_retracted():
    messages = run(gaze(path((20, LOST), (4, 0), (3, LOST))))
    (start,), (retract,) = only(FixationStart, messages), only(Retract, messages)
    assert (story(messages), retract.id, retract.reason) == ("GUG", start.id, "too_short")


def test_the_scoring_on_a_worked_case():
    score, points = StartScore(), np.repeat([[0.0, 0], [50, 0], [51, 0]], [105, 110, 85], axis=0)
    score.add([(0, 100), (110, 210), (220, 299)], points, [3, 100, 211], [9, 10, 96, 104, 208])
    assert (score.fixations, score.saccades, score.false) == ([3, None, -9], [4], 2)


@pytest.mark.slow
def test_against_twelve_coders(recordings):
    score = score_starts(read_trials(recordings / "coded"))
    assert (len(score.fixations), len(score.saccades)) == (203, 169)
    for delays, least, most_ms in ((score.fixations, 0.98, 9), (score.saccades, 0.97, 17)):
        share, delay_ms = found(delays)
        assert share >= least
        assert delay_ms <= most_ms
    assert score.false <= 7


@pytest.mark.slow
def test_few_fixation_starts_are_retracted_in_noisy_recordings(recordings):
    noisy = [one for _, *one in read_recordings(recordings / "prolab")]
    for rate_hz in (60, 120):
        messages = [messages_of(*one) for one in noisy if round(one[0].rate_hz) == rate_hz]
        assert retracted_share(messages) < 0.15
