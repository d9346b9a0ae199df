"""Finding the settled gaze on a target, and measuring it."""

import ETDQualitizer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivt_stream.samples import Channels, Eye, Setup, make_samples
from ivt_stream.screen import Screen
from ivt_stream.validation.measures import measure_point, summarise

SCREEN = Screen(520.0, 300.0, 1920, 1080)
DISTANCE_MM = 600.0
MM_PER_DEG = DISTANCE_MM * np.tan(np.radians(1))
RATES = [30, 60, 120, 300, 1200]


def viewing(stays, rate_hz=120, noise_deg=0.03, seed=0, centre=(260, 150)):
    """1.5 s in which gaze goes to each (start_s, degrees right of the centre), or is lost."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(1.5 * rate_hz) + 1) / rate_hz
    x_deg = np.full(len(time_s), np.nan)
    for (start_s, there), (_, here) in zip(stays, [stays[0], *stays], strict=False):
        part = ((time_s - start_s) / 0.04).clip(0, 1)
        path = there if None in (here, there) else here + (there - here) * part
        x_deg = np.where(time_s >= start_s, np.nan if there is None else path, x_deg)
    eyes = []
    for _ in range(2):
        noise_mm = rng.normal(0, noise_deg * MM_PER_DEG, (2, len(time_s)))
        x_mm = centre[0] + DISTANCE_MM * np.tan(np.radians(x_deg)) + noise_mm[0]
        eyes.append(Eye(x_mm, centre[1] + noise_mm[1] + 0 * x_mm, 260, 150, DISTANCE_MM))
    return make_samples(np.round(time_s * 1e6), *eyes)


def measured(samples, rate_hz=120, x=0.5, y=0.5, **channels):
    return measure_point(samples, Setup(rate_hz, SCREEN, Channels(**channels)), x, y, 0, 1_500_000)


def lose(samples, side, where):
    for name in ("gaze_x_mm", "gaze_y_mm"):
        samples[side][name][where] = np.nan


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize("x, y", [(0.5, 0.5), (0.05, 0.9)])
def test_the_measures_equal_those_of_etdqualitizer(rate_hz, x, y):
    samples = viewing([(0, 9), (0.6, 0.8)], rate_hz, 0.2, centre=(x * 520, y * 300 + 7))
    lose(samples, "left", slice(None, None, 7))
    lose(samples, "right", slice(None, None, 11))
    point = measured(samples, rate_hz, x, y)

    used = samples[(samples["time_us"] >= point.start_us) & (samples["time_us"] <= point.end_us)]
    screen = ETDQualitizer.ScreenConfiguration(520, 300, 1920, 1080, DISTANCE_MM)
    for side in ("left", "right"):
        gaze = screen.mm_to_deg(used[side]["gaze_x_mm"] - 260, used[side]["gaze_y_mm"] - 150)
        peer = ETDQualitizer.DataQuality(*gaze, used["time_us"] / 1e6, "degrees")
        ours = getattr(point, side)
        assert [ours.accuracy_deg, ours.precision_deg, ours.precision_sd_deg, ours.loss] == (
            pytest.approx(
                [
                    peer.accuracy(*screen.mm_to_deg(x * 520 - 260, y * 300 - 150))[0],
                    peer.precision_RMS_S2S()[0],
                    peer.precision_STD()[0],
                    peer.data_loss_from_invalid() / 100,
                ],
                abs=1e-5,
            )
        )
    assert point.loss == pytest.approx((point.left.loss + point.right.loss) / 2, abs=1e-5)
    assert point.loss > 0.05


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize(
    "stays, error_deg",
    [
        ([(0, -10), (0.25, 0.4)], 0.4),
        ([(0, -10), (0.85, 0.4)], 0.4),
        ([(0, -10), (0.4, -1.2), (0.7, 0.3)], 0.3),
        ([(0, -10), (0.25, 0.4), (1.15, 8)], 0.4),
        ([(0, -10), (0.25, 0), (0.9, 3)], 3),
        ([(0, 3), (1.1, 0)], 3),
    ],
    ids=["prompt", "slow", "corrected", "leaves", "brief on it at first", "brief on it at last"],
)
def test_the_longest_rest_counts_wherever_it_is(rate_hz, stays, error_deg):
    point = measured(viewing(stays, rate_hz), rate_hz)
    assert point.enough_data and point.accuracy_deg == pytest.approx(error_deg, abs=0.03)
    assert point.precision_sd_deg == pytest.approx(0.03 * 2**0.5, rel=0.3)


@settings(max_examples=40)
@given(
    st.sampled_from(RATES),
    st.floats(0.01, 1),
    st.floats(0, 5),
    st.floats(0.1, 0.75),
    st.integers(0, 1000),
)
def test_noise_does_not_hide_a_rest(rate_hz, noise_deg, error_deg, latency_s, seed):
    samples = viewing([(0, -10), (latency_s, error_deg)], rate_hz, noise_deg, seed)
    point = measured(samples, rate_hz)
    chance_deg = 4 * noise_deg / (0.6 * rate_hz) ** 0.5
    assert point.enough_data and point.start_us >= latency_s * 1e6
    assert point.accuracy_deg == pytest.approx(error_deg, abs=chance_deg + 0.01)
    assert point.precision_deg == pytest.approx(2 * noise_deg, rel=0.4)


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_blink_is_loss_and_the_lid_does_not_spoil_the_rest(rate_hz):
    samples = viewing([(0, 0.5), (0.9, None), (1.1, 0.5)], rate_hz)
    for side in ("left", "right"):
        samples[side]["gaze_y_mm"][abs(samples["time_us"] - 1_000_000) < 140_000] += 4 * MM_PER_DEG
    point = measured(samples, rate_hz)
    assert point.accuracy_deg == pytest.approx(0.5, abs=0.03) and point.precision_deg < 0.1
    assert point.loss == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("rate_hz", RATES)
@pytest.mark.parametrize(
    "stays, loss",
    [
        ([(0, None)], 1),
        ([(0, 0), (0.7, None)], 0.8),
        ([(0.25 * step, 4 * step - 12) for step in range(6)], 0),
    ],
    ids=["no eyes", "closed soon", "looks around"],
)
def test_too_little_data_is_said_and_fails(rate_hz, stays, loss):
    good, bad = (measured(viewing(each, rate_hz), rate_hz) for each in ([(0, 0.2)], stays))
    assert (bad.enough_data, bad.accuracy_deg, bad.gaze_x) == (False, None, None)
    assert bad.loss == pytest.approx(loss, abs=0.03)
    result = summarise([good, bad], "validation", 1.0, 0, 1)
    assert not result.passed and result.accuracy_deg == good.accuracy_deg
    assert summarise([good], "validation", 1.0, 0, 1).passed
    assert not summarise([good], "validation", 0.1, 0, 1).passed


def test_samples_that_never_came_are_too_little_data():
    assert not measured(viewing([(0, 0)])[:0]).enough_data
    assert not measured(viewing([(0, 0)])[::4]).enough_data


def test_an_eye_that_comes_and_goes_does_not_break_the_rest():
    samples = viewing([(0, 0)])
    samples["right"]["gaze_x_mm"] += 2 * MM_PER_DEG
    lose(samples, "left", samples["time_us"] // 200_000 % 2 == 1)
    point = measured(samples)
    assert (point.start_us, point.end_us) == (500_000, 1_500_000)
    assert [point.left.accuracy_deg, point.right.accuracy_deg] == pytest.approx([0, 2], abs=0.02)


def test_an_eye_that_the_source_does_not_measure_is_not_loss():
    samples = viewing([(0, 1)])
    lose(samples, "left", slice(None))
    samples["right"]["eye_x_mm"] = samples["right"]["eye_y_mm"] = np.nan
    point = measured(samples, left=False, eye_xy=False)
    assert (point.loss, point.left.loss) == (0, None)
    assert point.accuracy_deg == pytest.approx(1, abs=0.02)
