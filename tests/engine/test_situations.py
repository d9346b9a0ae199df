"""What real streams do: lost eyes, holes, bad times and changes of rate."""

import numpy as np
import pytest

from ivt_stream.engine import Break, Channels, Engine, Setup
from ivt_stream.messages.events import End, GapEnd, RateChange, SaccadeEnd, Timeline
from ivt_stream.samples import NO_TIME
from tools.support.streams import (
    LOST,
    SCREEN,
    check_promises,
    gaze,
    letters,
    only,
    path,
    play,
    run,
    story,
    trace,
)

STEP = path((50, 0), (3, 0, 8), (47, 8))


def times(messages):
    return [(end.start_us, end.end_us) for end in only(End, messages)]


@pytest.mark.parametrize("method", ["tobii_gaze_dir", "ray3d", "olsen2d"])
def test_one_eye_dropping_out_is_no_saccade(method):
    samples = gaze(path((30, -1), (30, LOST), (30, -1)), np.ones(90))
    assert story(run(samples, velocity_method=method)) == "F"
    without = run(samples, velocity_method=method, tobii_eye_offset_interpolation=False)
    assert story(without) == "FSFSF"


@pytest.mark.parametrize("field", ["gaze_x_mm", "gaze_y_mm", "eye_x_mm", "eye_z_mm"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_an_eye_with_an_impossible_value_is_ignored(field, value):
    samples = gaze(STEP)
    samples["left"][field][20:30] = value
    assert run(samples) == run(gaze(STEP))


def test_rows_missing_inside_a_fixation():
    messages = run(gaze(np.zeros(50)), gaze(np.zeros(50), start_us=2_500_000))
    assert times(messages) == [(0, 495_000), (495_000, 2_495_000), (2_495_000, 2_990_000)]
    (gap,) = only(GapEnd, messages)
    assert (gap.cause, gap.likely_blink, gap.sample_count) == ("no_samples", False, 0)


@pytest.mark.parametrize(("degrees", "expected"), [(0, "F"), (5, "FGF")])
def test_a_short_hole_breaks_windows_and_may_be_merged_across(degrees, expected):
    after = gaze(np.full(50, degrees), start_us=540_000)
    assert story(run(gaze(np.zeros(50)), after)) == expected


@pytest.mark.parametrize("shift_us", [-10_000, -35_000, -(10**9), 60_000, 10**9])
def test_a_repeated_or_stray_time_is_counted_and_left_out(shift_us):
    samples = gaze(path((20, 0), (1, 9), (20, 0)))
    samples["time_us"][20] += shift_us
    engine = Engine(Setup(100.0), trace=True)
    messages = play(engine, samples)
    assert (story(messages), times(messages)) == ("F", [(0, 400_000)])
    assert engine.counters["out_of_order"] == 1
    rows = engine.take_trace()
    assert letters(rows) == "F" * 20 + "U" + "F" * 20
    assert rows["time_us"][20] == NO_TIME


def test_a_lasting_jump_back_begins_a_new_timeline_and_loses_no_sample():
    messages = run(gaze(STEP, start_us=60_000_000), gaze(STEP))
    (timeline,) = only(Timeline, messages)
    assert (timeline.previous_end_us, timeline.start_us) == (60_990_000, 0)
    at = messages.index(timeline)
    assert story(messages[:at]) == "FSF"
    assert times(messages[at:]) == times(run(gaze(STEP)))


def test_a_jump_back_right_after_a_break():
    early = gaze([0], start_us=60_491_000)
    messages = run(gaze(np.zeros(50), start_us=60_000_000), Break(), early, gaze(STEP))
    assert only(Timeline, messages)[0].previous_end_us == 60_495_000


def test_a_stuck_clock_closes_the_open_event():
    engine, samples = Engine(Setup(100.0)), gaze(np.zeros(3000))
    samples["time_us"][50:] = 490_000
    assert story(engine.push_block(samples)) == "F"


@pytest.mark.parametrize(("before_hz", "after_hz"), [(60, 33), (33, 60), (1200, 120), (60, 600)])
def test_a_change_of_rate_is_announced_and_events_go_on(before_hz, after_hz):
    first = gaze(np.zeros(2 * before_hz), rate_hz=before_hz)
    second = gaze(path((3 * after_hz, 0), (after_hz, 8)), rate_hz=after_hz, start_us=2_000_000)
    messages = run(first, second, rate_hz=before_hz)
    (change,) = only(RateChange, messages)
    assert (change.previous_rate_hz, change.rate_hz) == pytest.approx((before_hz, after_hz), 0.01)
    assert story(messages) == "FSF"
    assert only(SaccadeEnd, messages)[0].duration_us == pytest.approx(
        max(20_000, 1e6 / after_hz) if after_hz != 120 else 16_667, rel=0.2
    )


def test_jitter_and_a_few_dropped_samples_are_no_change_of_rate():
    rng, samples = np.random.default_rng(0), gaze(np.zeros(6000))
    samples["time_us"] += rng.integers(-2000, 2000, 6000)
    messages = run(samples[rng.random(6000) > 0.03])
    assert (story(messages), only(RateChange, messages)) == ("F", [])


def test_velocities_come_from_the_device_clock():
    samples = gaze(np.arange(100) * 0.2)
    samples["device_us"] = samples["time_us"] + 10**12
    samples["time_us"] += np.random.default_rng(0).integers(-4000, 4000, 100)
    np.testing.assert_allclose(trace(samples, smoothing="none")["velocity"], 20)


def test_a_blink_and_the_eyelid_s_false_saccades():
    messages = run(gaze(path((30, 0), (4, 0, 5), (15, LOST), (4, 5, 0), (30, 0))))
    assert story(messages) == "FSGSF"
    assert [saccade.touches_gap for saccade in only(SaccadeEnd, messages)] == [True, True]
    (gap,) = only(GapEnd, messages)
    assert (gap.cause, gap.likely_blink) == ("eyes_not_found", True)


@pytest.mark.parametrize(
    "pieces",
    [
        [(30, 0), (200, LOST), (30, 0)],
        [(30, 0), (2, LOST), (30, 5)],
        [(15, LOST), (30, 0)],
        [(30, 0), (15, LOST)],
    ],
)
def test_other_losses_are_no_blink(pieces):
    assert [gap.likely_blink for gap in only(GapEnd, run(gaze(path(*pieces))))] == [False]


@pytest.mark.parametrize(("degrees", "expected"), [([], ""), ([0], "U"), ([LOST] * 99, "G")])
def test_next_to_no_data(degrees, expected):
    assert story(run(gaze(degrees))) == expected


@pytest.mark.parametrize("channels", [Channels(), Channels(left=False)])
def test_one_eye_only(channels):
    messages = play(Engine(Setup(100.0, SCREEN, channels)), gaze(STEP * LOST, STEP))
    assert messages == run(gaze(STEP))


@pytest.mark.parametrize(
    ("resumes_us", "expected"), [(None, "F"), (500_000, "FF"), (3_000_000, "FGF")]
)
def test_a_break_closes_the_open_event_at_once(resumes_us, expected):
    engine = Engine(Setup(100.0))
    messages = [*engine.feed(gaze(np.zeros(50))), *engine.feed(Break()), *engine.feed(Break())]
    assert story(messages) == "F"
    messages += play(engine, *([gaze(np.zeros(50), start_us=resumes_us)] if resumes_us else []))
    check_promises(messages)
    assert story(messages) == expected


def test_a_stall_gives_the_same_messages_live_and_in_a_file():
    before, after = gaze(STEP), gaze(STEP, start_us=5_000_000)
    assert run(before, Break(), after) == run(before, after)


def test_a_source_that_loses_its_eye_positions_makes_no_saccade():
    after = gaze(np.zeros(50), start_us=500_000)
    for side in ("left", "right"):
        after[side]["eye_x_mm"] = after[side]["eye_y_mm"] = LOST
    messages = run(gaze(np.zeros(50)), Setup(100.0, SCREEN, Channels(eye_xy=False)), after)
    assert story(messages) == "FF"


def with_directions(samples):
    """As Pro Lab exports them: exact directions, and points that are rounded."""
    for eye in (samples["left"], samples["right"]):
        ray = np.array([eye["gaze_x_mm"] - eye["eye_x_mm"], 0 * eye["eye_y_mm"], -eye["eye_z_mm"]])
        eye["dir_x"], eye["dir_y"], eye["dir_z"] = ray / np.linalg.norm(ray, axis=0)
        eye["gaze_x_mm"] = eye["gaze_x_mm"].round()
    return samples


def test_a_lost_eye_is_rebuilt_from_the_directions_and_not_from_rounded_points():
    degrees = np.arange(40) * 0.013
    samples = with_directions(gaze(np.where(np.arange(40) < 10, degrees - 1, LOST), degrees))
    np.testing.assert_allclose(trace(samples, smoothing="none")["velocity"], 1.3, rtol=0.01)


@pytest.mark.parametrize("settings", [{}, {"smoothing": "moving_average"}, {"preset": "adaptive"}])
@pytest.mark.parametrize("placeholder", [{"dir_z": 0.93969}, {"eye_z_mm": 9.1, "dir_z": LOST}])
def test_no_measure_comes_from_an_impossible_direction(settings, placeholder):
    samples = with_directions(gaze(path((30, 0), (10, LOST), (1, 3), (30, 5), (3, 5, 9), (30, 9))))
    for name, value in placeholder.items():
        samples["left"][name][40] = samples["right"][name][40] = value
    *doubtful, real = only(SaccadeEnd, run(samples, **settings))
    measures = [(s.amplitude_deg, s.peak_velocity_deg_per_sec) for s in doubtful]
    assert measures == [(None, None)]
    assert real.amplitude_deg == pytest.approx(4, abs=0.1)
    assert np.nanmax(trace(samples, **settings)["velocity"]) < 120
