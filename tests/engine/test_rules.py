"""The default rules and each option, on signals whose answers can be worked out by hand."""

import math

import numpy as np
import pytest

from ivt_stream.engine import Channels, Engine, Eye, FilterSettings, Setup, make_samples
from ivt_stream.messages.events import End, FixationEnd, SaccadeEnd
from tools.support.streams import (
    BARE,
    LOST,
    SCREEN,
    gaze,
    letters,
    mm,
    only,
    path,
    run,
    story,
    trace,
)


def test_a_step_gives_a_fixation_a_saccade_and_a_fixation():
    samples = gaze(path((20, 0), (3, 0, 8), (20, 8)))
    samples["left"]["pupil_mm"], samples["right"]["pupil_mm"] = 3.0, 4.0
    first, saccade, second = only(End, run(samples))
    assert [first.start_us, saccade.start_us, second.start_us] == [0, 185_000, 235_000]
    assert (second.end_us, second.sample_count) == (420_000, 19)
    assert (first.x, first.y, first.x_mm, first.x_px, first.y_px) == (0.5, 0.5, 250, 1000, 600)
    assert (first.dispersion_deg, first.pupil_mm) == (0, 3.5)
    assert second.x_mm == saccade.to_x_mm == pytest.approx(mm(8), abs=1e-3)
    assert (saccade.from_x_mm, saccade.amplitude_deg, saccade.direction_deg) == (250, 8, 0)
    assert (saccade.peak_velocity_deg_per_sec, saccade.mean_velocity_deg_per_sec) == (200, 160)
    assert not saccade.touches_gap


def test_a_saccade_toward_the_top_has_direction_90():
    samples = gaze(np.zeros(40))
    for side in ("left", "right"):
        samples[side]["gaze_y_mm"][20:] -= 50
    assert only(SaccadeEnd, run(samples))[0].direction_deg == 90


@pytest.mark.parametrize("method", ["auto", "olsen2d"])
def test_dispersion_is_the_rms_distance_from_the_mean(method):
    messages = run(gaze([-0.1, 0.1] * 20), smoothing="none", velocity_method=method)
    assert only(FixationEnd, messages)[0].dispersion_deg == 0.1


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("ray3d", 94.7),  # atan(60 / 600) - atan(50 / 600) in 10 ms
        ("tobii_gaze_dir", 94.7),
        ("ray3d_gaze_dir", 94.7),
        ("olsen2d", 95.5),  # atan(10 / 600)
    ],
)
def test_worked_velocities(method, expected):
    eye = Eye(np.array([50, 60]), 0, 0, 0, 600)
    rows = trace(make_samples([0, 10_000], eye, eye), **BARE, velocity_method=method)
    assert rows["velocity"].round(1).tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("method", "expected"),
    [("auto", 200), ("tobii_gaze_dir", 200), ("ray3d_gaze_dir", 200), ("ray3d", 0), ("olsen2d", 0)],
)
def test_only_direction_methods_use_the_recorded_direction(method, expected):
    turn = np.radians([0, 2])
    eye = Eye(0, 0, 0, 0, 600, np.sin(turn), 0, -np.cos(turn))
    rows = trace(make_samples([0, 10_000], eye, eye), **BARE, velocity_method=method)
    assert rows["velocity"][1] == pytest.approx(expected)


@pytest.mark.parametrize(("method", "expected"), [("tobii_gaze_dir", 95.5), ("ray3d", 0)])
def test_ray3d_looks_from_one_eye_position(method, expected):
    eye = Eye(0, 0, np.array([0, 10]), 0, 600)
    rows = trace(make_samples([0, 10_000], eye, eye), **BARE, velocity_method=method)
    assert rows["velocity"][1].round(1) == expected


@pytest.mark.parametrize(
    ("rate_hz", "settings", "before", "after"),
    [
        (30, {}, 1, 0),
        (60, {}, 1, 0),
        (120, {}, 1, 1),
        (250, {}, 3, 2),
        (299.9, {}, 3, 3),
        (600, {}, 6, 6),
        (1200, {}, 12, 12),
        (100, {"window": 50}, 3, 2),
        (60, {"auto_fixed_window_from_ms": True}, 1, 1),
        (250, {"auto_fixed_window_from_ms": True}, 3, 3),
        (1200, {"fixed_window_samples": 4}, 2, 1),
        (250, {"time_symmetric_window": True}, 2, 2),
        (60, {"time_symmetric_window": True}, 1, 0),
    ],
)
def test_the_window_reaches_so_far(rate_hz, settings, before, after):
    rows = trace(gaze(path((50, 0), (50, 5)), rate_hz=rate_hz), rate_hz, **settings)
    moving = np.flatnonzero(rows["velocity"] > 1e-3)
    assert moving.tolist() == list(range(50 - after, 50 + before))
    assert rows["velocity"][50] == pytest.approx(5 * rate_hz / (before + after), rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "FFFFGUUGUGFFF"),
        ({"shifted_valid_fallback": "shrink"}, "FFFFGFFGUGFFF"),
        ({"shifted_valid_window": False}, "UFFUGUUGUGUFU"),
    ],
)
def test_windows_beside_a_gap(settings, expected):
    samples = gaze([0, 0, 0, 0, LOST, 0, 0, LOST, 0, LOST, 0, 0, 0])
    assert letters(trace(samples, **settings)) == expected


