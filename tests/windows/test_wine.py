"""The Windows build of Python and of every library, under Wine. `.ci/wine` builds it.

This shows faults in sockets, pipes, clocks and processes. It says nothing about speed.
"""

import os
import socket
import subprocess
import urllib.request
from pathlib import Path
from statistics import median

import pytest

from tools.support.live import Running, Tap, classified, essence
from tools.support.programs import ROOT, free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

FILE = "replay/viewing_120hz.tsv"

SCRIPT = """
import json, signal, sys, threading, time
from ivt_stream.client import BlockingClient

cross = {"name": "cross", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.05}
with BlockingClient(sys.argv[1], broker_wait=300) as gaze:
    gaze.wait_for_fixation(timeout=300)
    gaze.start_session("CON: é?")
    with gaze.trial("one", aois=[cross]):
        dwell = gaze.wait_for_fixation("cross", timeout=60)
    offsets = []
    for _ in range(200):
        before, now, after = time.perf_counter(), gaze.now_us(), time.perf_counter()
        offsets.append((after - before, now - before * 1e6))
        time.sleep(0.001)
    gaze.set_aois([{**cross, "dwell_ms": 3_600_000}])
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    try:
        gaze.wait_for_fixation("cross")
    except KeyboardInterrupt:
        gaze.end_session()
        steady = [offset for _, offset in sorted(offsets)[:100]]
        print(json.dumps({"aoi": dwell.aoi, "offsets_us": steady}))
"""

#: How far our fine wall clock lies ahead of the system's, just after each of its ticks.
CLOCKS = """
import json, time
from ivt_stream.clock import unix_us

errors = []
for _ in range(40):
    before = time.time_ns()
    while (tick := time.time_ns()) == before:
        pass
    errors.append(unix_us() - tick // 1000)
print(json.dumps([errors, len({unix_us() for _ in range(1000)})]))
"""


@pytest.fixture(scope="module")
def python():
    if not (path := os.environ.get("IVT_WINE_PYTHON")):
        pytest.skip("run .ci/wine FOLDER, and set IVT_WINE_PYTHON to FOLDER/python")
    yield path
    subprocess.run([Path(path).with_name("stop")])


@pytest.fixture(scope="module")
def windows(python):
    def start(*words):
        return Running(*words, command=[python, "-m", "ivt_stream"])

    # This compiles the filter, so that no test waits for that.
    with start("classify", FILE, "--events", "-") as first:
        assert first.wait(550) == 0, first.stderr
    return start


def ended_well(running):
    assert running.wait() == 0 and "Traceback" not in running.stderr, running.stderr


def test_classify_gives_the_events_of_linux(windows, recordings):
    for path in (ROOT / FILE, recordings / "prolab" / "chimpanzee_120hz_a.tsv"):
        with windows("classify", path, "--messages", "-") as running:
            ended_well(running)
            assert essence(running.lines) == classified(path)


def test_replay_with_recording_and_the_monitor_and_listen(windows, tmp_path):
    port, page = ("--broker-port", free_port()), free_port()
    listening = "--broker-wait", 300, "--from-seq", 0, "--until-finished"
    flags = "--speed", 4, "--record", tmp_path, "--monitor", "--monitor-port", page, "--linger", 3
    with (
        windows("listen", *port, *listening) as listen,
        windows("replay", FILE, *port, *flags) as run,
    ):
        run.says("The monitor is at")
        with urllib.request.urlopen(f"http://127.0.0.1:{page}/") as answer:
            assert b"<html" in answer.read()
        ended_well(run)
        ended_well(listen)
        (folder,) = tmp_path.iterdir()
        assert essence(listen.lines) == classified(folder) == classified(ROOT / FILE)


def test_a_script_runs_a_session_against_the_demo(python, windows, mosquitto, tmp_path):
    flags = "--no-monitor", "--record", tmp_path / "runs", "--wait-for-session"
    (script := tmp_path / "script.py").write_text(SCRIPT, "utf-8")
    with Tap(mosquitto.port) as tap, windows("demo", "--broker", mosquitto.url, *flags) as demo:
        tap.wait("status", lambda status: status["state"] == "streaming")
        with Running(script, mosquitto.url, command=[python]) as running:
            ended_well(running)
            (seen,) = running.lines
        assert "Traceback" not in demo.stderr
    assert seen["aoi"] == "cross"
    # A clock that ticks would stray from a smooth one by 4 ms at the median.
    middle = median(seen["offsets_us"])
    assert median(abs(offset - middle) for offset in seen["offsets_us"]) < 1000
    (folder,) = (tmp_path / "runs").iterdir()
    with windows("report", folder, "--output", tmp_path / "report") as report:
        ended_well(report)
    assert "CON: é?\t" in (tmp_path / "report" / "trials.tsv").read_text("utf-8")


def test_the_wall_clock_is_fine_and_meets_the_systems_at_each_tick(python):
    with Running("-c", CLOCKS, command=[python]) as running:
        ended_well(running)
        ((errors_us, distinct),) = running.lines
    assert 0 <= min(errors_us) < 1000 and distinct > 100


def test_a_closed_pipe_ends_a_command_quietly(python, windows):
    code = f"""
import subprocess, sys
words = [sys.executable, "-m", "ivt_stream", "classify", {FILE!r}, "--output", "-"]
child = subprocess.Popen(words, stdout=subprocess.PIPE)
child.stdout.read(1)
child.stdout.close()
sys.exit(child.wait())"""
    with Running("-c", code, command=[python]) as running:
        ended_well(running)


@pytest.mark.parametrize("command", ["broker", "monitor"])
def test_a_port_that_is_taken_is_named(windows, mosquitto, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [f"--{command}-port", taken.getsockname()[1]]
        flags += ["--broker", mosquitto.url] * (command == "monitor")
        with windows(command, *flags) as running:
            assert running.wait() == 1
            assert "Unknown error" not in running.stderr and "Traceback" not in running.stderr
            assert f"--{command}-port" in running.stderr
