"""The tutorial, the example study and the look-up pages, as a user runs them against `demo`."""

import base64
import os
import re
import shlex
import subprocess
import sys
from typing import NamedTuple

import pytest

from ivt_stream.sources.faults import load_scenario
from tools.support.live import Running, Tap
from tools.support.programs import ROOT, free_port, ivt
from tools.support.tables import command, read_table, succeed

pytestmark = pytest.mark.slow

TABLES = ("trials.tsv", "areas.tsv", "fixations.tsv")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def commands(page):
    """Each without its program's name."""
    return [shlex.split(block)[1:] for block in blocks(page, "sh")]


class Lab(NamedTuple):
    folder: os.PathLike
    port: int

    def start(self, *words):
        env = {**os.environ, "IVT_BROKER_PORT": str(self.port), "PYTHONPATH": str(ROOT)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen([sys.executable, *words], cwd=self.folder, env=env, **pipes)

    def python(self, *words):
        script = self.start(*words)
        printed, errors = script.communicate()
        assert script.returncode == 0, errors
        return printed


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The tutorial's service, but faster and without its monitor."""
    lab = Lab(tmp_path_factory.mktemp("lab"), free_port())
    words = [lab.folder / w if w == "recordings" else w for w in commands("docs/tutorial.md")[0]]
    with Running(*words, "--speed", 8, "--no-monitor", "--broker-port", lab.port) as demo:
        demo.says("Publishing")
        yield lab
        assert demo.stop() == 0 and "Traceback" not in demo.stderr


def test_the_tutorial_and_a_replay_of_its_study(lab, monkeypatch, capsys):
    first, pilot, analysis = blocks("docs/tutorial.md", "python")
    _, (study, participant), report, methods = commands("docs/tutorial.md")
    assert "A fixation at" in lab.python("-c", first)
    assert "Passed: True" in lab.python("-c", pilot)
    assert lab.python(ROOT / study, participant).count(": found") == 4

    trials = read_table(lab.folder / "report" / "trials.tsv")
    assert sorted(trials["participant"]) == ["p01"] * 4 + ["pilot"] * 2
    assert trials["found"].all() and trials["completed"].all()
    assert trials["accuracy_deg"].max() < 0.3
    areas = read_table(lab.folder / "report" / "areas.tsv")
    assert areas.filter(aoi="target")["dwell_ms"].min() > 250

    monkeypatch.chdir(lab.folder)
    succeed(*report)
    assert "120 Hz" in succeed(*methods).out
    exec(analysis, {})
    means_ms = dict(re.findall(r"^([24])\.0 +([\d.]+)$", capsys.readouterr().out, re.M))
    assert set(means_ms) == {"2", "4"} and min(map(float, means_ms.values())) > 170

    (live,) = lab.folder.glob("recordings/*p01*")
    again = ("--speed", "max", "--record", "replayed", "--broker-port", free_port(), "--linger", 0)
    assert (done := ivt("replay", live, *again)).returncode == 0, done.stderr
    succeed("report", live, "--output", "of_live")
    succeed("report", "replayed", "--output", "of_replay")
    for name in TABLES:
        table = (lab.folder / "of_live" / name).read_text("utf-8")
        assert table.count("\np01\t") >= 4
        assert table == (lab.folder / "of_replay" / name).read_text("utf-8")


def test_the_scripts_of_the_look_up_pages(lab):
    whole, redo, saving = blocks("docs/validation.md", "python")
    printed = lab.python("-c", whole)
    assert "Target at -768, 432" in printed and "Passed: True" in printed
    assert "No drift: True" in printed
    assert "Passed: True" in lab.python("-c", redo)
    lab.python("-c", saving)
    assert (lab.folder / "p01.calibration").read_bytes()
    (steering,) = blocks("docs/replay.md", "python")
    assert lab.python("-c", steering) == "Looked at the corner\n"


def test_the_scenario_of_the_replay_page(tmp_path):
    (path := tmp_path / "scenario.toml").write_text(*blocks("docs/replay.md", "toml"))
    assert load_scenario(path).faults[0].eye == "left"


def test_another_language_leads_a_calibration_and_a_validation(lab):
    def ask(name, **fields):
        request_id = str(len(tap.on("reply")))
        tap.send(f"control/{name}", {"request_id": f"plain {request_id}", **fields})
        reply = tap.wait("reply", lambda reply: reply["request_id"] == f"plain {request_id}")
        assert reply["accepted"], reply
        return reply.get("result")

    with Tap(lab.port, "ivt/main/reply", "ivt/main/events/validation") as tap:
        for name in ("calibrate", "validate"):
            ask(name, step="start")
            assert ask(name, step="point", x=0.2, y=0.8)["enough_data"]
            assert ask(name, step="finish")["passed"]
        data = ask("calibrate", step="save")["data"]
        assert base64.b64decode(data, validate=True)
        ask("calibrate", step="load", data=data)
        assert ask("check_drift")["passed"]
        kinds = [event["kind"] for event in tap.on("events/validation")]
    assert kinds == ["validation", "drift_check"]


def test_a_script_that_is_killed_leaves_no_calibration_open(lab):
    script = (
        "import time\nfrom ivt_stream.client import BlockingClient\n"
        "BlockingClient().calibrate(lambda x, y: time.sleep(600))"
    )
    with Tap(lab.port, "ivt/main/events/calibration") as tap, lab.start("-c", script) as process:
        try:
            tap.wait("events/calibration")
        finally:
            process.kill()
        tap.wait("events/calibration", lambda event: event["state"] == "unchanged")


@pytest.mark.parametrize(
    "flags, cause",
    [(["--loop"], "--loop"), (["--rate", 5], "30 to 1200"), (["--offset-deg", "nan"], "-10 to 10")],
)
def test_demo_refuses_what_it_cannot_do(flags, cause):
    done = command("demo", *flags, "--no-monitor", "--seconds", 1, "--broker-port", free_port())
    assert done.code != 0 and cause in done.err
