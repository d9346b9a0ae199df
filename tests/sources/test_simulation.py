import numpy as np
import pytest

from ivt_stream.engine import Label, Labeller
from ivt_stream.messages.events import GapEnd, SaccadeEnd
from ivt_stream.sources.simulation import CENTRE, Episode, render, simulate


def classified(simulated):
    labeller = Labeller(simulated.setup)
    ends = labeller.feed(simulated.samples).ends() + labeller.flush().ends()
    return ends, labeller.take()["event_label"]


def runs(labels, label):
    return np.count_nonzero(np.diff((labels == label).astype(int), prepend=0) == 1)


@pytest.mark.parametrize("rate_hz", [30, 60, 120, 300, 1200])
def test_the_filter_finds_the_true_events(rate_hz):
    simulated = simulate(60, rate_hz, seed=3, dropouts_per_minute=0)
    ends, labels = classified(simulated)
    assert len(labels) == 60 * rate_hz
    assert np.mean(labels == simulated.labels) > 0.9
    for label in (Label.Fixation, Label.Saccade):
        assert runs(labels, label) == pytest.approx(runs(simulated.labels, label), rel=0.08)
    blinks = [end.likely_blink for end in ends if isinstance(end, GapEnd)]
    assert blinks == [True] * runs(simulated.labels, Label.EyesNotFound) != []


def test_saccades_follow_the_main_sequence():
    ends, _ = classified(simulate(60, 600, seed=1))
    saccades = [end for end in ends if isinstance(end, SaccadeEnd) and not end.touches_gap]
    amplitudes = [saccade.amplitude_deg for saccade in saccades]
    peaks = [saccade.peak_velocity_deg_per_sec for saccade in saccades]
    assert np.corrcoef(np.log(amplitudes), peaks)[0, 1] > 0.95
    assert 300 < np.polyval(np.polyfit(amplitudes, peaks, 2), 10) < 500


def test_dropouts_lose_one_eye_and_blinks_both():
    simulated = simulate(60, seed=2)
    left, right = (np.isnan(simulated.samples[side]["gaze_x_mm"]) for side in ("left", "right"))
    assert (left & ~right).any()
    assert (right & ~left).any()
    assert (left & right)[simulated.labels == Label.EyesNotFound].all()


def test_gaze_is_missing_exactly_where_the_truth_says_so():
    simulated = simulate(60, seed=2, dropouts_per_minute=300)
    left, right = (np.isnan(simulated.samples[side]["gaze_x_mm"]) for side in ("left", "right"))
    assert np.array_equal(left & right, simulated.labels == Label.EyesNotFound)


def test_a_seed_gives_the_same_participant():
    first, again, other = (simulate(5, seed=seed).samples.tobytes() for seed in (1, 1, 2))
    assert first == again != other


def test_any_slice_of_the_episodes_renders_like_the_whole():
    episodes = [
        Episode(0.0, Label.Fixation, *CENTRE, *CENTRE, partial_blink=0.4),
        Episode(0.5, Label.EyesNotFound, *CENTRE, 100, 100),
        Episode(0.7, Label.Fixation, 100, 100, 100, 100),
    ]
    time_s, rng = np.arange(100) / 100, np.random.default_rng(0)
    whole, _ = render(episodes, time_s, rng, noise_deg=0)
    parts = np.concatenate([render(episodes, part, rng, 0)[0] for part in np.split(time_s, 20)])
    np.testing.assert_equal(parts["left"]["gaze_x_mm"], whole["left"]["gaze_x_mm"])
    openness_mm = parts["left"]["openness_mm"]
    assert openness_mm[[0, 10, 30, 60, 90]] == pytest.approx([9.8, 5.9, 9.8, 0, 9.8], abs=0.15)


def test_partial_blinks_show_only_in_openness():
    lids, bare = (simulate(60, seed=2, openness=openness) for openness in (True, False))
    assert {blink.closure == 1 for blink in lids.blinks} == {True, False}
    assert {blink.closure for blink in bare.blinks} == {1}
    assert np.isnan(bare.samples["left"]["openness_mm"]).all()
    np.testing.assert_equal(lids.samples["left"]["gaze_x_mm"], bare.samples["left"]["gaze_x_mm"])
