"""Each heuristic where it applies, and just outside each of its limits."""

import numpy as np
import pytest

from ivt_stream.engine import Eye, make_samples
from tools.support.streams import BARE, LOST, gaze, letters, trace


def two_samples(on_screen, from_own_eye, recorded=None, one_eye=False):
    """Two samples whose velocity is `on_screen` by ray3d, `from_own_eye` when each is seen from its
    own eye position, and `recorded` by the recorded directions."""
    gaze_mm, seen_mm = 600 * np.tan(np.radians([on_screen / 100, from_own_eye / 100]))
    eye = Eye(np.array([0, gaze_mm]), 0, np.array([0, gaze_mm - seen_mm]), 0, 600)
    if recorded is not None:
        turn = np.radians([0, recorded / 100])
        eye = eye._replace(dir_x=np.sin(turn), dir_y=0, dir_z=-np.cos(turn))
    return make_samples([0, 10_000], eye, eye._replace(gaze_x_mm=LOST) if one_eye else eye)


def velocity(samples, **settings):
    return pytest.approx(trace(samples, **BARE, **settings)["velocity"][1], abs=0.05)


@pytest.mark.parametrize(
    ("v", "a", "settings", "expected"),
    [
        (30.5, 28.7, {}, 28.7),
        (30.5, 28.7, {"enable_near_threshold_hybrid": False}, 30.5),
        (30.5, 29.3, {}, 30.5),
        (30.5, 29.3, {"near_threshold_confidence_margin": 0.1}, 29.3),
        (30.5, 28.3, {}, 30.5),
        (30.5, 28.3, {"near_threshold_max_delta": 3}, 28.3),
        (35.5, 37, {}, 35.5),
        (35.5, 37, {"near_threshold_band": 6}, 37),
    ],
)
def test_near_threshold_hybrid(v, a, settings, expected):
    settings = {"enable_near_threshold_hybrid": True, **settings}
    assert velocity(two_samples(v, a), velocity_method="ray3d", **settings) == expected


@pytest.mark.parametrize(
    ("v", "a", "settings", "expected"),
    [
        (110, 10, {}, 10),  # the eye moves 10.5 mm
        (110, 10, {"enable_eye_jump_rule": False}, 110),
        (100, 10, {}, 100),  # 9.4 mm
        (100, 10, {"eye_jump_threshold_mm": 9}, 10),
        (45, 150, {}, 45),
        (45, 150, {"eye_jump_velocity_threshold": 40}, 150),
    ],
)
def test_eye_jump_rule(v, a, settings, expected):
    settings = {"enable_eye_jump_rule": True, **settings}
    assert velocity(two_samples(v, a), velocity_method="ray3d", **settings) == expected


@pytest.mark.parametrize(
    ("v", "b", "flagged", "settings", "expected"),
    [
        (32, 25, False, {}, 25),
        (32, 25, False, {"confident_switch_enabled": False}, 32),
        (32, 27, False, {}, 32),
        (32, 27, False, {"confident_switch_margin_deg": 2.5}, 27),
        (40, 25, False, {}, 40),
        (40, 29, True, {}, 29),
        (40, 60, True, {}, 40),
        (25, 32, False, {"velocity_method": "ray3d"}, 25),
    ],
)
def test_confident_switch(v, b, flagged, settings, expected):
    samples = two_samples(b, b, recorded=v, one_eye=flagged)
    assert velocity(samples, **{"confident_switch_enabled": True, **settings}) == expected


@pytest.mark.parametrize(
    ("degrees", "one_eye", "plain", "confirmed"),
    [
        ([0, 0, 0, 1, 1, 1], True, "FFFSFF", "FFFFFF"),
        ([0, 0, 0, 1, 1, 1], False, "FFFSFF", "FFFSFF"),
        ([0, 0, 0, 1, 2, 2], True, "FFFSSF", "FFFSSF"),
    ],
)
def test_neighbor_confirmation(degrees, one_eye, plain, confirmed):
    samples = gaze(degrees, [LOST] * 6 if one_eye else None)
    for enabled, expected in ((False, plain), (True, confirmed)):
        rows = trace(samples, **BARE, enable_invalid_window_neighbor_confirmation=enabled)
        assert letters(rows) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "FFSFFFSGFF"),
        ({"enable_hysteresis": True}, "FFSSFFSGFF"),
        ({"enable_hysteresis": True, "hysteresis_width": 4}, "FFSSSSSGFF"),
    ],
)
def test_hysteresis_keeps_the_previous_label_until_a_gap(settings, expected):
    degrees = np.cumsum([0, 29, 31, 29, 27, 29, 31, 0, 0, 29]) / 100
    degrees[7] = LOST
    assert letters(trace(gaze(degrees), **BARE, **settings)) == expected
