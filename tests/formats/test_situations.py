"""Troubles that real streams have, each through a file."""

import json
from math import radians, tan

import numpy as np
import polars as pl
import pytest

from ivt_stream.sources.simulation import simulate
from tools.support.tables import (
    between,
    events,
    labelled,
    pro_lab,
    read_items,
    read_samples,
    save,
    slim,
    still,
    succeed,
    timeline,
)

MM_PER_DEG = 600 * tan(radians(1))
LEFT_LOST = {"gaze_left_x_mm": None, "gaze_left_y_mm": None, "validity_left": 1}
RIGHT_LOST = {key.replace("left", "right"): value for key, value in LEFT_LOST.items()}


@pytest.fixture
def file(tmp_path):
    return lambda table: save(table, tmp_path / "gaze.tsv")


def kinds(path, *flags):
    return events(path, *flags)["type"].to_list()


def messages(path):
    return list(map(json.loads, succeed("classify", path, "--messages", "-").out.splitlines()))


def test_one_eye_drops_out_while_the_eyes_are_two_degrees_apart(file):
    apart = still(240).with_columns(pl.col("gaze_left_x_mm") - 2 * MM_PER_DEG)
    path = file(between(apart, 80, 160, **LEFT_LOST))
    assert kinds(path) == ["Fixation"]
    assert "Saccade" in kinds(path, "--no-tobii-eye-offset-interpolation")


@pytest.mark.parametrize(("value", "flag"), [(0, 1), (-1, 1), (-1, 4), (float("nan"), 0)])
def test_a_lost_eye_is_ignored_however_it_is_written(file, value, flag):
    lost = {"gaze_left_x_mm": value, "gaze_left_y_mm": value, "validity_left": flag}
    found = events(file(between(still(240), 80, 160, **lost)))
    assert found.select("type", "x_mm", "y_mm").rows() == [("Fixation", 260.5, 150.5)]


@pytest.mark.parametrize("value", [0, -1])
def test_without_flags_a_lost_eye_is_known_by_its_values(file, value):
    table = between(still(240), 80, 160, gaze_left_x_mm=value, gaze_left_y_mm=value)
    assert kinds(file(table.drop("^validity.*$"))) == ["Fixation"]


def test_rows_missing_for_two_seconds_inside_a_fixation(file):
    table = still(480)
    found = events(file(pl.concat([table[:120], table[360:]])))
    assert found.select("type", "cause").rows() == [
        ("Fixation", None),
        ("EyesNotFound", "no_samples"),
        ("Fixation", None),
    ]
    assert found["duration_us"][1] == pytest.approx(2e6, abs=2)


@pytest.mark.parametrize("time_us", [825_000, 400_000, 3, 9_000_000], ids=str)
def test_a_repeated_or_stray_time_is_counted_and_left_out(file, time_us):
    path = file(between(still(240), 100, 101, time_us=time_us, gaze_left_x_mm=20))
    assert kinds(path) == ["Fixation"]
    assert "1 left out" in succeed("classify", path).err
    labels = labelled(path)["ivt_event_type"].to_list()
    assert labels == ["Fixation"] * 100 + ["Unclassified"] + ["Fixation"] * 139


def test_the_clock_jumps_back_for_good(file):
    path = file(pl.concat([still(240), still(120)]))
    assert timeline(path) == [("Fixation", 0, 1_991_667), ("Fixation", 0, 991_667)]
    final = [m["type"] for m in messages(path) if not m["type"].endswith("start")]
    assert final == ["fixation_end", "timeline", "fixation_end"]


def test_the_rate_falls_from_60_to_33_hz(file):
    slow = simulate(20, 33, seed=2, start_us=20_000_000)
    path = file(pl.concat([slim(simulate(20, 60, seed=1)), slim(slow)]))
    (change,) = (m for m in messages(path) if m["type"] == "rate_change")
    assert (change["previous_rate_hz"], change["rate_hz"]) == pytest.approx((60, 33), abs=0.5)
    later = events(path).filter(pl.col("start_us") > 20e6, type="Fixation")
    true = np.count_nonzero(np.diff(slow.labels == 0)) / 2
    assert len(later) == pytest.approx(true, rel=0.15)


