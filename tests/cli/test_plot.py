from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread

from ivt_stream.analysis import overview
from ivt_stream.config import Settings
from ivt_stream.formats.read import text
from ivt_stream.formats.read.reader import open_table
from ivt_stream.sources.simulation import simulate
from tools.support.tables import (
    between,
    events,
    labelled,
    pro_lab,
    refuse,
    save,
    slim,
    still,
    succeed,
)

MADE = simulate(10, 120, seed=41, blinks_per_minute=40, start_us=5_000_000)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(slim(MADE), Path("a.tsv"))


def texts(*words):
    succeed("plot", *words, "--output", "a.svg", "--force")
    return {node.text for node in ElementTree.parse("a.svg").iterfind(".//{*}text")}


def test_the_picture_has_each_labels_colour():
    succeed("plot", "a.tsv")
    pixels = (imread("a.png")[..., :3] * 255).round()
    for colour in ("56B4E9", "D55E00", "444444"):
        assert (pixels == list(bytes.fromhex(colour))).all(axis=2).sum() > 2000
    assert "--force" in refuse("plot", "a.tsv")


def test_a_time_range_counts_from_the_first_sample():
    inside = events("a.tsv", "--threshold", "45").filter(
        pl.col("end_us") > 7e6, pl.col("start_us") < 9.5e6
    )
    assert texts("a.tsv", "--start", "2", "--end", "4,5", "--threshold", "45") >= {
        "true",
        "blink",
        "found",
        "threshold, 45 °/s",
        f"Scanpath: {len(inside.filter(type='Fixation'))} fixations, with area for duration",
        f"Main sequence: {len(inside.filter(type='Saccade'))} saccades",
    }


def test_bins_keep_every_sample_and_the_extremes(monkeypatch):
    monkeypatch.setattr(overview, "MAX_BINS", 50)
    monkeypatch.setattr(text, "CHUNK_CHARS", 9000)
    recording = next(open_table(Path("a.tsv"), Settings()).recordings())
    bins, rows = overview.overview(recording, 0, np.inf, lambda _: None).bins, labelled("a.tsv")
    assert 25 <= bins.low.shape[1] <= 50
    assert np.nanmax(bins.high[3]) == pytest.approx(rows["velocity_deg_per_sec"].max(), abs=1e-3)
    saccades = [(rows[name] == "Saccade").sum() for name in ("ivt_event_type", "gt_event_type")]
    assert bins.counts[[1, 5]].sum(axis=1).tolist() == saccades


def test_names_stay_text():
    name = r"$\frac$ <b> & 猫"
    save(pl.concat([pro_lab(MADE, "other"), pro_lab(MADE, name)]), Path("b.tsv"))
    assert f"--recording: other, {name}" in refuse("plot", "b.tsv")
    assert f"b – {name}" in texts("b.tsv", "--recording", name, "--kind", "scanpath")


@pytest.mark.parametrize(
    "table",
    [
        still(1),
        between(still(50), 0, 50, gaze_left_x_mm=None, gaze_right_x_mm=None),
        pl.concat([still(900).filter(pl.int_range(900) % 400 < 99), still(99)]),
    ],
    ids=["one row", "no gaze", "holes and a jump back"],
)
def test_odd_recordings_without_labels(table):
    shown = texts(save(table, Path("b.tsv")))
    assert "found" in shown
    assert "true" not in shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "a.jpg"], ".png or .svg"),
        (["--start", "3", "--end", "2"], "less than --end"),
        (["--start", "60"], "it lasts 9.992 s"),
    ],
)
def test_mistakes(flags, message):
    assert message in refuse("plot", "a.tsv", *flags)
    assert [path.name for path in Path().iterdir()] == ["a.tsv"]


def test_without_matplotlib(monkeypatch):
    monkeypatch.setattr("ivt_stream.cli.plot.find_spec", lambda name: None)
    assert "ivt-stream[plot]" in refuse("plot", "a.tsv")
