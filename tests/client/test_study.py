"""A script's calls, against a running service with a simulated participant."""

import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from ivt_stream.client import BlockingClient, Client, UserError, samples
from ivt_stream.clock import unix_us
from tools.support.live import Running, Tap
from tools.support.programs import ROOT, wait_until

pytestmark = pytest.mark.slow

DOT = {"name": "dot", "shape": "circle", "x": 0.25, "y": 0.25, "radius": 0.08, "dwell_ms": 100}


def event(client, kind, **fields):
    def matches(message):
        return message.type == kind and all(getattr(message, k) == v for k, v in fields.items())

    return wait_until(lambda: next(filter(matches, client.poll()), None), kind)


def rest_on_the_dot(client):
    client.set_aois([DOT])
    client.look_at(DOT["x"], DOT["y"])
    return client.wait_for_fixation("dot", timeout=100)


def test_a_script_that_comes_while_gaze_rests_is_answered_at_once(lab, gaze):
    dwell = rest_on_the_dot(gaze)
    with BlockingClient(lab.url) as late:
        assert late.wait_for_fixation("dot", timeout=0) == dwell
        assert late.wait_for_fixation(timeout=0).type == "fixation_start"
    assert event(gaze, "aoi_dwell", seq=dwell.seq) == dwell


def test_no_answer_comes_from_before_the_scripts_own_change(gaze):
    rest_on_the_dot(gaze)
    with gaze.trial("elsewhere", aois=[DOT | {"x": 0.8}]):
        assert gaze.wait_for_fixation("dot", timeout=0) is None
    assert gaze.wait_for_fixation("dot", timeout=100)
    gaze.update_aois([{"name": "dot", "x": 0.8}])
    assert gaze.wait_for_fixation("dot", timeout=0) is None


def test_a_small_move_keeps_the_visit(gaze):
    dwell = rest_on_the_dot(gaze)
    for x in np.linspace(0.25, 0.26, 100):
        gaze.update_aois([{"name": "dot", "x": x}])
    assert gaze.wait_for_fixation("dot", timeout=0) == dwell


def test_position_in_each_unit_and_after_a_pause(gaze, monkeypatch):
    rest_on_the_dot(gaze)
    screen = gaze.screen()
    for options, expected in [
        ({}, (0.25, 0.25)),
        ({"unit": "norm"}, (-0.5, 0.5)),
        ({"unit": "px", "origin": "centre"}, (-screen.width_px / 4, screen.height_px / 4)),
    ]:
        sample = wait_until(lambda: gaze.position(**options))  # noqa: B023
        assert (sample.x, sample.y) == pytest.approx(expected, rel=0.2)
    with pytest.raises(UserError, match="unknown unit"):
        wait_until(lambda: gaze.position("inch"))
    # Each call now counts as the first, which must not give None.
    monkeypatch.setattr(samples, "IDLE_S", 0)
    monkeypatch.setattr(samples, "FIRST_WAIT_S", 60)
    monkeypatch.setattr("ivt_stream.messages.wire.LATE_S", 60)
    assert all(gaze.position() for _ in range(5))


def test_the_very_first_position_is_a_sample(gaze, monkeypatch):
    rest_on_the_dot(gaze)
    monkeypatch.setattr(samples, "FIRST_WAIT_S", 60)
    monkeypatch.setattr("ivt_stream.messages.wire.LATE_S", 60)
    assert gaze.position().x == pytest.approx(0.25, abs=0.05)


def test_a_client_asks_for_samples_only_when_its_script_does(lab):
    with Tap(lab.port, "ivt/main/control/+") as tap, BlockingClient(lab.url) as client:
        client.mark("no samples, please").result()
        tap.wait("control/marker")
        assert not tap.on("control/position")
        with BlockingClient(lab.url, also="sample") as every:
            assert event(every, "sample").time_us


def test_a_session_with_trials(gaze):
    folder = Path(gaze.start_session(np.int64(17), "pilot").result["folder"])
    given, before_us = {"size": np.int32(8), "colour": np.str_("red")}, gaze.now_us()
    with gaze.trial("search", given) as trial:
        trial.variables["rt"] = np.float32(0.5)
    end = event(gaze, "trial_end")
    assert (end.trial, end.completed, list(given)) == (1, True, ["size", "colour"])
    assert end.variables == {"size": 8, "colour": "red", "rt": 0.5}
    assert before_us - 5000 <= end.start_us <= end.time_us <= gaze.now_us() + 5000
    with pytest.raises(KeyError), gaze.trial("broken"):
        raise KeyError
    assert not event(gaze, "trial_end").completed
    gaze.start_trial("timed", time_us=float(start_us := gaze.now_us()))
    gaze.end_trial({"key": None}, np.int64(start_us + 7))
    end = event(gaze, "trial_end")
    assert (end.start_us, end.time_us, end.variables) == (start_us, start_us + 7, {"key": None})
    gaze.end_session()
    assert "17" in folder.name and "timed" in (folder / "trials.tsv").read_text("utf-8")


