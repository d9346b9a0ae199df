import polars as pl
import pytest

from ivt_stream.items import Mark
from ivt_stream.sources.simulation import simulate
from tools.support.tables import (
    events,
    pro_lab,
    read_items,
    read_table,
    refuse,
    save,
    sdk,
    slim,
    succeed,
)

MADE = simulate(3, 120, seed=21, blinks_per_minute=40)
STIMULI = pl.Series([None] * 20 + ["Eyetracker Calibration"] * 100 + ["cat"] * 240)
KEEP = ("--keep-calibration", "--keep-no-stimulus")


@pytest.fixture
def convert(tmp_path):
    def run(table, *flags):
        source, target = save(table, tmp_path / "in.tsv"), tmp_path / "out.tsv"
        return source, target, succeed("convert", source, "--output", target, *flags).err

    return run


@pytest.mark.parametrize("shape", [pro_lab, slim, sdk])
def test_the_slim_file_gives_the_same_events(convert, shape):
    source, target, err = convert(shape(MADE))
    assert events(target).equals(events(source))
    assert "Left out" not in err
    rows = read_table(target)
    assert rows["time_us"].to_list() == MADE.samples["time_us"].tolist()
    assert rows["time_ms"].to_list() == (MADE.samples["time_us"] / 1000).tolist()
    assert shape is sdk or rows["gt_event_type"].equals(slim(MADE)["gt_event_type"])


@pytest.mark.parametrize(
    ("flags", "count"), [((), 240), (KEEP[:1], 340), (KEEP[1:], 260), (KEEP, 360)]
)
def test_calibration_and_rows_without_a_stimulus(convert, flags, count):
    _, target, err = convert(pro_lab(MADE, stimulus=STIMULI), *flags)
    assert len(read_table(target)) == count
    assert ("100 rows of calibration" in err) == (KEEP[0] not in flags)
    assert ("20 rows without a stimulus" in err) == (KEEP[1] not in flags)


@pytest.mark.slow
def test_each_recording_keeps_its_own_rate_and_markers(convert):
    parts = [pro_lab(MADE, "one"), pro_lab(simulate(3, 300), "two")]
    presses = parts[1].filter(Event="KeyboardEvent").with_columns(**{"Recording timestamp": 0})
    # So many markers need rows of their own.
    parts = [
        pl.concat(
            [p[:1], *[presses.with_columns(p[:1]["Recording name"])] * 1200, p[1:]],
            how="vertical_relaxed",
        )
        for p in parts
    ]
    source, target, _ = convert(pl.concat(parts))
    assert events(target).equals(events(source))
    for name in ("one", "two"):
        before, after = (read_items(path, recording=name) for path in (source, target))
        assert before[0] == after[0]
        marks = [[item for item in items if isinstance(item, Mark)] for items in (before, after)]
        assert marks[0] == marks[1]
        assert len(marks[0]) == 1202


def test_markers_after_the_last_sample_make_no_row_without_a_time(convert):
    table = pro_lab(MADE)
    _, target, _ = convert(pl.concat([table, table.filter(Event="KeyboardEvent")]))
    assert read_table(target)["time_us"].to_list() == MADE.samples["time_us"].tolist()
    assert sum(isinstance(item, Mark) for item in read_items(target)) == 3


def test_labels_of_the_raw_filter_stay_no_truth(convert):
    raw = pro_lab(MADE).with_columns(**{"Recording Fixation filter name": pl.lit("Raw")})
    assert "Raw filter" in refuse("evaluate", convert(raw)[1])


def test_nothing_is_written_when_no_row_is_left(tmp_path):
    source = save(pro_lab(MADE, stimulus="Eyetracker Calibration"), tmp_path / "in.tsv")
    assert "360 are calibration" in refuse("convert", source, "--output", tmp_path / "out.tsv")
    assert list(tmp_path.iterdir()) == [source]
    assert "is an input" in refuse("convert", source, "--output", source, "--force", *KEEP)


def test_the_timestamp_unit(convert):
    table = slim(MADE).rename({"time_us": "t"})
    _, target, _ = convert(table, "--time-column", "t", "--timestamp-unit", "us")
    assert read_table(target)["time_us"].to_list() == table["t"].to_list()