@pytest.mark.parametrize("rate_hz", [600, 1200])
@pytest.mark.parametrize("rounding", ["round", "floor"])
@pytest.mark.parametrize("shape", ["slim", "device clock", "no device clock"])
def test_whole_milliseconds_in_a_fast_file(file, rate_hz, rounding, shape):
    made = simulate(6, rate_hz, seed=3, start_us=202_751)
    table = slim(made) if shape == "slim" else pro_lab(made)
    exact = events(file(table))
    time = table.columns[0]
    table = table.with_columns(getattr(pl.col(time) / 1000, rounding)().cast(int))
    table = table.rename({"time_us": "time_ms"}, strict=False)
    path = file(table.drop("Eyetracker timestamp") if shape == "no device clock" else table)
    assert read_items(path)[0].rate_hz == pytest.approx(rate_hz, rel=1e-3)
    assert abs(read_samples(path)["time_us"] - made.samples["time_us"]).max() <= 1000
    found = events(path)
    assert found["sample_count"].sum() == len(made.samples)
    assert found["type"].equals(exact["type"])


@pytest.mark.parametrize("rate_hz", [30, 60])
def test_a_slow_tracker_gets_a_window_of_two_samples(file, rate_hz):
    table = between(still(60, rate_hz), 30, 60, gaze_left_x_mm=360, gaze_right_x_mm=360)
    assert (labelled(file(table))["velocity_deg_per_sec"] > 0).arg_true().to_list() == [30]


def test_a_blink_and_the_eyelids_false_saccades(file):
    depth = np.interp(np.arange(300), [115, 120, 140, 145], [0, 60, 60, 0])
    table = still(300).with_columns(pl.col("^gaze.*y_mm$") + pl.Series(depth))
    found = events(file(between(table, 120, 141, **LEFT_LOST, **RIGHT_LOST)))
    assert found.select("type", "touches_gap", "likely_blink").rows() == [
        ("Fixation", None, None),
        ("Saccade", True, None),
        ("EyesNotFound", None, True),
        ("Saccade", True, None),
        ("Fixation", None, None),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("last", ["eye_right_z_mm", "time_us", "validity_right"])
def test_the_last_row_is_cut_short(file, last):
    path = file(still(50).select(pl.exclude(last), last))
    whole = path.read_bytes()
    start = whole.rindex(b"\n", 0, -1) + 2
    for end in {*range(start, len(whole), 9), *range(len(whole) - 9, len(whole))}:
        path.write_bytes(whole[:end])
        samples = read_samples(path)
        # Where no more than a final .0 is lost, the row still says the same.
        assert len(samples) == 49 or end >= len(whole) - 3
        assert samples["time_us"].tolist() == still(len(samples))["time_us"].to_list()
        assert (samples["right"]["eye_z_mm"] == 600).all()
    path.write_bytes(whole[:-20])
    assert "the last row (line 51) is cut short" in succeed("classify", path).err


def test_a_whole_last_row_needs_no_line_end(file):
    path = file(slim(simulate(1)))
    path.write_bytes(path.read_bytes().rstrip())
    assert len(read_samples(path)) == 120


@pytest.mark.parametrize(
    ("last", "above", "cell"),
    [
        ("gaze_right_x_mm", 260, 98),
        ("gaze_right_x_mm", 260, -1),
        ("pupil_left_mm", 3.5, None),
        ("frame", 1000, 7),
        ("stimulus", "image 10", "image 1"),
        ("remark", "looking away", "looking"),
    ],
)
def test_a_last_cell_that_is_only_shorter_is_whole(file, last, above, cell):
    table = still(50).select(pl.all().exclude(last), pl.Series(last, [above] * 49 + [cell]))
    path = file(table)
    path.write_bytes(path.read_bytes().removesuffix(b"\n"))
    assert len(read_samples(path)) == 50


def test_a_last_row_whose_empty_cells_an_editor_stripped_is_whole(file):
    path = file(still(50).with_columns(event=None, event_value=None))
    path.write_bytes(path.read_bytes().rstrip())
    assert len(read_samples(path)) == 50


def test_one_row(file):
    assert timeline(file(still(1))) == [("Unclassified", 0, 0)]


def test_no_valid_sample_at_all(file):
    lost = between(still(100), 0, 100, **LEFT_LOST, **RIGHT_LOST, eye_left_z_mm=None)
    assert kinds(file(lost)) == ["EyesNotFound"]


@pytest.mark.parametrize("side", ["left", "right"])
def test_one_eyes_columns_only(file, side):
    assert kinds(file(still(100).select("time_us", f"^.*{side}.*$"))) == ["Fixation"]
