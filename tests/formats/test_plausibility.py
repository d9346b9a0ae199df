"""Data that contradicts how it is read is refused, and an inattentive participant is not."""

import numpy as np
import polars as pl
import pytest

from ivt_stream.errors import UserError
from ivt_stream.formats.read import recording, text
from tools.support.dialects import GEOMETRY, TARGETS, WRITERS, tour
from tools.support.tables import (
    between,
    pro_lab,
    read_items,
    read_samples,
    refuse,
    save,
    sdk,
    slim,
    still,
    succeed,
    write_items,
)

MADE = tour()


@pytest.fixture
def file(tmp_path):
    return lambda table, **options: save(table, tmp_path / "gaze.tsv", **options)


def in_columns(ending, width, height, made=MADE, centred=False):
    """Gaze in a unit of which the screen has `width` by `height`."""
    x, y = pl.col("gaze_left_x_mm") / 527, pl.col("gaze_left_y_mm") / 296
    x, y = (x - 0.5, 0.5 - y) if centred else (x, y)
    gaze = {f"gaze_left_x_{ending}": x * width, f"gaze_left_y_{ending}": y * height}
    return slim(made).select("time_us", **gaze)


@pytest.mark.parametrize(
    ("table", "wrong", "flag", "mend"),
    [
        (in_columns("px", 1, 1), {}, "--gaze-unit fraction", {"gaze_unit": "fraction"}),
        (in_columns("mm", 1, 1), {}, "--gaze-unit fraction", {"gaze_unit": "fraction"}),
        (in_columns("norm", 1920, 1080), {}, "--gaze-unit", {"gaze_unit": "px"}),
        (
            in_columns("px", 1920, 1080, centred=True),
            {},
            "origin centre",
            {"gaze_origin": "centre"},
        ),
        (in_columns("px", 2, 2, centred=True), {}, "or norm", {"gaze_unit": "norm"}),
        (in_columns("px", 1920, 1080), {"gaze_unit": "pix"}, "origin top_left", {}),
        (
            in_columns("px", 1920, 1080, centred=True),
            {"gaze_unit": "height"},
            "--gaze-unit",
            {"gaze_unit": "pix"},
        ),
    ],
)
def test_a_wrong_unit_or_origin_names_the_flag_that_mends_it(file, table, wrong, flag, mend):
    with pytest.raises(UserError, match=flag):
        read_items(file(table), **GEOMETRY, **wrong)
    found = read_samples(file(table), **GEOMETRY, **mend)["left"]["gaze_y_mm"]
    np.testing.assert_allclose(found, MADE.samples["left"]["gaze_y_mm"], atol=0.01)


def test_psychopys_norm_under_the_name_of_fractions(file):
    made = tour([(0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)])
    with pytest.raises(UserError, match="--gaze-unit height or norm"):
        read_items(file(in_columns("norm", 2, 2, made, centred=True)), **GEOMETRY)


@pytest.fixture
def small_head(monkeypatch):
    monkeypatch.setattr(recording, "HEAD_SAMPLES", 40)
    monkeypatch.setattr(text, "CHUNK_CHARS", 8000)


def test_a_contradiction_after_the_beginning_is_found(file, small_head):
    made = tour([(0.6, 0.4), *TARGETS])
    with pytest.raises(UserError, match="--gaze-origin centre"):
        read_items(file(in_columns("px", 1920, 1080, made, centred=True)), **GEOMETRY)


AWAY = {
    "left": [(-0.3, 0.4)],
    "above": [(0.3, -0.3)],
    "corner": [(-0.2, -0.2)],
    "keyboard": [(0.5, 1.9)],
    "far right": [(2.2, 0.5)],
    "all around": [(-0.3, 0.3), (0.3, -0.3), (-0.2, -0.2), (1.3, 0.5), (0.5, 1.4)],
}


@pytest.mark.parametrize("away", AWAY)
@pytest.mark.parametrize("shape", ["px", "norm", "pygaze"])
def test_a_participant_who_mostly_looks_away_is_read(file, small_head, away, shape):
    made = tour([*(AWAY[away] * 9)[:9], (0.55, 0.6)], rate_hz=60)
    sizes = {"px": (1920, 1080), "norm": (1, 1), "pygaze": (1, 1)}[shape]
    path = file(in_columns(shape, *sizes, made))
    if shape == "pygaze":
        path.write_text(WRITERS[shape][0](made))
    assert len(read_samples(path, **GEOMETRY)) == len(made.samples)


def test_the_user_has_the_last_word_on_the_origin(file):
    path = file(in_columns("px", 1920, 1080, tour(AWAY["left"])))
    with pytest.raises(UserError, match="--gaze-origin top_left if"):
        read_items(path, **GEOMETRY)
    assert read_samples(path, gaze_origin="top_left", **GEOMETRY)["left"]["gaze_x_mm"][0] < 0


@pytest.mark.parametrize("count", [1, 2, 3, 30, 300])
def test_our_own_recordings_open_whatever_the_tracker_saw(tmp_path, count):
    samples = tour(AWAY["corner"] * 7).samples[:count]
    samples["time_us"][1::7] = samples["time_us"][:-1:7]
    samples["left"]["gaze_x_mm"][2:] = samples["right"]["gaze_x_mm"] = np.nan
    assert len(read_samples(write_items(tmp_path / "a.tsv", [MADE.setup, samples]))) == count


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--distance-mm", "65"), "650 for 65 cm"),
        (("--screen-mm", "53x30"), "not cm or inches"),
        (("--screen-mm", "296x527"), "width first"),
        (("--screen-mm", "1920x1080"), "1920 mm wide from 650 mm"),
    ],
)
def test_a_distance_or_a_screen_that_cannot_be(file, flags, message):
    right = "--screen-mm", "527x296", "--screen-px", "1920x1080", "--distance-mm", "650"
    assert message in refuse("classify", file(in_columns("px", 1920, 1080)), *right, *flags)


