"""Where the report finds its recordings, their trials and their areas."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ivt_stream.config import Settings
from ivt_stream.formats.read.reader import open_table
from ivt_stream.items import BeginSession, BeginTrial, EndTrial, Mark
from ivt_stream.samples import Setup
from ivt_stream.sources.simulation import SCREEN, simulate
from tools.support.programs import ROOT
from tools.support.studies import (
    CENTRE,
    LEFT,
    RIGHT,
    box,
    looking,
    report,
    search_session,
    woven,
    write_run,
)
from tools.support.tables import command, pro_lab, read_table, refuse, save, succeed, write_items

SETUP = Setup(100.0, SCREEN)
S = 1_000_000
GAZE = looking((LEFT, 2000), (RIGHT, 2000))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config(**lists):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{key} = {value(each)}" for key, each in item.items()) + "}"
        return json.dumps(item)

    lines = [f"{name} = [{', '.join(map(value, tables))}]" for name, tables in lists.items()]
    Path("areas.toml").write_text("\n".join(lines))
    return "--config", "areas.toml"


def marked(*markers, late_us=0):
    notes = [Mark(round(seconds * S), text) for seconds, text in markers]
    return write_items(Path("marked.tsv"), [SETUP, *woven(GAZE, notes, late_us)])


@pytest.mark.parametrize("late_us", [0, 99 * S])
def test_trials_from_markers(late_us):
    starts = [(0.5, "show cat 4"), (2.5, "show dog 8"), (3, "show owl 4")]
    file = marked(*sorted([(0.1, "hide n"), *starts, (1, "key"), (1.5, "hide y")]), late_us=late_us)
    start = "--trial-start", r"show (?P<name>\w+) (?P<size>\d+)"
    found = report(file, *start, "--trial-end", r"hide (?P<answer>\w)").trials
    assert found.select("trial_name", "size", "answer", "completed", "duration_ms").rows() == [
        ("cat", 4, "y", True, 1000),
        ("dog", 8, None, False, 500),
        ("owl", 4, None, False, pytest.approx(1000, abs=10)),
    ]
    found = report(file, "--trial-start", "^show").trials
    assert found["trial_name"].to_list() == [text for _, text in starts]
    assert found["duration_ms"].to_list()[:2] == [2000, 500]
    assert found["completed"].all()


def test_areas_for_some_trials():
    file = marked((0, "cat [1] left"), (1, "Cat [2] right"), (2, "dog right"), (3, "owl left"))
    areas = config(
        aois=[box("everywhere", CENTRE, 1), box("face", CENTRE)],
        trial_aois=[
            box("face", LEFT) | {"trial": ["cat [*]", "owl"]},
            box("cue", RIGHT) | {"where": {"side": "right"}},
            box("nose", LEFT) | {"trial": "cta"},
        ],
    )
    found = report(file, "--trial-start", "(?P<name>.*) (?P<side>.*)", *areas)
    assert found.areas.select("trial", "aoi", pl.col("dwell_ms") > 900).rows() == [
        *[(1, "everywhere", True), (1, "face", True)],
        *[(2, "everywhere", True), (2, "face", True), (2, "cue", False)],
        *[(3, "everywhere", True), (3, "face", False), (3, "cue", True)],
        *[(4, "everywhere", True), (4, "face", False)],
    ]
    assert "1 of the trial_aois fit no trial, such as 'nose'" in found.err


def test_new_areas_for_a_recorded_run():
    own = [box("target", LEFT), box("other", LEFT)]
    write_run("run", SETUP, woven(GAZE, [BeginTrial(0, "a", aois=own), EndTrial(S)]))
    areas = config(aois=[box("target", RIGHT)], trial_aois=[box("other", RIGHT), box("new", LEFT)])
    found = report("run", *areas).areas
    assert found.select("aoi", "dwell_ms").rows() == [("target", 1000), ("other", 0), ("new", 1000)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--trial-start", "Start"], "no marker fits --trial-start Start; the first ones are 'go'"),
        (["--trial-start", "*go"], "write .* for any text"),
        (["--trial-end", "go"], "--trial-end needs --trial-start"),
        (["--config", "areas.toml"], "two trial_aois named 'a' fit the trial"),
    ],
)
def test_mistakes(flags, message):
    config(trial_aois=[box("a", LEFT), box("a", RIGHT)])
    assert message in refuse("report", marked((1, "go")), "--output", "out", *flags)
    assert not list(Path().glob("out/*"))


def test_a_recording_without_trials_counts_as_one_unless_others_have_some():
    found = report(marked())
    assert found.trials.select("participant", "trial_name").rows() == [
        ("marked", "whole recording")
    ]
    found = report("marked.tsv", write_run("run", *search_session("P1", 4, 60, 1)))
    assert found.trials["participant"].to_list() == ["P1"]
    assert "marked.tsv has no trial" in found.err


def test_a_run_of_format_2():
    found = report(ROOT / "tests/service/format_2")
    columns = "participant", "session", "trial_name", "set_size", "found", "duration_ms"
    assert found.trials.select(columns).rows() == [("p01", "first", "search", 2, True, 1634.889)]
    dwells = dict(found.areas.select("aoi", "dwell_ms").rows())
    assert dwells == {"distractor": 700, "target": 591.667}


def test_a_run_of_format_1():
    found = report(ROOT / "tests/service/format_1", "--trial-start", "trial")
    assert found.trials.select("trial_name", "start_us").rows() == [("trial 1", 1041904)]
    dwell_ms = found.areas.filter(aoi="screen")["dwell_ms"].item()
    assert dwell_ms == pytest.approx(found.fixations["duration_ms"].sum(), abs=0.01)


def test_a_folder_of_runs_with_a_bad_one_and_a_name_twice():
    for number, (name, participant) in enumerate(
        [("a", "P1"), ("b/c", "P2"), ("d", "P1"), ("e", "X")]
    ):
        write_run(Path("study", name), *search_session(participant, 4, 60, number))
    Path("study/e/samples.tsv").write_text("")
    code, _, err = command("report", "study", "study/a/samples.tsv", "--output", "study/report")
    assert code == 1
    assert "it is empty" in err and "1 of 4 files were left out" in err and "(3 of 4)" in err
    assert "it is empty" in Path("study/report/report.html").read_text("utf-8")
    trials = read_table("study/report/trials.tsv")
    assert trials.select("participant", "session").rows() == [
        ("P1", None),
        ("P2", None),
        ("P1", "(2)"),
    ]
    assert "--force" in refuse("report", "study", "--output", "study/report")


def test_a_folder_of_tables_with_the_same_name():
    for name in ("P1", "P2"):
        Path("study", name).mkdir(parents=True)
        shutil.copy(marked(), Path("study", name, "gaze.tsv"))
    Path("study/P3.tsv.gz").write_bytes(gzip.compress(marked().read_bytes()))
    for _ in range(2):
        found = report("study", output="study")
        assert found.trials["participant"].to_list() == ["P1_gaze", "P2_gaze", "P3"]


def test_the_tables_of_a_run_are_never_replaced():
    for name in ("run", "other"):
        write_run(name, SETUP, [BeginSession(0, name), GAZE])
    assert "is an input" in refuse("report", "run", "--output", "run", "--force")
    assert "belongs to a recorded run" in refuse("report", "run", "--output", "other", "--force")


STIMULI = [None] * 60 + ["Eyetracker Calibration"] * 120 + ["cat"] * 240 + ["dog"] * 180


def export(*events):
    """Pro Lab's rows, with these events each before the sample with its number."""
    table = pro_lab(simulate(5, 120, seed=4), stimulus=pl.Series(STIMULI))
    rows = [
        table[0].with_columns(
            pl.lit(round(number * 1e6 / 120) - 1000, pl.Int64).alias("Recording timestamp"),
            pl.lit(value).alias("Event value"),
            Event=pl.lit(f"ImageStimulus{edge}"),
        )
        for number, edge, value in events
    ]
    table = pl.concat([table, *rows]).sort("Recording timestamp", maintain_order=True)
    return save(table, Path("export.tsv"))


