"""The threshold that follows the noise, and the advice to use it."""

import numpy as np
import pytest

from ivt_stream.engine import FilterSettings, Fragmentation, Label
from ivt_stream.engine.kernel.running_median import add_value, median_of
from ivt_stream.engine.kernel.state.layout import MEDIAN_SIZE, RunningMedian, dtype_of
from ivt_stream.messages.events import End, SaccadeEnd
from ivt_stream.sources.simulation import simulate
from tools.support.coded import f1, f1_of, fixations_us, messages_of, read_trials, spans_us
from tools.support.streams import gaze, only, path, run, story

ADAPTIVE = FilterSettings(preset="adaptive")


@pytest.mark.parametrize("noise_deg", [0.0, 0.02, 0.3])
@pytest.mark.parametrize("rate_hz", [60, 120, 300, 600, 1200])
def test_it_finds_the_true_fixations_in_clean_and_in_noisy_data(rate_hz, noise_deg):
    simulated = simulate(20, rate_hz, seed=6, noise_deg=noise_deg)
    true = spans_us(simulated.samples["time_us"], simulated.labels == Label.Fixation)
    assert f1([(true, fixations_us(simulated.setup, simulated.samples, ADAPTIVE))]) >= 0.95


def test_it_follows_noise_that_comes_and_goes():
    noise = np.random.default_rng(1).normal(0, 0.5, 1500) * np.sin(np.arange(1500) / 480) ** 2
    samples = gaze(np.concatenate([noise, path((300, 0), (6, 0, 1), (100, 1))]), rate_hz=300)
    assert story(run(samples, rate_hz=300, preset="adaptive")) == "FSF"
    assert len(story(run(samples, rate_hz=300))) > 20


def test_the_wide_window_neither_lengthens_nor_slows_a_saccade():
    samples = gaze(path((300, 0), (35, 0, 8), (300, 8)), rate_hz=1000)
    (fixed,), (adaptive,) = (
        only(SaccadeEnd, run(samples, rate_hz=1000, preset=preset))
        for preset in ("prolab-fixation", "adaptive")
    )
    assert adaptive.duration_us == pytest.approx(fixed.duration_us, abs=8_000)
    assert adaptive.peak_velocity_deg_per_sec == fixed.peak_velocity_deg_per_sec


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["coded", "infants"])
def test_against_twelve_coders(recordings, folder):
    assert f1_of(read_trials(recordings / folder)[1::2], ADAPTIVE) >= 0.93


@pytest.mark.parametrize(("noise_deg", "suggested"), [(0.04, False), (0.4, True)])
def test_it_is_suggested_only_for_noisy_data(noise_deg, suggested):
    simulated, fragmentation = simulate(20, 120, noise_deg=noise_deg), Fragmentation()
    assert not fragmentation.suggests_adaptive
    fragmentation.add(only(End, messages_of(simulated.setup, simulated.samples)))
    assert fragmentation.suggests_adaptive == suggested


def test_the_running_median_is_that_of_the_latest_values():
    running = np.zeros(1, dtype_of(RunningMedian)).view(np.recarray)[0]
    values = np.random.default_rng(0).integers(20, size=300).astype(float)
    for count, value in enumerate(values, 1):
        add_value(running, value)
        latest = np.sort(values[max(count - MEDIAN_SIZE, 0) : count])
        assert median_of(running) == latest[len(latest) // 2]
