import io
import json
import os
import sys
from pathlib import Path

import msgspec
import polars as pl
import pytest

from ivt_stream.cli.main import main
from ivt_stream.config import Settings
from ivt_stream.formats import runs
from ivt_stream.formats.read import text
from ivt_stream.items import AreaChange, BeginSession, BeginTrial, EndTrial, Mark, Outcome
from ivt_stream.messages.events import Calibration, End
from ivt_stream.pipeline import Pipeline
from ivt_stream.samples import Break
from ivt_stream.sources.simulation import simulate
from tools.support.programs import ivt
from tools.support.studies import woven, write_run
from tools.support.tables import (
    between,
    command,
    events,
    labelled,
    pro_lab,
    read_table,
    refuse,
    save,
    slim,
    succeed,
    timeline,
    write_items,
)

MADE = simulate(6, 120, seed=11, blinks_per_minute=30)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(slim(MADE), Path("a.tsv"))
    save(pro_lab(simulate(3, 60, seed=12)), Path("b.tsv"))


def present():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.slow
def test_the_three_outputs_tell_the_same_story():
    done = ivt("classify", "a.tsv", "--output", "o.tsv", "--events", "e.tsv", "--messages", "m")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    rows, table, given = read_table("o.tsv"), read_table("e.tsv"), slim(MADE)
    assert rows.select(given.columns).equals(given)
    added = ["velocity_deg_per_sec", "ivt_sample_type", "ivt_event_type", "ivt_event_index"]
    assert rows.columns[: given.width + 4] == given.columns + added
    assert table.columns[:6] == ["recording", "id", "type", "start_us", "end_us", "duration_us"]
    groups = rows.group_by("ivt_event_index", "ivt_event_type", maintain_order=True).len()
    assert groups.rows() == table.select("id", "type", "sample_count").rows()
    assert (rows["ivt_event_type"] == rows["gt_event_type"]).mean() > 0.95
    messages = list(map(json.loads, Path("m").read_text().splitlines()))
    assert [m["seq"] for m in messages] == list(range(len(messages)))
    ends = [(m["id"], m["end_us"]) for m in messages if "sample_count" in m]
    assert ends == table.select("id", "end_us").rows()


def test_its_own_output_can_be_classified_again():
    succeed("classify", "b.tsv", "--output", "once.tsv", "--threshold", "99", "--enable-hysteresis")
    assert read_table("once.tsv")["classifier_hysteresis_enabled"].all()
    assert labelled("once.tsv").equals(labelled("b.tsv"))