@pytest.mark.parametrize(
    ("settings", "at_2", "at_5"),
    [
        ({"smoothing": "none"}, 9, 8),
        ({"smoothing": "median"}, 2, 6),
        ({"smoothing": "median_strict"}, 2, 8),
        ({"smoothing": "median_adaptive"}, 2, 7.5),
        ({"smoothing": "median_adaptive", "smoothing_min_samples": 2}, 2, 6),
        ({"smoothing": "median_adaptive", "smoothing_expansion_radius": 1}, 2, 5.5),
        ({"smoothing": "moving_average"}, 4, 6),
        ({"smoothing": "moving_average_strict"}, 4, 8),
        ({"smoothing": "moving_average_adaptive"}, 4, 7),
        ({"smoothing": "moving_average", "smooth_window_samples": 5}, 3.2, 5.25),
    ],
)
def test_smoothing(settings, at_2, at_5):
    eye = Eye(np.array([0, 1, 9, 2, 4, 8, LOST, 7, 12]), 0, 0, 0, 600)
    rows = trace(make_samples(np.arange(9) * 10_000, eye, eye), **settings)
    assert rows["x_mm"][[2, 5]].tolist() == pytest.approx([at_2, at_5])


@pytest.mark.parametrize("method", ["tobii_gaze_dir", "ray3d_gaze_dir", "ray3d", "olsen2d"])
def test_smoothing_acts_on_what_the_velocity_method_uses(method):
    spike = gaze([0, 0, 0, 0, 3, 0, 0, 0, 0])
    assert letters(trace(spike, velocity_method=method)) == "FFFFFFFFF"
    assert letters(trace(spike, velocity_method=method, smoothing="none")) == "FFFSFSFFF"


def test_the_tilt_matters_only_to_the_median():
    samples = gaze(np.zeros(50))
    for name in ("gaze_x_mm", "gaze_y_mm"):
        samples["left"][name] += np.random.default_rng(len(name)).permutation(50) * 2.0
    samples["left"]["gaze_y_mm"] = samples["left"]["gaze_y_mm"][::-1]
    for smoothing, same in (("median", False), ("moving_average", True)):
        flat, tilted = (trace(samples, smoothing=smoothing, screen_tilt_deg=d) for d in (0, 40))
        assert np.allclose(flat["velocity"], tilted["velocity"]) == same


@pytest.mark.parametrize(
    ("settings", "filled"),
    [
        ({}, False),
        ({"gap_fill": True}, True),
        ({"gap_fill": True, "gap_fill_max_ms": 40}, False),
        ({"gap_fill": True, "gap_fill_max_ms": 41}, True),
    ],
)
def test_gap_fill_is_linear_in_time(settings, filled):
    eye = Eye(np.array([0, LOST, LOST, LOST, 4]), 0, 0, 0, 600)
    rows = trace(make_samples([0, 10_000, 25_000, 30_000, 40_000], eye, eye), **BARE, **settings)
    np.testing.assert_allclose(rows["x_mm"][1:4], [1, 2.5, 3] if filled else [LOST] * 3)


def test_gap_fill_mends_each_eye_by_itself():
    samples = gaze([-1, -1, LOST, -1, -1], [1] * 5)
    assert letters(trace(samples, **BARE)) == "FFSSF"
    assert letters(trace(samples, **BARE, gap_fill=True)) == "FFFFF"


@pytest.mark.parametrize(
    ("eye", "expected"),
    [
        ("average", [0, 1, -1]),
        ("left", [-1, LOST, -1]),
        ("right", [1, 1, LOST]),
        ("strict_average", [0, LOST, LOST]),
    ],
)
def test_the_choice_of_eyes(eye, expected):
    rows = trace(gaze([-1, LOST, -1], [1, 1, LOST]), **BARE, eye=eye)
    np.testing.assert_allclose(rows["x_mm"], mm(np.array(expected)))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"threshold": 49}, "FSF"),
        ({"threshold": 51}, "F"),
        ({"preset": "prolab-attention"}, "F"),
        ({"preset": "prolab-attention", "threshold": 30}, "FSF"),
    ],
)
def test_the_threshold(settings, expected):
    assert story(run(gaze(path((20, 0), (9, 0, 5), (20, 5))), **settings)) == expected


