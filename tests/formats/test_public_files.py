"""Real files from other labs."""

import pytest

from ivt_stream.items import BeginTrial
from tools.support.tables import events, labelled, read_items, read_samples, refuse, succeed

pytestmark = pytest.mark.slow

GEOMETRY = {"screen_mm": "527x296", "screen_px": "1920x1080", "distance_mm": 650}


@pytest.mark.parametrize(
    ("name", "rate_hz", "count"),
    [
        ("blinks_120hz.tsv", 120, 7201),
        ("pixels_no_validity_60hz.tsv", 60, 1106),
        ("pixels_whole_ms_600hz.tsv", 600, 3840),
        ("prolab_2019_60hz.tsv", 60, 1298),
        ("resaved_by_r_120hz.tsv", 120, 5633),
        ("right_eye_only_300hz.tsv", 300, 4872),
        ("sdk_cut_off_90hz.csv", 90, 453),
        ("sdk_index_column_90hz.tsv", 90, 3974),
        ("sdk_semicolons_90hz.csv", 90, 6060),
    ],
)
def test_each_dialect_is_read_at_its_rate_with_every_sample(recordings, name, rate_hz, count):
    path, given = recordings / "dialects" / name, GEOMETRY if "pixels" in name else {}
    assert read_items(path, **given)[0].rate_hz == pytest.approx(rate_hz, rel=0.02)
    assert len(read_samples(path, **given)) == count
    found = events(path, *(f"--{key.replace('_', '-')}={value}" for key, value in given.items()))
    assert found["sample_count"].sum() == count
    assert 100_000 < found.filter(type="Fixation")["duration_us"].median() < 1_000_000


def test_an_export_that_went_through_r_gives_the_same_labels(recordings):
    resaved = labelled(recordings / "dialects/resaved_by_r_120hz.tsv")
    original = labelled(recordings / "prolab/chimpanzee_120hz_a.tsv")
    assert resaved["ivt_event_type"].equals(original["ivt_event_type"])


@pytest.mark.parametrize("name", ["sdk_semicolons_90hz.csv", "sdk_index_column_90hz.tsv"])
def test_real_sdk_dumps_have_the_tilt_that_the_engine_assumes_without_one(recordings, name):
    path = recordings / "dialects" / name
    assert read_items(path)[0].screen.tilt_deg == pytest.approx(20, abs=0.1)


def test_real_files_that_cannot_serve_a_command(recordings):
    folder = recordings / "dialects"
    assert "Raw filter" in refuse("evaluate", folder / "prolab_2019_60hz.tsv")
    assert "never valid" in refuse("classify", folder / "right_eye_only_300hz.tsv", "--eye", "left")
    assert "cut short" in succeed("classify", folder / "sdk_cut_off_90hz.csv").err


@pytest.mark.parametrize(
    ("name", "given", "rate_hz", "count", "width_px"),
    [
        ("studio2_60hz.tsv.gz", {}, 60, 13_174, 1920),
        ("studio2_no_preamble_50hz.tsv", {}, 50, 1231, 1280),
        ("eprime_60hz.gazedata", {}, 60, 15_265, None),
        (
            "psychopy_tobii_controller_90hz.tsv",
            {"gaze_unit": "height", "distance_mm": 600},
            90,
            183,
            1920,
        ),
    ],
)
def test_files_of_other_programs(recordings, name, given, rate_hz, count, width_px):
    path = recordings / "others" / name
    assert "--screen-mm" in refuse("classify", path)
    setup, *items = read_items(path, screen_mm="518x324", **given)
    assert (setup.rate_hz, setup.screen.width_px) == (pytest.approx(rate_hz, rel=0.01), width_px)
    assert sum(len(item) for item in items if hasattr(item, "dtype")) == count
    trials = [item for item in items if isinstance(item, BeginTrial)]
    assert len(trials) == (24 if "eprime" in name else 0)


def test_raw_labels_are_known_without_the_name_of_the_filter(recordings, tmp_path):
    text = (recordings / "dialects/prolab_2019_60hz.tsv").read_bytes()
    (tmp_path / "a.tsv").write_bytes(text.replace(b"Fixation filter name", b"other"))
    assert "Raw filter" in refuse("evaluate", tmp_path / "a.tsv")