def test_many_files_with_a_bad_one_among_them(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARS", 100_000)
    save(slim(simulate(60)), Path("bad.tsv"))
    Path("bad.tsv").write_text(Path("bad.tsv").read_text() + "x" + "\t" * 13 + "\n")
    code, _, err = command("classify", "a.tsv", "bad.tsv", "b.tsv", "--output=o", "--events=e")
    assert code == 1
    assert "bad.tsv: line 7202" in err
    rows, table = read_table("o"), read_table("e")
    assert rows["ivt_file"].to_list() == ["a.tsv"] * 720 + ["b.tsv"] * 180
    assert rows["Validity left"].null_count() == 720
    for name in ("a.tsv", "b.tsv"):
        assert table.filter(file=name).select("type", "start_us", "end_us").rows() == timeline(name)


@pytest.mark.parametrize("exists", [True, False])
def test_a_folder_gets_a_file_for_each_input(exists):
    if exists:
        Path("out").mkdir()
    succeed("classify", "?.tsv", "--output", "out/", "--with-events")
    names = [f"{name}_{what}.tsv" for name in "ab" for what in ("classified", "events")]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    assert read_table("out/b_events.tsv").equals(events("b.tsv"))


def test_inputs_with_the_same_name_in_different_folders():
    for source, target in (("a.tsv", "P1/day/gaze.tsv"), ("b.tsv", "P2/day/Gaze.tsv")):
        Path(target).parent.mkdir(parents=True)
        Path(source).rename(target)
    succeed("classify", "P*/day/*", "--events", "out/")
    assert read_table("out/P1_day_gaze_events.tsv").equals(events("P1/day/gaze.tsv"))
    assert read_table("out/P2_day_Gaze_events.tsv").equals(events("P2/day/Gaze.tsv"))


def test_each_event_of_an_export_says_what_went_on():
    stimuli = pl.Series([None] * 100 + ["Eyetracker Calibration"] * 200 + ["cat"] * 420)
    save(pro_lab(MADE, stimulus=stimuli), Path("c.tsv"))
    table = events("c.tsv")
    first_rows = labelled("c.tsv").group_by("ivt_event_index", maintain_order=True).first()
    assert table["stimulus"].to_list() == first_rows["Presented Stimulus name"].to_list()
    assert set(table.select("participant", "stimulus", "calibration").rows()) == {
        ("P1", None, False),
        ("P1", "Eyetracker Calibration", True),
        ("P1", "cat", False),
    }
    assert (table["marker"].eq_missing("KeyboardEvent space") == (table["start_us"] >= 3e6)).all()


def test_each_event_of_a_run_says_what_went_on():
    started, applied = (
        (time_us, Outcome(Calibration(time_us, state, "client", (), decided_us=time_us)))
        for time_us, state in ((0, "started"), (1_000_000, "applied"))
    )
    notes = [BeginSession(0, "007"), started, applied, BeginTrial(2_000_000, "search")]
    notes += [EndTrial(4_000_000), (99_000_000, Mark(3_000_000, "-left"))]
    write_run("run", MADE.setup, woven(MADE.samples, notes))
    succeed("classify", "run", "--events", "e.tsv", "--messages", "m.jsonl")
    table = pl.read_csv("e.tsv", separator="\t", infer_schema=False)
    columns = "participant", "calibration", "trial_name", "marker"
    assert table.select(columns).unique(maintain_order=True).rows() == [
        ("007", "true", None, None),
        ("007", "false", None, None),
        ("007", "false", "search", None),
        ("007", "false", "search", "'-left"),
        ("007", "false", None, "'-left"),
    ]
    messages = list(map(json.loads, Path("m.jsonl").read_text().splitlines()))
    assert [m["text"] for m in messages if m["type"] == "marker"] == ["-left"]


def test_blinks_are_messages_and_flags_but_no_rows():
    save(
        slim(MADE).with_columns(openness_left_mm=MADE.samples["left"]["openness_mm"]), Path("a.tsv")
    )
    err = succeed("classify", "a.tsv", "--events", "e.tsv", "--messages", "m.jsonl").err
    table, messages = read_table("e.tsv"), map(json.loads, Path("m.jsonl").read_text().splitlines())
    blinks = [m for m in messages if m["type"] == "blink_end"]
    assert blinks and f"blinks {len(blinks)}" in err
    assert table["start_us"][1:].equals(table["end_us"][:-1], check_names=False)
    flagged = table.filter("overlaps_blink").select("start_us", "end_us").rows()
    assert flagged and all(
        any(blink["start_us"] <= end_us and start_us <= blink["end_us"] for blink in blinks)
        for start_us, end_us in flagged
    )


def test_noisy_data_gets_the_advice_to_use_adaptive():
    save(slim(simulate(30, 300, noise_deg=0.4)), Path("noisy.tsv"))
    assert "--preset adaptive" in succeed("classify", "noisy.tsv").err
    assert "--preset adaptive" in succeed("report", "noisy.tsv", "--output", "out").err
    for words in (["noisy.tsv", "--preset", "adaptive"], ["a.tsv"]):
        assert "--preset adaptive" not in succeed("classify", *words).err


def test_a_terminal_gets_one_progress_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    assert main(["classify", "a.tsv", "b.tsv", "--events", "e.tsv"]) == 0
    total = sum(Path(name).stat().st_size for name in ("a.tsv", "b.tsv"))
    assert "%|" in sys.stderr.getvalue()
    assert f"/{total / 1000:.1f}k" in sys.stderr.getvalue()


def test_only_force_replaces_a_file_and_nothing_replaces_an_input():
    Path("o.tsv").write_text("mine")
    assert "--force" in refuse("classify", "a.tsv", "--output", "o.tsv")
    refuse("classify", "missing.tsv", "--output", "o.tsv", "--force")
    assert Path("o.tsv").read_text() == "mine"
    succeed("classify", "a.tsv", "--output", "o.tsv", "--force")
    assert len(read_table("o.tsv")) == 720
    os.link("a.tsv", "alias.tsv")
    for name in ("a.tsv", "alias.tsv"):
        assert "is an input" in refuse("classify", "a.tsv", "--events", name, "--force")
    assert "two outputs" in refuse("classify", "a.tsv", "--events", "x", "--output", "x")


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (None, [], "cannot read bad.tsv"),
        (lambda t: "", [], "bad.tsv: it is empty"),
        (lambda t: t[: t.index("\n") + 1], [], "no gaze samples"),
        (lambda t: t.replace("gaze_left_y_mm", "other"), [], "gaze_left_y_mm is missing"),
        (lambda t: t.replace("time_us", "other"), [], "no time column"),
        (lambda t: t + "1" + "\tx" * 13 + "\n", [], "line 722"),
        (str, ["--config", "lab.toml"], "treshold in lab.toml: unknown setting"),
        (str, ["--threshold", "-3"], "--threshold: should be greater than 0"),
        (str, ["--max-latency-ms", "20"], "at least"),
        (lambda t: t.replace("left", "other"), ["--eye", "left"], "needs the left eye"),
        (
            lambda t: t.replace("eye_left_x", "a").replace("eye_right_x", "b"),
            ["--velocity-method", "tobii_gaze_dir"],
            "needs gaze directions or eye positions",
        ),
        (str, ["--messages", "nowhere/m"], "does not exist"),
        (str, ["--use-fixed-dt"], "--use-fixed-dt is an option of tobii-ivt-filter"),
        (str, ["--post-smoothing-ms", "20"], "--post-smoothing-ms 20 is an option"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_output(content, flags, message):
    Path("lab.toml").write_text("treshold = 30")
    if content:
        Path("bad.tsv").write_text(content(Path("a.tsv").read_text()))
    before = present()
    assert message in refuse("classify", "bad.tsv", "--output=o", "--events=e", *flags)
    assert present() == before


@pytest.mark.parametrize("name", ["=1+1", "-A1", "+A1", "@x", "-1+2", "-1e-2+A1", "-e", "-"])
@pytest.mark.parametrize("separator", ["\t", ";"])
def test_users_text_stays_text_in_a_spreadsheet(name, separator):
    table = between(pro_lab(MADE, name, name), 5, 6, **{"Gaze point left X (DACSmm)": -1.5})
    save(table, Path("c.tsv"), separator)
    rows = labelled("c.tsv")
    assert set(rows["Presented Stimulus name"]) == set(events("c.tsv")["recording"]) == {f"'{name}"}
    assert rows["Gaze point left X (DACSmm)"][4] == -1.5


@pytest.mark.parametrize("name", ["1,5", "a, 1,5", 'say "hi"', "two\nlines", "a\tb", "猫"])
def test_texts_keep_their_commas_when_numbers_lose_theirs(name):
    save(pro_lab(MADE, stimulus=name), Path("c.tsv"), decimal_comma=True)
    rows = labelled("c.tsv")
    assert set(rows["Presented Stimulus name"]) == {name}
    assert rows["Pupil diameter left"].dtype == pl.Float64


NUMBERS = ["-1,5", "12,25", "-1,5E-05", "3,0e7"]
NEARLY = ["1,2,3", "a1,5", "2-1,5", "1,5 cm", "1,5ex", "1,5e-3x", "1, 5", "7,", "Down, Left"]


@pytest.mark.parametrize("cell", NUMBERS + NEARLY)
@pytest.mark.parametrize(
    ("separator", "quoting"), [("\t", "never"), (";", "never"), (",", "always")]
)
def test_only_numbers_lose_their_decimal_comma(cell, separator, quoting):
    table = slim(MADE).head(20).with_columns(other=pl.Series([cell, "text"] * 10))
    save(table, Path("c.tsv"), separator, decimal_comma=True, quote_style=quoting)
    rows = labelled("c.tsv")
    assert rows["other"][0] == (cell.replace(",", ".") if cell in NUMBERS else cell)
    assert rows["gaze_left_x_mm"].equals(table["gaze_left_x_mm"])


RECOMMENDED = """--eye average --velocity-method tobii_gaze_dir --window 20
    --auto-fixed-window-from-ms --threshold 30 --smoothing median_strict --smooth-window-samples 3
    --tobii-eye-offset-interpolation --shifted-valid-window --shifted-valid-fallback shrink
    --merge-close-fixations --merge-fix-max-gap-ms 75 --merge-fix-max-angle-deg 0.5
    --discard-short-fixations --min-fixation-duration-ms 60 --time-column time_us --time-unit us"""


@pytest.mark.parametrize(
    "flags",
    [
        RECOMMENDED,
        "--velocity-method olsen2d --fixed-window-samples 3 --smoothing none",
        "--smoothing median_adaptive --smooth-window-samples 5 --smoothing-expansion-radius 1",
        "--smoothing moving_average_strict --smooth-window-samples 5",
        "--time-column time_ms --time-unit ms --dt-calculation-method median --gap-fill",
        "--enable-eye-jump-rule --eye-jump-threshold 5 --post-smoothing-ms 1 --no-plot",
    ],
)
def test_commands_written_for_the_batch_tool(flags):
    succeed("convert", "--input", "b.tsv", "--output", "data.tsv", "--timestamp-unit", "auto")
    words = f"--input data.tsv --output out.tsv --classify --with-events --evaluate {flags}"
    printed = succeed("classify", *words.split()).out
    rows = read_table("out.tsv")
    agreement = (rows["ivt_event_type"] == rows["gt_event_type"]).mean()
    assert agreement > 0.7
    assert f"{agreement:.4f}" in printed
    assert read_table("out_events.tsv")["sample_count"].sum() == len(rows) == 180


@pytest.fixture
def published():
    """The final events of a run that is recorded in the folder `run`."""
    left = {"name": "left", "shape": "rectangle", "x": 0, "y": 0, "width": 0.6, "height": 1}
    parts = MADE.samples[:300], MADE.samples[300:400], MADE.samples[500:]
    everywhere = AreaChange([left | {"name": "all", "width": 1}])
    items = [MADE.setup, parts[0], everywhere, parts[1], Break(), parts[2]]
    Path("run").mkdir()
    write_items(Path("run/samples.tsv"), items)
    Path("run/run.json").write_text('{"format_version": 1}')
    area = "\n".join(f"{key} = {json.dumps(value)}" for key, value in left.items())
    Path("run/settings.toml").write_text(f"threshold = 90\nmax_latency_ms = inf\n[[aois]]\n{area}")
    pipeline = Pipeline(MADE.setup, Settings(threshold=90, max_latency_ms="inf", aois=[left]))
    ends = [
        event for _, found in pipeline.run(items[1:]) for event in found if isinstance(event, End)
    ]
    return json.loads(msgspec.json.encode(ends))


def finals(*words):
    outcome = succeed("classify", *words, "--messages", "-")
    messages = map(json.loads, outcome.out.splitlines())
    ends = (m for m in messages if "sample_count" in m)
    return [{k: v for k, v in m.items() if k != "run_id"} for m in ends], outcome.err


@pytest.mark.parametrize("words", [["run"], ["run/samples.tsv"], ["run", "--output", "o.tsv"]])
def test_a_recorded_run_gives_the_events_that_were_published(published, words):
    ends, err = finals(*words)
    assert ends == published
    assert {name for end in ends for name in end.get("aois", ())} == {"left", "all"}
    assert "the run's own settings" in err


def test_flags_and_config_win_over_a_runs_settings(published):
    Path("lab.toml").write_text("threshold = 30")
    Path("other.toml").write_text("broker_port = 1999")
    ends, err = finals("run", "--threshold", "30")
    assert "except for your threshold" in err
    assert ends == finals("run", "--config", "lab.toml")[0] != published
    assert ends == finals("run", "--preset", "prolab-fixation", "--max-latency-ms", "inf")[0]
    assert finals("run", "--config", "other.toml")[0] == published


def test_a_runs_files_are_guarded(published):
    for name in runs.FILES:
        assert "is an input" in refuse("classify", "run", "--messages", f"run/{name}", "--force")
        assert "recorded run" in refuse("classify", "a.tsv", "--events", f"run/{name}", "--force")
    succeed("classify", "run", "--events", "run/mine.tsv")
    Path("run/run.json").write_text('{"format_version": 3}')
    assert "update ivt-stream" in refuse("classify", "run")