def test_mistakes_are_raised_at_the_call_and_lose_nothing(gaze):
    gaze.set_aois([DOT])
    with pytest.raises(UserError, match="no trial is open"):
        gaze.end_trial()
    with gaze.trial("outer", aois=[DOT | {"name": "own"}]):
        for call, cause in [
            (lambda: gaze.start_trial("inner"), "'outer' is still open"),
            (lambda: gaze.update_aois([{"name": "dot", "x": 0.1}]), "no area named 'dot'"),
            (lambda: gaze.update_aois({"name": "own"}), "list of dictionaries"),
            (lambda: gaze.wait_for_fixation("onw"), "no area named 'onw'"),
            (lambda: gaze.end_trial({"text": "x" * 20_000}), "too large"),
            (lambda: gaze.end_trial({f"v{n}": n for n in range(201)}), "too large"),
            (lambda: gaze.end_trial({"place": (1, 2)}), "'place' cannot fill one cell"),
            (lambda: gaze.end_trial({"what": object()}), "cannot be sent"),
            (lambda: gaze.end_trial(time_us=np.nan), "time_us is nan"),
            (lambda: gaze.trial(""), "a trial's name"),
        ]:
            with pytest.raises(UserError, match=cause):
                call()
    assert gaze.update_aois([{"name": "dot", "x": 0.1}]).result().accepted
    assert event(gaze, "trial_end", name="outer").completed
    with pytest.raises(UserError, match="'keys'"), gaze.trial("results") as trial:
        trial.variables.update(rt=1, keys=["a"])
    assert event(gaze, "trial_end", name="results").variables == {"rt": 1}


def test_a_refusal_by_the_service_is_raised_once_by_a_later_call(gaze):
    with pytest.raises(UserError, match=r"earlier start_trial failed.*radius"):
        with gaze.trial("bad", aois=[DOT | {"radius": -1}]):
            gaze.wait_for_fixation("dot", timeout=100)
    with pytest.raises(UserError, match="Unix time"):
        gaze.start_trial("seen", time_us=unix_us()).result()
    with gaze.trial("good"):
        pass
    assert event(gaze, "trial_end").name == "good"


def test_more_markers_than_the_service_takes_at_once_keep_their_order(gaze):
    marks = [gaze.mark(f"burst {number}") for number in range(1100)]
    times, heard = [mark.result().time_us for mark in marks], []
    wait_until(lambda: heard.extend(m for m in gaze.poll() if m.type == "marker") or heard[1099:])
    assert [(m.text, m.time_us) for m in heard] == [(f"burst {n}", t) for n, t in enumerate(times)]
    assert times == sorted(times)


async def test_the_asyncio_client(lab):
    async with Client(lab.url) as client:
        await client.set_aois([DOT])
        with pytest.raises(UserError, match="two areas are named"):
            await client.set_aois([DOT, DOT])
        with pytest.raises(UserError, match="length"):
            await client.mark("x" * 1001)
        with pytest.raises(UserError, match="listens to 'main'"):
            await client.mark("text", stream="other")
        with pytest.raises(UserError, match="name one stream"):
            await client.mark("text", stream="+")
        await client.look_at(-0.5, 0.5, unit="norm")
        async with client.trial("awaited", {"n": 1}):
            assert (await client.update_aois([{"name": "dot", "radius": 0.1}])).accepted
            assert await client.wait_for_fixation("dot", timeout=100)
        async for message in client:
            if message.type == "trial_end":
                assert message.name == "awaited" and message.completed
                break


@pytest.mark.parametrize("fate", ["quits", "is interrupted", "is killed"])
def test_a_script_that_ends_in_a_trial_leaves_it_incomplete(lab, gaze, fate):
    last = "gaze.mark('last'); sys.exit()" if fate == "quits" else "gaze.wait_for_fixation('off')"
    off_screen = DOT | {"name": "off", "x": 0.9, "y": 0.9}
    code = f"""import sys; from ivt_stream.client import BlockingClient
gaze = BlockingClient({lab.url!r}); gaze.start_trial({fate!r}, aois=[{off_screen}]); {last}"""
    gaze.look_at(0.1, 0.1)
    with Tap(lab.port, "ivt/main/events/+") as tap:
        with Running(command=[sys.executable, "-c", code]) as script:
            tap.wait("events/trial_start")
            if fate != "quits":
                script.stop(signal.SIGKILL if "killed" in fate else signal.SIGINT)
            assert not tap.wait("events/trial_end")["completed"]
    assert len(tap.on("events/marker")) == (fate == "quits")


def test_calls_after_closing_say_so(gaze):
    gaze.close(), gaze.close()
    for call in (
        lambda: gaze.mark("text"),
        lambda: gaze.set_aois([]),
        lambda: gaze.start_trial("text"),
        gaze.wait_for_fixation,
        gaze.position,
        gaze.end_session,
    ):
        with pytest.raises(UserError, match="has been closed"):
            call()


def test_the_programs_in_the_manual(lab, gaze, monkeypatch, capsys):
    gaze.look_at(None)
    monkeypatch.setenv("IVT_BROKER", lab.url)
    page = (ROOT / "docs" / "subscribing.md").read_text("utf-8")
    programs = re.findall(r"```python\n(.*?)```", page, re.S)
    for program in programs:
        exec(program, {})
        assert capsys.readouterr().out
    assert len(programs) >= 5
