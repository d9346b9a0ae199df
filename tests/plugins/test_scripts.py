"""Scripts without ioHub, in real PsychoPy on a virtual screen, against `demo`."""

import json
import re
from pathlib import Path

import pytest

from tools.support.programs import ROOT

pytestmark = pytest.mark.slow


def test_areas_targets_and_flips(lab):
    lab.start_demo("--offset-deg", 4, "--speed", 2)
    script = lab.run_script(Path(__file__).parent / "programs" / "gaze_window.py")
    events = lab.stop_demo()
    (spans,) = [json.loads(line) for line in script.stdout.splitlines() if line.startswith("{")]
    placed = [event for event in events if event["type"] in ("marker", "trial_start")]
    assert [event.get("text") or event["name"] for event in placed] == list(spans)
    for event, (before_us, after_us) in zip(placed, spans.values(), strict=True):
        assert before_us - 1000 <= event["time_us"] <= after_us + 1000
    assert placed[1]["variables"] == {"set_size": 4}
    states = [event["state"] for event in events if event["type"] == "calibration"]
    assert states == ["started", "unchanged", "started", "applied"]


def test_the_trial_loop(lab):
    lab.start_demo()
    script = lab.run_script("examples/trial_loop.py", lab.url)
    events = lab.stop_demo()
    assert len(re.findall(r"trial \d: read", script.stdout)) == 2, script.stdout
    kinds = "trial_start", "aoi_cross", "marker", "trial_end"
    steps = [event for event in events if event["type"] in kinds]
    for number in (1, 2):
        start, end = (step for step in steps if step.get("trial") == number)
        during = steps[steps.index(start) + 1 : steps.index(end)]
        (change,) = [step for step in during if step["type"] == "marker"]
        assert end["completed"] and during[0]["type"] == "aoi_cross"
        assert during[0]["time_us"] < change["time_us"] < end["time_us"]


def test_the_programs_of_the_manual(lab):
    page = (ROOT / "docs" / "psychopy.md").read_text("utf-8")
    programs = re.findall(r"```python\n(.*?)```", page, re.S)
    lab.start_demo("--speed", 3)
    (path := lab.folder / "manual.py").write_text("\n".join(programs), "utf-8")
    script = lab.run_script(path)
    assert len(programs) == 2
    assert "fixation at" in script.stdout and "found: True" in script.stdout
