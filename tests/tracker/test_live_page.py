"""The commands of docs/live.md, on a tracker that only the older SDK finds."""

import re

import pytest

from ivt_stream.cli.main import main
from tools.support import tobii
from tools.support.live import Running
from tools.support.programs import ROOT, free_port, wait_until
from tools.support.with_tracker import COMMAND, environment

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("empty_desk")]

PAGE = (ROOT / "docs" / "live.md").read_text("utf-8")
DOCTOR, RUN, LISTEN, TRACKERS = map(str.split, re.findall(r"^ *ivt-stream (.*)\n *```", PAGE, re.M))
OLD_TRACKER = environment("TittaPy_v1")


def test_doctor():
    with Running("120:600", *DOCTOR, "--seconds", 1, command=COMMAND, env=OLD_TRACKER) as doctor:
        code, printed = doctor.wait(), doctor.stdout
        assert "Traceback" not in doctor.stderr, doctor.stderr
    assert code == ("PROBLEM" in printed)
    assert "Tracker: Stand-in, through the binding TittaPy_v1" in printed
    assert "the tracker is set to 120 Hz" in printed and "Loss on the way: 0 of" in printed
    assert re.search(r"callback to subscriber: median \d", printed)
    results = re.search(r"(?s)\| Result \|.*?\n\n", PAGE)[0]
    names = re.findall(r"^(?:ok|PROBLEM) +(.*?):", printed, re.M)
    assert [name for name in names if name not in results] == ["Software"]


def test_the_first_recording(mosquitto, tmp_path):
    env = OLD_TRACKER | {"IVT_BROKER": mosquitto.url, "IVT_MONITOR_PORT": str(free_port())}
    words = [tmp_path if word == "data" else word for word in RUN]
    with Running("120:600", *words, "--consent-confirmed", command=COMMAND, env=env) as run:
        run.says("The monitor is at").says("Publishing")
        with Running(*LISTEN, env=env) as listen:
            wait_until(lambda: "fixation_end" in listen.stdout, "a fixation")
            assert (listen.stop(), run.stop()) == (0, 0)
    (folder,) = tmp_path.iterdir()
    assert "fixation_end" in (folder / "events.jsonl").read_text("utf-8")


def test_trackers_lists_what_is_found_or_names_the_likely_causes(capsys):
    assert main(TRACKERS) == 1
    assert "Spectrum, which needs Tobii's network runtime" in capsys.readouterr().err
    tobii.Hardware("TittaPy_v1", "TX300-1")
    assert main(TRACKERS) == 0
    assert capsys.readouterr().out == "TX300-1\tStand-in\tstand-in://TX300-1\n"