@pytest.mark.parametrize("distance", [0.65, 65.0, 65_000.0])
def test_a_column_of_distances_in_another_unit(file, distance):
    path = file(still(50).with_columns(eye_left_z_mm=distance, eye_right_z_mm=distance))
    with pytest.raises(UserError, match="cannot be in mm; give --distance-mm"):
        read_items(path)
    assert read_samples(path, distance_mm=650)["left"]["eye_z_mm"][0] == 650


def test_a_lost_eye_that_is_flagged_valid_stays_lost(file):
    path = file(between(still(50), 10, 20, gaze_left_x_mm=-1, gaze_left_y_mm=-1))
    assert np.isnan(read_samples(path)["left"]["gaze_x_mm"]).sum() == 10


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("by", ["gt_event_type", "gaze_left_x_mm"])
def test_rows_sorted_by_another_column(file, small_head, by, descending):
    table = slim(MADE).sort(by, descending=descending, maintain_order=True)
    with pytest.raises(UserError, match="not in time order"):
        read_items(file(table))


def test_the_newest_row_first(file):
    with pytest.raises(UserError, match="not in time order"):
        read_items(file(slim(MADE).reverse()))


def test_a_few_swapped_rows_and_a_stray_first_time_pass(file, caplog):
    order = np.arange(len(MADE.samples))
    order[50::50], order[51::50] = order[51::50].copy(), order[50::50].copy()
    table = between(slim(tour(start_us=10**12))[order], 0, 1, time_us=0)
    assert len(read_samples(file(table))) == len(order)
    assert not caplog.text


def test_whole_blocks_out_of_order_give_a_warning(file, caplog):
    read_items(file(pl.concat([slim(MADE)[200:], slim(MADE)[:150]])))
    assert "its times jump back" in caplog.text


def rounded(table, header, grain_us):
    return table.with_columns((pl.col(header) / grain_us).round().cast(int) * grain_us)


@pytest.mark.parametrize(
    ("rate_hz", "grain_us"), [(120, 10**7), (120, 10**6), (120, 10**4), (60, 10**4), (90, 10**4)]
)
def test_rounded_times(file, rate_hz, grain_us):
    made = tour(rate_hz=rate_hz, start_us=973_294_000_000)
    with pytest.raises(UserError, match="'time_us' are rounded"):
        read_items(file(rounded(slim(made), "time_us", grain_us)))


def test_one_sound_clock_is_enough(file):
    table = sdk(tour(start_us=973_294_000_000), flat=True)
    true = np.diff(MADE.samples["time_us"])
    path = file(rounded(table, "system_time_stamp", 10**6))
    with pytest.raises(UserError, match=r'rounded.*--time-column "device_time_stamp"'):
        read_items(path)
    assert (np.diff(read_samples(path, time_column="device_time_stamp")["time_us"]) == true).all()
    samples = read_samples(file(rounded(table, "device_time_stamp", 10**6)))
    assert (np.diff(samples["time_us"]) == true).all() and (samples["device_us"] < 0).all()


def test_rows_that_were_saved_twice_are_not_rounded_times(file):
    table = slim(MADE)[np.repeat(np.arange(len(MADE.samples)), 4)]
    assert read_items(file(table))[0].rate_hz == pytest.approx(120, rel=0.01)


@pytest.mark.parametrize("missing", [0.1, 0.5, 0.75])
@pytest.mark.parametrize(
    ("rate_hz", "grain_us"), [(60, 1), (100, 1), (1200, 1), (60, 1000), (300, 1000)]
)
def test_the_rate_with_many_rows_missing(file, rate_hz, grain_us, missing):
    table = rounded(slim(tour(rate_hz=rate_hz)), "time_us", grain_us)
    kept = np.random.default_rng(4).random(len(table)) > missing
    assert read_items(file(table.filter(kept)))[0].rate_hz == pytest.approx(rate_hz, rel=0.01)


def test_a_small_pixel_value_is_no_thousand_but_grouped_digits_are(file):
    table = in_columns("px", 1920, 1080).with_columns(
        pl.col("^gaze.*$").round().cast(int).cast(str)
    )
    path = file(between(table, 5, 6, gaze_left_x_px=pl.lit("5.1")))
    assert read_samples(path, **GEOMETRY)["left"]["gaze_x_mm"][5] == pytest.approx(1.4, abs=0.01)
    grouped = table.with_columns(pl.col("gaze_left_x_px").str.replace(r"^(\d)(\d{3})$", "$1.$2"))
    with pytest.raises(UserError, match="thousands separator"):
        read_items(file(grouped), **GEOMETRY)


@pytest.mark.parametrize("name", [None, "My filter"])
def test_raw_labels_are_not_scored_whatever_the_filter_is_called(file, name):
    table = pro_lab(MADE).with_columns(pl.lit(name).alias("Recording Fixation filter name"))
    succeed("evaluate", file(table))
    raw = table.with_columns(pl.col("Eye movement type").replace("Saccade", "Fixation"))
    assert "Raw filter" in refuse("evaluate", file(raw))
    coded = table.with_columns(pl.col("Eye movement type").replace("Saccade", "Unclassified"))
    succeed("evaluate", file(coded))
