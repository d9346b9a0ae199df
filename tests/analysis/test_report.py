"""The report's numbers, on gaze whose truth is known. At 100 Hz a jump costs a fixation 20 ms."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ivt_stream.analysis.study import sample_store
from ivt_stream.analysis.timeline import Span, without
from ivt_stream.items import (
    AreaChange,
    AreaUpdate,
    BeginSession,
    BeginTrial,
    EndSession,
    EndTrial,
    Outcome,
)
from ivt_stream.messages.procedures import Calibration
from ivt_stream.precision import tally
from ivt_stream.samples import Setup
from ivt_stream.sources.simulation import SCREEN, simulate
from tools.support.studies import (
    CENTRE,
    LEFT,
    LOST,
    RIGHT,
    box,
    gaze_at,
    looking,
    report,
    search_session,
    validation,
    woven,
    write_run,
)
from tools.support.tables import events

SETUP = Setup(100.0, SCREEN)
S = 1_000_000
AREAS = [box("left", LEFT), box("centre", CENTRE), box("right", RIGHT)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reported(samples, notes, *flags, late_us=0, name="run"):
    return report(write_run(name, SETUP, woven(samples, notes, late_us)), *flags)


def near(milliseconds):
    """Within two samples."""
    return pytest.approx(milliseconds, abs=20)


def calibration(time_us, state):
    return time_us, Outcome(Calibration(time_us, state, "client", (), decided_us=time_us))


@pytest.mark.parametrize("late_us", [0, 700_000, -700_000, 60 * S])
def test_each_measure_wherever_the_notes_lie_among_the_samples(late_us):
    looks = (CENTRE, 1300), (LEFT, 200), ((0.25, 0.5), 300), (CENTRE, 400), (LEFT, 1800)
    notes = [BeginSession(0, "P1", "pre"), BeginTrial(S, "a", {"size": 4}, AREAS)]
    notes += [EndTrial(3 * S, {"correct": True}), (99 * S, EndSession(4 * S))]
    trials, areas, fixations, _ = reported(
        looking(*looks), [(0, notes[0]), *notes[1:]], late_us=late_us
    )

    for table in (trials, areas, fixations):
        assert table.columns[:6] == [
            "participant",
            "session",
            "trial",
            "trial_name",
            "size",
            "correct",
        ]
        assert set(table.select(table.columns[:6]).rows()) == {("P1", "pre", 1, "a", 4, True)}
    assert trials.row(0)[6:] == (True, S, 2000, 0, 0, None, 5, 4, 0, near(300), 3.5)
    assert areas.columns[6:14] == [
        "aoi",
        "first_fixation_latency_ms",
        "first_fixation_duration_ms",
        "first_pass_ms",
        "dwell_ms",
        "dwell_share",
        "fixation_count",
        "visit_count",
    ]
    assert [row[6:15] for row in areas.rows()] == [
        (
            "left",
            near(300),
            near(190),
            near(470),
            near(1260),
            pytest.approx(0.63, abs=0.01),
            3,
            2,
            False,
        ),
        ("centre", 0, near(290), near(290), near(680), pytest.approx(0.34, abs=0.01), 2, 2, True),
        ("right", None, None, None, 0, 0, 0, 0, False),
    ]
    assert fixations["aois"].to_list() == ["centre", "left", "left", "centre", "left"]
    assert (fixations["start_ms"][0], fixations["end_ms"][-1]) == (0, 2000)
    assert fixations["under_way_at_start"].arg_true().to_list() == [0]
    assert fixations["under_way_at_end"].arg_true().to_list() == [4]


@pytest.mark.parametrize("late_us", [0, 300_000, -300_000])
def test_one_name_in_two_places_and_a_fixation_across_two_trials(late_us):
    notes = [BeginTrial(S, "a", aois=[box("target", LEFT)]), EndTrial(2 * S)]
    notes += [BeginTrial(2 * S, "b", aois=[box("target", RIGHT)]), EndTrial(3 * S)]
    found = reported(looking((LEFT, 2600), (RIGHT, 1000)), notes, late_us=late_us)
    assert found.areas["first_fixation_latency_ms"].to_list() == [0, near(600)]
    assert found.areas["dwell_ms"].to_list() == [1000, near(400)]
    assert found.fixations["aois"].to_list() == ["target", None, "target"]


def test_areas_that_are_set_outside_a_trial_or_in_it():
    notes = [
        AreaChange([box("cross", CENTRE)], 0),
        BeginTrial(S, "a"),
        AreaChange([box("cross", CENTRE), box("word", CENTRE)], 1_400_000),
        AreaChange([box("word", CENTRE)], 1_700_000),
        EndTrial(2 * S),
        # A script's time for the end may lie after the newest sample, at which areas change.
        AreaChange([box("next", CENTRE)], 1_990_000),
    ]
    found = reported(looking((CENTRE, 3000)), notes).areas
    assert found.select(
        "aoi", "first_fixation_latency_ms", "dwell_ms", "fixation_count"
    ).rows() == [
        ("cross", 0, 700, 1),
        ("word", 400, 600, 1),
    ]


def test_a_moving_area_counts_while_it_holds_the_gaze():
    time_us = np.arange(0, 4 * S, 10_000)
    x = 0.1 + 0.2 * time_us / S
    notes = [BeginTrial(0, "a", aois=[box("followed", (0.1, 0.5), 0.1), box("passed", LEFT, 0.1)])]
    for moved_us in range(20_000, 4 * S, 20_000):
        step = 0.2 * moved_us / S
        moves = [box("followed", (0.1 + step, 0.5), 0.1), box("passed", (0.9 - step, 0.5), 0.1)]
        notes.append(AreaUpdate(moves, moved_us))
    found = reported(gaze_at(time_us, x, 0.5), [*notes, EndTrial(4 * S)])
    assert found.trials["fixation_count"].to_list() == [1]
    assert found.areas["dwell_ms"].to_list() == [near(4000), near(250)]
    assert found.areas["first_fixation_latency_ms"][1] == near(1875)


def test_a_recording_that_ends_inside_a_trial():
    notes = [BeginTrial(0, "a"), EndTrial(S), BeginTrial(S, "b", aois=AREAS)]
    found = reported(looking((CENTRE, 1500)), notes)
    assert found.trials.select("completed", "duration_ms").rows() == [
        (True, 1000),
        (False, near(500)),
    ]
    assert not found.areas["completed"].any()


def test_a_calibration_is_left_out_and_makes_the_validation_void():
    samples = looking((LEFT, 2000), (RIGHT, 500), (LOST, 500), (LEFT, 4000))
    notes = [validation(0, 0.4), validation(0, 2.0, "drift_check"), BeginTrial(S, "a", aois=AREAS)]
    notes += [calibration(1_900_000, "started"), calibration(3_100_000, "applied"), EndTrial(4 * S)]
    notes += [BeginTrial(4 * S, "b"), EndTrial(5 * S), validation(5 * S, 0.7)]
    found = reported(samples, [*notes, BeginTrial(5 * S, "c"), EndTrial(6 * S)])
    assert found.trials["accuracy_deg"].to_list() == [0.4, None, 0.7]
    first = found.trials.select("duration_ms", "loss", "saccade_count", "blink_count").row(0)
    assert first == (1800, 0, 0, 0)
    assert found.areas["dwell_ms"].to_list() == [1800, 0, 0]


def test_lost_and_missing_samples_are_both_loss():
    samples = looking((LEFT, 1200), (LOST, 200), (LEFT, 4600))
    samples = np.delete(samples, np.r_[220:250, 380:520])
    notes = [note for at in range(1, 7) for note in (BeginTrial(at * S, "a"), EndTrial(at * S + S))]
    trials = reported(samples, notes).trials
    assert trials["loss"].to_list() == pytest.approx([0.2, 0.3, 0.2, 1, 0.2, 1], abs=0.011)
    assert trials["mean_pupil_mm"].to_list() == [3.5, 3.5, 3.5, None, 3.5, None]


def test_single_missing_rows_are_loss_and_late_ones_are_not():
    samples = looking((LEFT, 4000))
    samples["time_us"][210:390:10] += 7000
    notes = [BeginTrial(0, "a"), EndTrial(2 * S), BeginTrial(2 * S, "b"), EndTrial(4 * S)]
    trials = reported(np.delete(samples, np.s_[2:200:4]), notes).trials
    assert trials["loss"].to_list() == [0.25, 0]


def test_a_stray_first_time_does_not_stretch_the_recording():
    samples = looking((LEFT, 2000))
    samples["time_us"][1:] += 1000 * S
    trial = reported(samples, []).trials.row(0, named=True)
    assert (trial["duration_ms"], trial["loss"]) == (near(2000), 0)


def test_a_blink_is_counted_and_is_no_first_saccade():
    lid = [((0.5, 0.6), 10), (LOST, 150), ((0.5, 0.6), 10)]
    samples = looking((CENTRE, 1300), *lid, (CENTRE, 530), (LEFT, 1000))
    trials = reported(samples, [BeginTrial(S, "a"), EndTrial(3 * S)]).trials
    assert trials.select("blink_count", "first_saccade_latency_ms").row(0) == (1, near(1000))


def test_trials_on_both_sides_of_a_jump_of_the_clock():
    items = []
    for place in (LEFT, RIGHT):
        samples = looking((CENTRE, 1000), (place, 2000), (LOST, 200 * (place == RIGHT)))
        items += [BeginTrial(0, "a", aois=AREAS), samples, EndTrial(len(samples) * 10_000)]
    found = report(write_run("run", SETUP, items))
    assert found.trials["start_us"].to_list() == [0, 0]
    assert found.trials["loss"].to_list() == pytest.approx([0, 0.0625], abs=0.005)
    dwells = [near(ms) for ms in (1990, 990, 0, 0, 990, 1990)]
    assert found.areas["dwell_ms"].to_list() == dwells


def test_quality_is_that_of_the_quality_meter_however_the_samples_are_stored(monkeypatch):
    monkeypatch.setattr(sample_store, "_PAGE_SAMPLES", 500)
    made = simulate(20, 120, seed=3, blinks_per_minute=40)
    notes = [BeginTrial(S, "a"), EndTrial(19 * S)]
    run = write_run("run", made.setup, woven(made.samples, notes))
    fixations = events(run).filter(type="Fixation")
    edges = (fixations[name].to_numpy() for name in ("start_us", "end_us"))
    expected, trial = tally(made.samples[120:2280], *edges), report(run).trials.row(0, named=True)
    assert trial["loss"] == round(expected.loss, 4) > 0
    assert trial["precision_deg"] == pytest.approx(expected.precision_deg, rel=0.005)


@pytest.mark.parametrize(("rate_hz", "seed"), [(60, 1), (120, 2), (300, 3)])
def test_the_three_tables_agree(rate_hz, seed):
    trials, areas, fixations, _ = report(write_run("run", *search_session("P", 20, rate_hz, seed)))
    assert fixations["trial"].unique_counts().to_list() == trials["fixation_count"].to_list()
    assert fixations["start_ms"].min() >= 0 and fixations["end_ms"].max() <= 2500
    hits = fixations.select("trial", "start_ms", "duration_ms", aoi=pl.col("aois").str.split(";"))
    expected = (
        hits.explode("aoi")
        .drop_nulls()
        .group_by("trial", "aoi")
        .agg(pl.col("start_ms").min(), pl.col("duration_ms").sum().round(3), pl.len())
    )
    columns = "trial", "aoi", "first_fixation_latency_ms", "dwell_ms", "fixation_count"
    assert set(areas.filter(pl.col("dwell_ms") > 0).select(columns).rows()) == set(expected.rows())
    assert len(areas) == 6 * len(trials)


@given(st.tuples(st.integers(0, 30), st.integers(0, 30)), st.sets(st.integers(0, 30)))
def test_a_span_without_holes(span, edges):
    edges = sorted(edges)
    holes = [Span(*pair) for pair in zip(edges[::2], edges[1::2], strict=False)]
    left = [time for part in without(Span(*span), holes) for time in range(*part)]
    assert left == [time for time in range(*span) if not any(time in range(*h) for h in holes)]


def test_other_settings_classify_again():
    samples = looking((CENTRE, 1500), (LEFT, 100), (RIGHT, 1400))
    notes = [BeginTrial(S, "a", aois=AREAS), EndTrial(2 * S)]
    assert reported(samples, notes).areas["fixation_count"].to_list() == [1, 1, 1]
    Path("run/settings.toml").write_text("min_fixation_duration_ms = 120")
    assert report("run").areas["fixation_count"].to_list() == [0, 1, 1]
    assert report("run", "--min-fixation-duration-ms", 50).areas["fixation_count"].sum() == 3


def test_variables_stay_text_and_never_take_our_columns():
    first = {"trial": 7, "Dwell_ms": 1, "variable_trial": "x", "=a": "-left", "note": 'a\t"b"\n'}
    notes = [BeginSession(0, "=P"), BeginTrial(0, "@a", first, [box("-x", CENTRE)]), EndTrial(S)]
    notes += [BeginTrial(S, "b", {"trial": "seven", "late": -1.5}), EndTrial(2 * S)]
    found = reported(looking((CENTRE, 2000)), notes)
    names = [
        "variable_variable_trial",
        "variable_Dwell_ms",
        "variable_trial",
        "'=a",
        "note",
        "late",
    ]
    assert found.trials.columns[4:10] == found.areas.columns[4:10] == names
    assert [row[:10] for row in found.trials.rows()] == [
        ("'=P", None, 1, "'@a", "7", 1, "x", "'-left", 'a\t"b"\n', None),
        ("'=P", None, 2, "b", "seven", None, None, None, None, -1.5),
    ]
    assert found.areas["aoi"][0] == found.fixations["aois"][0] == "'-x"
    assert "'trial' is in the column variable_variable_trial" in found.err
