import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import FixationEnd, GapEnd, Marker, SaccadeEnd
from ivt_stream.monitor.relay import Ask, Relay, Viewer
from ivt_stream.monitor.stream import GAZE_BYTES, Log
from tests.monitor.rig import gaze, sparse, status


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
    tell(relay, Aois(aois=[{"name": "old"}]))
    tell(relay, sparse(Marker, text="old"))
    assert frame(viewer)["feed"]["aois"] == [{"name": "old"}]
    assert "aois" not in frame(viewer)["feed"]
    tell(relay, status(), run_id="b")
    tell(relay, sparse(Marker, text="new"), run_id="b")
    new = frame(viewer)
    assert [event["text"] for event in new["feed"]["events"]] == ["new"]
    assert (new["feed"]["run_id"], new["feed"]["aois"]) == ("b", [])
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


def test_totals_leave_out_the_amplitude_of_a_saccade_beside_a_gap():
    relay = Relay()
    for event in (
        sparse(FixationEnd, duration_us=200_000),
        sparse(SaccadeEnd, duration_us=10, amplitude_deg=4.5, touches_gap=False),
        sparse(FixationEnd, duration_us=100_000),
        sparse(SaccadeEnd, duration_us=10, amplitude_deg=20.0, touches_gap=True),
        sparse(GapEnd, duration_us=1, likely_blink=True),
        sparse(GapEnd, duration_us=1, likely_blink=False),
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
