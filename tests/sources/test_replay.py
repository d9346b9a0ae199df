"""The schedule, the loop, the injected faults and the replay's clock."""

import asyncio
from itertools import islice
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ivt_stream.config.service import ReplaySettings
from ivt_stream.errors import UserError
from ivt_stream.items import (
    AreaChange,
    AreaUpdate,
    BeginSession,
    BeginTrial,
    EndSession,
    EndTrial,
    Mark,
    Note,
    Outcome,
)
from ivt_stream.messages.procedures import Calibration, EyeQuality, ValidationPoint
from ivt_stream.messages.state import SourceInfo
from ivt_stream.samples import SAMPLE, Break, Setup, make_samples
from ivt_stream.sources import player
from ivt_stream.sources.faults import Scenario, inject, load_scenario
from ivt_stream.sources.replay import Replay
from ivt_stream.sources.schedule import Piece, looped, schedule
from ivt_stream.sources.simulation import simulate
from ivt_stream.validation.measures import summarise
from tools.support.live import Tap, classified, essence
from tools.support.programs import ROOT, ivt

SAMPLES = simulate(20, 100, blinks_per_minute=0, dropouts_per_minute=0).samples
TIMES = SAMPLES["time_us"]
FAR = 10**12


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
        ([0, FAR, FAR + 10, FAR + 20], [0, 0, 10, 20]),
        ([-30_000_000, 0, 10, 20], [0, 0, 10, 20]),
        ([0, 10, 20, 30_000_000], [0, 10, 20, 20]),
        ([0, 0, FAR, FAR + 10], [0, 0, 2_000_000, 2_000_010]),
        ([0, 10, 5_000_000, 5_000_010], [0, 10, 5_000_000, 5_000_010]),
        ([7], [0]),
    ],
    ids=[
        "a hole takes its time",
        "a stray time does not",
        "nor does a jump back",
        "nor a stray first time",
        "nor one that is seconds off",
        "nor a stray last time",
        "a jump of the clock is shortened",
        "a stall is not",
        "one sample",
    ],
)
def test_when_samples_are_due(times, due):
    assert joined(schedule([make_samples(times)]), "due_us").tolist() == due


@given(st.lists(st.sampled_from([0, 0, 0, 0, FAR, -FAR]), min_size=1, max_size=12), st.data())
def test_blocks_and_notes_do_not_change_the_schedule(errors_us, data):
    samples = make_samples(np.arange(len(errors_us)) * 10_000 + errors_us)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(samples)), max_size=5)))
    items = [item for block in np.split(samples, cuts) for item in (block, Mark(len(block), "m"))]
    cues = list(schedule(items))
    assert joined(cues, "due_us").tolist() == joined(schedule([samples]), "due_us").tolist()
    sizes = [len(cue.samples) if isinstance(cue, Piece) else cue for cue in cues]
    assert sizes == [i if isinstance(i, Mark) else len(i) for i in items if is_something(i)]


def is_something(item):
    return isinstance(item, Mark) or len(item)


class ClockReader:
    """A sink that reads the source's clock at each block."""

    def __init__(self, source):
        self.source, self.ahead_us = source, []

    def feed(self, item):
        pass

    def feed_packed(self, samples):
        newest_us = np.frombuffer(samples, SAMPLE)["time_us"][-1]
        if newest_us >= FAR:
            self.ahead_us.append(self.source.now_us() - newest_us)

    async def room(self, hurried):
        await asyncio.sleep(0.01)


@pytest.mark.parametrize("speed", [1000, 1e6, "max"])
@pytest.mark.parametrize("stray", [[], [0], [-1]], ids=["none", "first", "last"])
async def test_the_clock_stays_near_the_samples(speed, stray, monkeypatch):
    """It does so even while the replay cannot keep its pace."""
    if speed != "max":
        monkeypatch.setattr(player, "MAX_LAG_S", 1 / speed)
    samples = make_samples(FAR + np.arange(1800) * 1000)
    samples["time_us"][stray] = 0
    items = iter([Setup(1000), *[Mark(FAR, "m")] * 40, samples])
    replay = Replay(items, SourceInfo("replay", "r", None), ReplaySettings(speed=speed))
    await replay.open()
    assert 0 <= replay.now_us() - FAR <= 1000
    await replay.run(sink := ClockReader(replay))
    assert sink.ahead_us and min(sink.ahead_us) >= -1000 and max(sink.ahead_us) <= 1_600_000


def test_the_clock_runs_on_steadily_through_a_short_delay(monkeypatch):
    monkeypatch.setattr(player, "time", clock := SimpleNamespace(perf_counter=lambda: 100.0))
    (late := player.Player(speed=10, first_us=7)).start()
    for delay_s, shown_us in [(0.5, 5_000_007), (1.5, 15_000_007), (60, 20_000_007)]:
        clock.perf_counter = lambda delay_s=delay_s: 100 + delay_s
        assert late.now_us() == shown_us


def test_a_loop_runs_the_clocks_on():
    one_pass = [Setup(100), Mark(5, "m"), make_samples([0, 10_000], device_us=[7, 10_007])]
    _, _, first, pause, mark, second = islice(looped(lambda: one_pass), 6)
    assert (pause, mark.time_us, first["time_us"][0]) == (Break("loop"), 310_005, 0)
    assert second[["time_us", "device_us"]].tolist()[0] == (310_000, 310_007)


@pytest.mark.parametrize("stray_us", [-FAR, FAR])
@pytest.mark.parametrize("at", [0, -1])
def test_a_stray_time_does_not_move_the_next_pass(at, stray_us):
    samples = make_samples(np.arange(10) * 10_000)
    samples["time_us"][at] = stray_us
    *_, second = islice(looped(lambda: [Setup(100), samples]), 4)
    assert second["time_us"][5] - samples["time_us"][5] == pytest.approx(390_000, abs=20_000)


def test_a_loop_shifts_every_time_of_every_note():
    def notes(at_us):
        quality = EyeQuality(None, None, None, None)
        point = ValidationPoint(0, 0, at_us + 1, at_us + 2, False, *[None] * 6, quality, quality)
        validation = summarise([point], "validation", 1, at_us, at_us + 3)
        return [
            Mark(at_us, "m"),
            AreaChange([]),
            AreaChange([], at_us),
            AreaUpdate([], at_us),
            BeginSession(at_us, "p"),
            BeginTrial(at_us, "t"),
            EndTrial(at_us),
            Outcome(replace(validation, decided_us=0)),
            Outcome(Calibration(at_us, "started", "client", (), decided_us=0)),
            EndSession(at_us),
        ]

    assert {type(note) for note in notes(0)} == set(get_args(Note)) - {Setup, Break}
    items = looped(lambda: [Setup(100), *notes(5), make_samples([0, 10_000])])
    assert list(islice(items, 13, 23)) == notes(310_005)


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


@pytest.mark.slow
def test_bursts_give_the_same_events_as_punctual_samples(mosquitto, short_file, tmp_path):
    (path := tmp_path / "s.toml").write_text('[[faults]]\nkind="burst"\nat_s=0\nduration_s=99')
    with Tap(mosquitto.port) as tap:
        ivt("replay", short_file, "--speed", 10, "--scenario", path, "--broker", mosquitto.url)
        tap.finished()
    assert essence(tap.on("events/+")) == classified(short_file)