def test_each_stimulus_of_an_export_is_a_trial():
    trials = report(export()).trials
    assert trials.select("participant", "session", "trial_name", "completed").rows() == [
        ("P1", "Recording1", name, True) for name in ("cat", "dog")
    ]
    assert trials["duration_ms"].to_list() == pytest.approx([2000, 1500], abs=5)


def test_pro_labs_events_tell_two_showings_apart_and_survive_conversion():
    cat = [(180, "Start"), (300, "End"), (300, "Start"), (420, "End")]
    found = report(export(*[(*event, "cat") for event in cat], (420, "Start", "dog")))
    assert found.trials.select("trial_name", "start_us", "completed").rows() == [
        ("cat", 1_499_000, True),
        ("cat", 2_499_000, True),
        ("dog", 3_499_000, False),
    ]
    succeed("convert", "export.tsv", "--output", "slim.tsv", "--keep-calibration")
    assert report("slim.tsv").fixations.equals(found.fixations)


def test_convert_keeps_a_runs_trials():
    write_run("run", *search_session("P1", 10, 60, 2))
    succeed("convert", "run", "--output", "slim.tsv")
    for converted, recorded in zip(report("slim.tsv")[:3], report("run")[:3], strict=True):
        assert converted.equals(recorded)


def pro_labs_own(path):
    """The samples that Pro Lab put into each of its fixations, in each showing of a stimulus."""
    rows = pl.read_csv(path, separator="\t", infer_schema=False, quote_char=None)
    rows = rows.filter(Sensor="Eye Tracker").select(
        session="Recording name",
        trial_name="Presented Stimulus name",
        kind="Eye movement type",
        fixation="Eye movement type index",
        x=pl.col("Fixation point X").cast(int, strict=False),
    )
    rows = rows.filter(pl.col("trial_name") != "Eyetracker Calibration")
    return rows.with_columns(trial=pl.col("trial_name").rle_id().over("session") + 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*(f"chimpanzee_120hz_{n}" for n in "abcd"), "three_adults_60hz"])
def test_dwell_and_counts_are_pro_labs_own(recordings, name):
    path = recordings / "prolab" / f"{name}.tsv"
    interval_ms = 1000 / next(open_table(path, Settings()).recordings()).setup.rate_hz
    strips = [
        {"name": f"s{at}", "shape": "rectangle", "unit": "px", "x": 480 * at, "y": -9000}
        | {"width": 480, "height": 18000}
        for at in range(4)
    ]
    ours = report(path, *config(aois=strips)).areas
    theirs = pro_labs_own(path).filter(kind="Fixation")
    theirs = theirs.group_by(
        "session", "trial", "trial_name", aoi="s" + (pl.col("x") // 480).cast(str)
    )
    theirs = theirs.agg(count=pl.col("fixation").n_unique(), dwell=pl.len() * interval_ms)
    both = ours.join(theirs, on=["session", "trial", "trial_name", "aoi"], how="left").fill_null(0)
    assert both["count"].sum() > 20
    assert both["fixation_count"].to_list() == both["count"].to_list()
    assert np.allclose(both["dwell_ms"], both["dwell"], rtol=0.002, atol=interval_ms)
