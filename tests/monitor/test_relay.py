import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from ivt_stream.config.load import load_settings
from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import (
    BlinkEnd,
    FixationEnd,
    GapEnd,
    Marker,
    SaccadeEnd,
    SessionStart,
    TrialEnd,
    TrialStart,
)
from ivt_stream.messages.state import Clock, Info, Quality, TrialQuality
from ivt_stream.monitor.relay import Ask, Relay, Viewer
from ivt_stream.monitor.run import GAZE_BYTES, Log
from ivt_stream.monitor.trials import MAX_TRIALS, Trials
from tools.support.monitor import gaze, sparse, status


def tell(relay, message, now_s=0.0, sent_s=0.0, stream="main", run_id="a"):
    stamp = {"stream": stream, "run_id": run_id, "sent_unix_us": round(sent_s * 1e6)}
    relay.take(msgspec.structs.replace(message, **stamp), now_s)


def frame(viewer, watch="main", now_s=0.0):
    return json.loads(msgspec.json.encode(viewer.frame(Ask(watch), now_s)))


def summary(relay, now_s=0.0):
    return frame(Viewer(relay), None, now_s)["streams"][0]


@given(st.lists(st.integers(0, 40), max_size=20))
def test_a_reader_gets_each_item_once_and_misses_only_what_fell_out(bursts):
    log, place = Log(max_bytes=4 * 25), 0
    for burst in bursts:
        for _ in range(burst):
            log.add(1000 + log.count)
        got = [int(bytes(item)) - 1000 for item in log.since(place)]
        assert got == list(range(max(place, log.count - 25), log.count))
        place = log.count


def test_a_page_that_slept_for_minutes_gets_a_bounded_frame_that_ends_now():
    relay = Relay()
    viewer = Viewer(relay)
    tell(relay, status())
    frame(viewer)
    for second in range(300):
        tell(relay, gaze(second * 10**6, (second + 1) * 10**6, 123.456, 78.9, step_us=1000))
    woken = frame(viewer)
    assert len(msgspec.json.encode(woken)) < GAZE_BYTES + 2000
    assert woken["feed"]["gaze"][-1][0][-1] == 299_999_000
    assert frame(viewer)["feed"]["gaze"] == []


def test_a_new_run_starts_afresh_and_the_old_one_s_areas_are_not_shown():
    relay = Relay()
    viewer = Viewer(relay)
    tell(relay, Aois([], [{"name": "old"}], 5))
    tell(relay, sparse(Marker, text="old"))
    assert frame(viewer)["feed"]["areas"] == [[5, [{"name": "old"}]]]
    assert frame(viewer)["feed"]["areas"] == []
    tell(relay, status(), run_id="b")
    tell(relay, sparse(Marker, text="new"), run_id="b")
    new = frame(viewer)
    assert [event["text"] for event in new["feed"]["events"]] == ["new"]
    assert (new["feed"]["run_id"], new["feed"]["areas"]) == ("b", [])
    assert new["streams"][0]["status"]["state"] == "streaming"


def test_age_counts_silence_and_delay_but_not_the_difference_between_clocks():
    relay = Relay()
    tell(relay, status(), now_s=10, sent_s=5000)
    tell(relay, status(), now_s=10.5, sent_s=5000)
    assert not summary(relay, 10.5)["heard"]
    tell(relay, status(), now_s=11, sent_s=5001)
    assert (summary(relay, 11)["age_s"], summary(relay, 11)["heard"]) == (0, True)
    assert summary(relay, 15)["age_s"] == 4
    tell(relay, status(), now_s=20, sent_s=5002)
    assert summary(relay, 20)["age_s"] == 8


def test_an_adaptive_threshold_is_not_drawn_as_a_fixed_one():
    relay = Relay()
    for preset, drawn in (("prolab-fixation", 30), ("adaptive", None)):
        settings = load_settings(None, {"preset": preset}).model_dump(mode="json")
        tell(relay, sparse(Info, settings=settings, clock=sparse(Clock)))
        assert summary(relay)["info"]["threshold"] == drawn


def test_totals_leave_out_the_amplitude_of_a_saccade_beside_a_gap():
    relay = Relay()
    for event in (
        sparse(FixationEnd, duration_us=200_000),
        sparse(SaccadeEnd, duration_us=10, amplitude_deg=4.5, touches_gap=False),
        sparse(FixationEnd, duration_us=100_000),
        sparse(SaccadeEnd, duration_us=10, amplitude_deg=20.0, touches_gap=True),
        sparse(GapEnd, duration_us=1),
        sparse(BlinkEnd, duration_us=150_000),
        sparse(GapEnd, duration_us=1),
    ):
        tell(relay, event)
    assert summary(relay)["totals"] == {
        "covered_us": 300_022,
        "fixations": 2,
        "fixation_us": 300_000,
        "saccades": 2,
        "measured": 1,
        "amplitude_mdeg": 4500,
        "gaps": 2,
        "blinks": 1,
    }
    tell(relay, sparse(SessionStart))
    assert summary(relay)["totals"] == {}


@given(st.lists(st.sampled_from(["session", "start", "end", "measure", "read"]), max_size=40))
def test_a_reader_of_changes_holds_the_session_s_trials_whenever_it_reads(steps):
    trials, true, held, had = Trials(), {}, {}, 0
    for now_us, step in enumerate([*steps, "read"]):
        last = true.get(len(true))
        if step == "session":
            true.clear()
            trials.follow(sparse(SessionStart))
        elif step == "start":
            true[len(true) + 1] = [now_us, None, None]
            trials.follow(sparse(TrialStart, trial=len(true), time_us=now_us))
        elif step == "end" and last:
            last[1] = now_us % 2 == 0
            trials.follow(sparse(TrialEnd, trial=len(true), start_us=last[0], completed=last[1]))
        elif step == "measure" and last:
            last[2] = now_us / 100
            own = TrialQuality(len(true), last[0], last[2], None, False)
            of_an_earlier_session = TrialQuality(len(true), -1, 1.0, None, True)
            trials.measure(sparse(Quality, trials=(own, of_an_earlier_session)))
        elif step == "read" and (news := trials.since(had)):
            held, had = {} if news["afresh"] else held, trials.changes
            held |= {row.trial: [row.start_us, row.completed, row.loss] for row in news["rows"]}
    assert held == true


def test_the_list_of_trials_keeps_the_newest():
    trials = Trials()
    for number in range(1, MAX_TRIALS + 3):
        trials.follow(TrialStart(number, number, "a", {}, decided_us=0))
    assert [row.trial for row in trials.since(0)["rows"]] == list(range(3, MAX_TRIALS + 3))
