"""What holds for every request, and the messages that are sent only on request."""

import time

import pytest

from tools.support.by_hand import ByHand
from tools.support.streams import LOST, mm

CENTRE = {"name": "centre", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.1}


def markers(events):
    return [event["text"] for event in events if event["type"] == "marker"]


def test_each_is_obeyed_once_in_order_and_in_its_own_run(shared_mosquitto):
    with ByHand(shared_mosquitto, stream="control") as run:
        run.send("marker", text="c", request_id="third", after="None")
        for _ in range(2):
            run.send("marker", text="a", request_id="None")
        run.send("marker", text="b")
        run.send("marker", text="b")
        run.send("marker", text="c", request_id="third", after="None")
        assert "earlier run" in run.refused("marker", text="d", run_id="another")
        assert "the control topics are" in run.refused("markers")
        assert markers(run.finish()) == ["a", "b", "b", "c"]
        assert [reply["request_id"] for reply in run.on("reply")][:2] == ["None", "None"]


def test_a_time_from_another_clock_is_refused_with_the_cause(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        run.look([0] * 2000)
        for time_us, cause in [
            (time.time(), "Unix time in seconds"),
            (time.time() * 1000, "Unix time in milliseconds"),
            (time.time_ns() // 1000, "Unix time in microseconds"),
            (20, "looks like seconds"),
            (3.217, "looks like seconds"),
            (19_990, "looks like milliseconds"),
            (19_990_000_000, "looks like nanoseconds"),
            (500_000_000, "not a time of this run"),
        ]:
            assert cause in run.refused("marker", text="wrong", time_us=time_us)
        for time_us in (0, 1_500_000, 19_990_000.4):
            assert run.do("marker", text="right", time_us=time_us)["time_us"] == round(time_us)
        assert markers(run.finish()) == ["right"] * 3


def test_samples_are_sent_only_on_request(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        run.look([0] * 10)
        run.do("alive")
        assert run.on("sample") == []
        run.do("position")
        run.look([3, LOST])
        lost = run.wait("sample", lambda sample: sample["time_us"] == 110_000)
        seen = run.on("sample")[-2]
    assert (seen["x_mm"], seen["y"], seen["distance_mm"]) == (round(mm(3), 3), 0.5, 600)
    assert seen["left"] == pytest.approx([mm(3) / 500, 0.5, None])
    assert (lost["x"], lost["pupil_mm"], lost.get("left")) == (None, None, None)


def test_looking_is_true_only_while_gaze_rests_there(shared_mosquitto):
    def looking():
        run.do("looking")
        now = run.on("looking")[-1]
        return bool(now["fixation"]), [dwell["aoi"] for dwell in now["dwells"]]

    with ByHand(shared_mosquitto, aois=[CENTRE]) as run:
        run.look([0] * 20)
        assert looking() == (True, [])
        run.look([0] * 20)
        assert looking() == (True, ["centre"])
        run.look([LOST] * 10)
        assert looking() == (False, [])
        run.look([0] * 15)
        assert looking() == (True, ["centre"])
        run.do("update_aois", aois=[{"name": "centre", "x": 0.9}])
        assert looking() == (True, [])


def test_a_subscriber_that_passes_gaze_on_makes_the_stream_shared(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        assert not run.wait("status")["shared"]
        run.do("shared")
        assert run.wait("status", lambda status: status["shared"])


def test_a_fixation_that_fills_the_window_has_a_precision(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        run.look([0, 0.02] * 200)
        assert run.wait("quality")["precision_deg"] == 0.02
