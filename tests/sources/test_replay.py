"""The schedule, the loop and the injected faults, without a clock."""

from itertools import islice

import numpy as np
import pytest

from ivt_stream.errors import UserError
from ivt_stream.samples import Break, Mark, Setup, make_samples
from ivt_stream.sources.faults import Scenario, inject, load_scenario
from ivt_stream.sources.schedule import Piece, looped, schedule
from ivt_stream.sources.simulation import simulate
from tests.support.live import Tap, classified, essence
from tests.support.programs import ROOT, ivt

SAMPLES = simulate(20, 100, blinks_per_minute=0, dropouts_per_minute=0).samples
TIMES = SAMPLES["time_us"]


def joined(cues, field):
    return np.concatenate([getattr(cue, field) for cue in cues if isinstance(cue, Piece)])


def played(**fault):
    return list(inject(schedule([SAMPLES]), Scenario(faults=[{"at_s": 5, **fault}])))


@pytest.mark.parametrize(
    "times, due",
    [
        ([100, 110, 120, 5120], [0, 10, 20, 5020]),
        ([0, 10, 10**12, 30, 40], [0, 10, 30, 40, 40]),
        ([500, 510, 520, 0, 10, 20, 30], [0, 10, 10, 10, 10, 20, 30]),
    ],
    ids=["a hole takes its time", "a stray time does not", "nor does a jump back"],
)
def test_when_samples_are_due(times, due):
    assert joined(schedule([make_samples(times)]), "due_us").tolist() == due


def test_a_loop_runs_the_clocks_on():
    one_pass = [Setup(100), Mark(5, "m"), make_samples([0, 10_000], device_us=[7, 10_007])]
    _, _, first, pause, mark, second = islice(looped(lambda: one_pass), 6)
    assert (pause, mark.time_us, first["time_us"][0]) == (Break("loop"), 310_005, 0)
    assert second[["time_us", "device_us"]].tolist()[0] == (310_000, 310_007)


def test_a_dropout_repeats_and_spares_the_other_eye():
    samples = joined(played(kind="dropout", eye="left", duration_s=1, every_s=10), "samples")
    lost = TIMES[np.isnan(samples["left"]["gaze_x_mm"])]
    assert len(lost) == 200 and set(lost // 10**6) == {5, 15}
    assert np.isfinite(samples["right"]["gaze_x_mm"]).all()


def test_a_lost_connection_loses_its_samples_and_says_so_once():
    cues = played(kind="lost_connection", duration_s=9)
    assert [cue for cue in cues if not isinstance(cue, Piece)] == [Break("connection_lost")]
    assert set(TIMES) - set(joined(cues, "samples")["time_us"]) == set(TIMES[500:1400])


@pytest.mark.parametrize("kind, most_us", [("stall", 2e6), ("burst", 15e4), ("jitter", 16e4)])
def test_late_samples_are_whole_and_in_order(kind, most_us):
    cues = played(kind=kind, duration_s=2)
    late_us = joined(cues, "due_us") - TIMES
    assert joined(cues, "samples").tobytes() == SAMPLES.tobytes()
    assert 0.9 * most_us < late_us.max() <= most_us and (np.diff(late_us + TIMES) >= 0).all()
    assert not late_us[:500].any() and not late_us[720:].any()


@pytest.mark.parametrize(
    "text, cause",
    [
        ('kind = "flood"', "kind"),
        ('kind = "stall"\nevery_s = 1', "every_s must be longer"),
        ('kind = "stall"\neye = "left"', "eye is only for a dropout"),
        ('kind = "stall"\nat = 1', "unknown key"),
    ],
)
def test_a_bad_scenario_names_its_cause(tmp_path, text, cause):
    (path := tmp_path / "s.toml").write_text(f"[[faults]]\nat_s = 1\nduration_s = 2\n{text}")
    with pytest.raises(UserError, match=cause):
        load_scenario(path)


def test_the_shipped_scenarios_load():
    assert all(load_scenario(path).faults for path in ROOT.glob("replay/scenarios/*"))


def test_bursts_give_the_same_events_as_punctual_samples(mosquitto, short_file, tmp_path):
    (path := tmp_path / "s.toml").write_text('[[faults]]\nkind="burst"\nat_s=0\nduration_s=99')
    with Tap(mosquitto.port) as tap:
        ivt("replay", short_file, "--speed", 10, "--scenario", path, "--broker", mosquitto.url)
        tap.finished()
    assert essence(tap.on("events/+")) == classified(short_file)