@pytest.mark.parametrize(
    ("lost", "apart", "settings", "expected"),
    [
        (7, 0.45, {}, "F"),
        (8, 0.45, {}, "FGF"),
        (7, 0.55, {}, "FGF"),
        (8, 0.45, {"merge_fix_max_gap_ms": 81}, "F"),
        (8, 0.45, {"merge_fix_max_gap_ms": 80}, "FGF"),
        (7, 0.55, {"merge_fix_max_angle_deg": 0.6}, "F"),
        (7, 0.45, {"merge_close_fixations": False}, "FGF"),
        (7, 0.45, {"preset": "strict"}, "FGF"),
    ],
)
def test_merging(lost, apart, settings, expected):
    assert story(run(gaze(path((20, 0), (lost, LOST), (20, apart))), **settings)) == expected


def test_a_chain_compares_each_piece_with_the_one_before():
    degrees = path((40, 0), (2, LOST), (40, 0.4), (2, LOST), (40, 0.8))
    (fixation,) = only(End, run(gaze(degrees)))
    assert (fixation.sample_count, fixation.x_mm) == (124, pytest.approx(mm(0.4), abs=0.01))


def test_the_bound_decides_a_merge_on_the_running_mean():
    drifting_away = gaze(path((20, 0), (2, LOST), (30, 0), (200, 0, 3)))
    assert story(run(drifting_away)) == "F"
    assert story(run(drifting_away, max_latency_ms=math.inf)) == "FGF"


def test_a_far_fixation_does_not_hold_back_the_one_before():
    first = only(End, run(gaze(path((20, 0), (3, 0, 8), (50, 8)))))[0]
    assert first.decided_us - first.end_us == 75_000


@pytest.mark.parametrize(
    ("count", "settings", "expected"),
    [
        (6, {}, "GFG"),
        (5, {}, "GUG"),
        (5, {"min_fixation_duration_ms": 50}, "GFG"),
        (5, {"discard_short_fixations": False}, "GFG"),
    ],
)
def test_discarding(count, settings, expected):
    assert story(run(gaze(path((9, LOST), (count, 0), (9, LOST))), **settings)) == expected


def test_short_fixations_merge_before_they_are_discarded():
    assert story(run(gaze(path((9, LOST), (3, 0), (1, LOST), (3, 0), (9, LOST))))) == "GFG"


def test_the_olsen_preset_follows_the_paper():
    samples = gaze([0, 0, LOST, 0, 0, 0, 3, 0, 0, 0])
    assert letters(trace(samples, preset="olsen-2012")) == "UFFFFSFSFU"


def test_look_aheads_add_up_to_the_horizon():
    settings = FilterSettings(
        gap_fill=True, smoothing="median_adaptive", enable_invalid_window_neighbor_confirmation=True
    )
    latency = Engine(Setup(100.0), settings).latency
    assert latency.look_ahead_ms == {
        "gap_fill": 75,
        "smoothing": 30,
        "window": 20,
        "neighbor_confirmation": 10,
        "next_sample": 25,
    }
    assert (latency.least_ms, latency.merge_horizon_ms) == (235, 65)


@pytest.mark.parametrize(
    ("channels", "asked", "used"),
    [
        (Channels(), "auto", "tobii_gaze_dir"),
        (Channels(eye_xy=False, direction=True), "auto", "tobii_gaze_dir"),
        (Channels(eye_xy=False), "auto", "olsen2d"),
        (Channels(eye_xy=False), "ray3d", "olsen2d"),
    ],
)
def test_the_method_is_the_first_that_the_data_allows(channels, asked, used):
    setup, turn = Setup(100.0, SCREEN, channels), np.radians([0, 1])
    assert Engine(setup, FilterSettings(velocity_method=asked)).velocity_method == used
    eye_xy = (250, 150) if channels.eye_xy else (LOST, LOST)
    direction = (np.sin(turn), 0, -np.cos(turn)) if channels.direction else ()
    eye = Eye(mm(np.array([0, 1])), 150, *eye_xy, 600, *direction)
    rows = trace(make_samples([0, 10_000], eye, eye), setup=setup, **BARE, velocity_method=asked)
    assert rows["velocity"][1] == pytest.approx(100)
