"""Trials and sessions, through the requests that any MQTT client can send."""

import json

import pytest

from ivt_stream.items import AreaChange, BeginTrial, EndTrial
from ivt_stream.service import owners
from tools.support.by_hand import ByHand
from tools.support.live import classified, essence
from tools.support.streams import path

LEFT = {"name": "left", "shape": "rectangle", "x": 0, "y": 0, "width": 0.55, "height": 1}
RIGHT = {**LEFT, "name": "right", "x": 0.55}
GLANCE = path((40, 0), (4, 0, 10), (40, 10))


def names(message):
    return [area["name"] for area in message["aois"]]


def test_a_trials_areas_hold_from_its_start_to_its_end(shared_mosquitto):
    with ByHand(shared_mosquitto, aois=[LEFT]) as run:
        run.look([0] * 10)
        run.do("start_trial", name="a", variables={"size": 4, "key": None}, aois=[RIGHT])
        run.look(GLANCE)
        run.do("end_trial", variables={"key": "f"}, time_us=run.now_us - 0.4)
        run.do("start_trial", name="b")
        run.look([10] * 20)
        events = run.finish()
        assert list(map(names, run.on("aois"))) == [["left"], ["right"], ["left"]]
    first, second = (event for event in events if event["type"] == "trial_end")
    assert (first["trial"], first["start_us"], first["time_us"]) == (1, 90_000, 930_000)
    assert (first["completed"], first["variables"]) == (True, {"size": 4, "key": "f"})
    assert (second["trial"], second["completed"]) == (2, False)
    assert [e["aois"] for e in events if e["type"] == "fixation_end"] == [["left"], ["right"]]


def test_what_does_not_fit_is_refused_and_loses_nothing(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        assert "no trial is open" in run.refused("end_trial")
        assert "limited to" in run.refused("start_trial", name="a", variables={"v": "x" * 20_000})
        assert "takes exactly" in run.refused("start_trial", name="a", aois=[{**LEFT, "radius": 1}])
        run.do("start_trial", name="a", aois=[LEFT], client_id="me")
        assert "'a') is still open" in run.refused("start_trial", name="b", aois=[RIGHT])
        assert "no area named 'right'" in run.refused("update_aois", aois=[RIGHT])
        assert "limited to" in run.refused("end_trial", variables={str(n): n for n in range(201)})
        assert "not started by this script" in run.refused("end_trial", client_id="you")
        assert "before the trial's start" in run.refused("end_trial", time_us=-900_000)
        assert "--record" in run.refused("start_session", participant="p")
        assert "no session is open" in run.refused("end_session")
        assert "blank" in run.refused("marker", text="  ")
        assert names(run.on("aois")[-1]) == ["left"]
        run.do("end_trial", client_id="me")
        told = [(event["type"], event["trial"], event["name"]) for event in run.finish()]
    assert told == [("trial_start", 1, "a"), ("trial_end", 1, "a")]


@pytest.mark.parametrize("will", [True, False])
def test_a_script_that_dies_leaves_an_incomplete_trial(shared_mosquitto, monkeypatch, will):
    if not will:
        monkeypatch.setattr(owners, "_SILENCE_S", 0.4)
    with ByHand(shared_mosquitto) as run:
        run.look([0] * 10)
        run.do("start_trial", name="a", client_id="first")
        if will:
            run.do("gone", client_id="first")
            run.look([0] * 10)
            run.do("start_trial", name="b", client_id="second")
        end = run.wait("events/trial_end")
    assert (end["name"], end["completed"], end["time_us"]) == ("a", False, 90_000)


def test_a_script_whose_connection_only_broke_keeps_its_trial(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        run.do("start_trial", name="a", client_id="first")
        run.do("gone", client_id="first")
        run.do("alive", client_id="first")
        assert "still open" in run.refused("start_trial", name="b", client_id="second")


def test_each_session_has_its_own_recording_and_nothing_is_kept_between(shared_mosquitto, tmp_path):
    with ByHand(shared_mosquitto, record=tmp_path, wait_for_session=True) as run:
        folders = []
        for participant in ("../P 1/é", "P2"):
            run.look([-10] * 30)
            run.do("aois", aois=[LEFT, RIGHT])
            assert not run.on("status")[-1]["recording"]
            folders.append(run.do("start_session", participant=participant)["result"]["folder"])
            assert run.on("status")[-1]["recording"]
            assert "still open" in run.refused("start_session", participant="another")
            run.do("start_trial", name="a")
            run.look(GLANCE)
            run.do("end_session")
        run.look([-10] * 30)
        published = run.finish()
    assert sorted(map(str, tmp_path.iterdir())) == sorted(folders)
    assert "P_1_é" in folders[0]
    ids = [event["id"] for event in published if event["type"] == "fixation_end"]
    assert ids == sorted(set(ids))
    for folder in tmp_path.iterdir():
        events = list(map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines()))
        assert (events[0]["type"], events[-1]["type"]) == ("session_start", "session_end")
        assert events == published[events[0]["seq"] : events[-1]["seq"] + 1]
        assert [e["trial"] for e in events if e["type"] == "trial_end"] == [1]
        assert classified(folder) == essence(events)
        assert len((folder / "samples.tsv").read_text().splitlines()) == 1 + len(GLANCE)


def test_with_a_tracker_each_session_needs_consent(shared_mosquitto, tmp_path):
    with ByHand(shared_mosquitto, "tobii", record=tmp_path, wait_for_session=True) as run:
        for participant in "ab":
            assert "consent" in run.refused("start_session", participant=participant)
            run.do("start_session", participant=participant, consent_confirmed=True)
            run.do("end_session")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_session_that_cannot_be_recorded_does_not_begin(shared_mosquitto, tmp_path):
    with ByHand(shared_mosquitto, record=tmp_path / "runs", wait_for_session=True) as run:
        (tmp_path / "runs").rmdir()
        (tmp_path / "runs").touch()
        assert "cannot record" in run.refused("start_session", participant="a")
        assert run.finish() == []


def test_a_scripts_areas_and_trials_win_over_those_of_a_replayed_recording(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        run.feed(BeginTrial(0, "recorded", aois=[LEFT]))
        run.do("aois", aois=[RIGHT])
        run.feed(EndTrial(0), AreaChange([LEFT]), BeginTrial(0, "again", aois=[LEFT]))
        run.do("start_trial", name="own")
        run.feed(EndTrial(0), BeginTrial(0, "left out"))
        run.do("end_trial")
        ends = [(e["name"], e["completed"]) for e in run.finish() if e["type"] == "trial_end"]
        assert list(map(names, run.on("aois"))) == [[], ["left"], ["right"]]
    assert ends == [("recorded", True), ("again", False), ("own", True)]


def test_an_area_in_degrees_takes_the_measured_distance_and_keeps_it(shared_mosquitto):
    spot = {"name": "spot", "shape": "circle", "unit": "deg", "x": 0, "y": 5, "radius": 1}
    with ByHand(shared_mosquitto) as run:
        assert "give distance_mm" in run.refused("aois", aois=[spot])
        run.look([0] * 10)
        run.do("aois", aois=[spot])
        areas = run.on("aois")[-1]
    assert areas["aois"][0]["distance_mm"] == 600
    outline = areas["outlines"][0]
    assert (outline["x"], outline["y"], outline["radius"]) == pytest.approx((250, 97.64, 10.472))
