import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from xml.etree import ElementTree

import numpy as np
import pytest

from ivt_stream.errors import UserError
from ivt_stream.outputs.lsl import import_pylsl
from ivt_stream.sources.simulation import SCREEN, simulate
from tools.support.live import simulated_file
from tools.support.programs import ROOT, wait_until

INLET = ROOT / "tests" / "plugins" / "programs" / "inlet.py"

#: The field of each event that says when it happened.
HAPPENED = {"start": "start_us", "end": "end_us", "retract": "decided_us"}


def start_replay(stack, namespace, port, path, *flags):
    """Returns the service and its inlets, which are connected before the first sample."""
    words = "replay", path, "--lsl", "--broker-port", port
    ready = "import pylsl, runpy, sys, tools.support.live; print('ready', file=sys.stderr)"
    code = f"{ready}; runpy.run_path({str(INLET)!r})"
    python = [sys.executable, "-u", "-c", code]
    inlet = stack.enter_context(namespace.run(port, command=python, stdin=subprocess.PIPE))
    inlet.says("ready")
    service = stack.enter_context(namespace.run(*words, "--start-after", 4, *flags))
    inlet.says("inlets are open")
    return service, inlet


def received(service, inlet):
    assert service.wait() == 0, service.stderr
    inlet.process.stdin.close()
    assert inlet.wait() == 0, inlet.stderr
    return inlet.lines[0]


def columns(gaze):
    labels = [label.text for label in ElementTree.fromstring(gaze["xml"]).iter("label")]
    return dict(zip(labels, np.array(gaze["values"]).T, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("rate_hz, seconds, speed", [(1200, 2, 1), (120, 12, 6)])
def test_an_inlet_gets_a_whole_replay_with_its_true_times(namespace, port, rate_hz, seconds, speed):
    made = {"seconds": seconds, "rate_hz": rate_hz, "seed": 3, "start_us": 5_000_000_000}
    made |= {"dropouts_per_minute": 120, "blinks_per_minute": 40}
    path = simulated_file(namespace.folder / "gaze.tsv", **made)
    with ExitStack() as stack:
        got = received(*start_replay(stack, namespace, port, path, "--speed", speed))
    samples, gaze = simulate(**made).samples, columns(got["Gaze"])

    assert gaze["time_us"].tolist() == samples["time_us"].tolist()
    for eye in ("left", "right"):
        true_x = samples[eye]["gaze_x_mm"] / SCREEN.width_mm
        true_y = samples[eye]["gaze_y_mm"] / SCREEN.height_mm
        np.testing.assert_allclose(gaze[f"{eye}_x"], true_x, atol=1e-4)
        np.testing.assert_allclose(gaze[f"{eye}_y"], true_y, atol=1e-4)
        for name in ("pupil_mm", "eye_x_mm", "eye_y_mm", "eye_z_mm"):
            np.testing.assert_allclose(gaze[f"{eye}_{name}"], samples[eye][name], atol=0.01)
    eyes = np.ma.masked_invalid([gaze["left_x"], gaze["right_x"]])
    assert set(eyes.count(axis=0)) >= {1, 2}
    np.testing.assert_allclose(gaze["x"], eyes.mean(axis=0).filled(np.nan))

    events = [json.loads(text) for (text,) in got["Markers"]["values"]]
    assert events == got["events"]
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert {"fixation_start", "fixation_end", "saccade_end"} <= {e["type"] for e in events}

    clock = next(info["clock"] for info in got["info"] if info["clock"]["unix_us"])

    def true_s(time_us):
        unix_us = clock["unix_us"] + (np.array(time_us) - clock["time_us"]) / speed
        return unix_us / 1e6 + got["lsl_less_unix_s"]

    happened_us = [event[HAPPENED[event["type"].split("_")[-1]]] for event in events]
    np.testing.assert_allclose(got["Gaze"]["times"], true_s(gaze["time_us"]), rtol=0, atol=1e-3)
    np.testing.assert_allclose(got["Markers"]["times"], true_s(happened_us), rtol=0, atol=1e-3)

    described = ElementTree.fromstring(got["Gaze"]["xml"])
    assert float(described.findtext("nominal_srate")) == pytest.approx(rate_hz * speed, rel=0.01)
    channels = [{part.tag: part.text for part in one} for one in described.iter("channel")]
    assert all({"label", "eye", "type", "unit"} <= set(channel) for channel in channels)
    screen_x = [(c["eye"], c["unit"]) for c in channels if c["type"] == "ScreenX"]
    assert screen_x == [("both", "normalized"), ("left", "normalized"), ("right", "normalized")]
    assert float(described.findtext("desc/display/width_mm")) == pytest.approx(SCREEN.width_mm)


@pytest.mark.slow
def test_an_unpaced_replay_arrives_whole_with_its_own_spacing(namespace, port):
    path = simulated_file(namespace.folder / "gaze.tsv", 30, 600)
    with ExitStack() as stack:
        got = received(*start_replay(stack, namespace, port, path, "--speed", "max"))
    time_us = columns(got["Gaze"])["time_us"]
    assert len(time_us) == 18_000
    np.testing.assert_allclose(np.diff(got["Gaze"]["times"]), np.diff(time_us) / 1e6, atol=1e-6)
    assert [json.loads(text) for (text,) in got["Markers"]["values"]] == got["events"]


@pytest.mark.slow
def test_a_frozen_inlet_does_not_hold_up_mqtt_or_the_end(namespace, port):
    # These samples are several times what the sockets can hold for an inlet that does not read.
    path = simulated_file(namespace.folder / "gaze.tsv", 100, 1200)
    with ExitStack() as stack:
        service, inlet = start_replay(stack, namespace, port, path, "--speed", "max")
        inlet.process.send_signal(signal.SIGSTOP)
        # Exit code 0 says that the broker has taken every event.
        assert service.wait() == 0, service.stderr
        assert "Finished: 120000 samples" in service.stderr


@pytest.mark.slow
def test_the_program_of_the_manual(namespace, port):
    page = (ROOT / "docs" / "lsl.md").read_text("utf-8")
    (code,) = [part.split("```")[0] for part in page.split("```python\n")[1:]]
    words = page.split("```sh\nivt-stream ")[1].splitlines()[0].split()
    with namespace.run(*words, "--no-monitor", "--broker-port", port) as service:
        service.says("Publishing")
        with namespace.run(command=[sys.executable, "-c", code]) as script:
            assert script.wait() == 0, script.stderr
            assert "fixation_end" in script.stdout
        words = "listen", "--broker", f"mqtt://127.0.0.1:{port}", "--also", "status"
        with namespace.run(*words) as listener:
            statuses = wait_until(lambda: [m for m in listener.lines if m["type"] == "status"])
        assert statuses[0]["shared"]


def test_without_the_extra_one_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylsl", None)
    with pytest.raises(UserError, match=r'pip install "\.\[lsl\]"'):
        import_pylsl()
