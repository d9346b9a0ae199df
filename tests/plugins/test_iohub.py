"""Real PsychoPy and ioHub, on a virtual screen, against `demo`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from tools.support.namespace import SCREEN_PX
from tools.support.programs import wait_until

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"
UNITS = "pix", "norm", "deg", "height"
OK = 200


def of_kind(seen, kind):
    return [event for event in seen["events"] if event["kind"] == kind]


def test_an_ordinary_experiment_in_each_unit(lab):
    lab.start_demo()
    lab.run_script(PROGRAMS / "iohub_units.py", lab.folder)
    messages = lab.stop_demo()
    report = json.loads((lab.folder / "report.json").read_text())
    clock = next(m["clock"] for m in messages if m["type"] == "info" and m["clock"]["unix_us"])

    def true_s(time_us):
        unix_s = (clock["unix_us"] + time_us - clock["time_us"]) / 1e6
        return pytest.approx(unix_s + report["psychopy_less_unix_s"], rel=0, abs=1e-3)

    for units in UNITS:
        seen = report[units]
        centre_px = (400, 400) if units == "height" else np.divide(SCREEN_PX, 2)
        assert seen["before"] == [True, None, None]
        assert seen["recording"] == [True, True, False, False]
        assert seen["after"] == [[], None, None]
        check_fixations(seen, messages, centre_px, true_s)
        check_samples(seen, units != "norm", true_s)
        assert seen["stored"] == sorted(
            [event["event_id"], event["time"]] for event in seen["events"]
        )

        (marker,) = [m for m in messages if m["type"] == "marker" and m["text"] == units]
        earliest_s, latest_s = seen["message_s"]
        assert seen["message_result"] == OK
        assert earliest_s - 1e-3 < true_s(marker["time_us"]).expected + 0.5 < latest_s + 1e-3

    # A start that had waited for its end would be logged in the same moment as that.
    assert any(
        start["logged_time"] < end["logged_time"] - 0.02
        for seen in map(report.get, UNITS)
        for start, end in zip(
            of_kind(seen, "FIXATION_START"), of_kind(seen, "FIXATION_END"), strict=False
        )
    )


def check_fixations(seen, messages, centre_px, true_s):
    ends, starts = of_kind(seen, "FIXATION_END"), of_kind(seen, "FIXATION_START")
    first_us, last_us = (round(end["device_time"] * 1e6) for end in (ends[0], ends[-1]))
    ours = [
        m for m in messages if m["type"] == "fixation_end" and first_us <= m["end_us"] <= last_us
    ]
    assert len(ours) == len(ends) >= 4
    assert len(starts) - len(ends) in (0, 1)
    for start, end, fixation in zip(starts, ends, ours, strict=False):
        assert start["time"] == true_s(fixation["start_us"])
        assert end["time"] == true_s(fixation["end_us"])
        assert end["duration"] == pytest.approx(fixation["duration_us"] / 1e6)
        x_px, y_px = np.multiply((end["average_gaze_x"], end["average_gaze_y"]), seen["unit_px"])
        on_screen_px = centre_px[0] + x_px, centre_px[1] - y_px
        true_px = fixation["x"] * SCREEN_PX[0], fixation["y"] * SCREEN_PX[1]
        assert on_screen_px == pytest.approx(true_px, abs=0.01)
    assert len(of_kind(seen, "SACCADE_START")) == len(of_kind(seen, "SACCADE_END")) > 0


def check_samples(seen, binocular, true_s):
    samples = of_kind(seen, "BINOCULAR_EYE_SAMPLE" if binocular else "MONOCULAR_EYE_SAMPLE")
    assert samples[0]["time"] >= seen["began_s"]
    assert np.diff([sample["device_time"] for sample in samples]) == pytest.approx(
        1 / 120, abs=2e-6
    )
    assert all(sample["time"] == true_s(sample["device_time"] * 1e6) for sample in samples)
    assert seen["last_sample"][3] in [sample["event_id"] for sample in samples]

    eyes = ("left_", "right_") if binocular else ("",)
    places = [[(s[f"{eye}gaze_x"], s[f"{eye}gaze_y"]) for eye in eyes] for s in samples]
    places_px = np.ma.masked_invalid(places).mean(axis=1) * seen["unit_px"]
    # The first may be from just before the recording began.
    for position in seen["positions"][1:-1]:
        assert np.abs(places_px - np.multiply(position, seen["unit_px"])).max(axis=1).min() < 0.01
    whole = [
        e for e in of_kind(seen, "FIXATION_END") if e["time"] - e["duration"] > seen["began_s"]
    ]
    assert whole
    for end in whole:
        during = [
            end["time"] - end["duration"] < sample["time"] < end["time"] for sample in samples
        ]
        mean_px = np.multiply((end["average_gaze_x"], end["average_gaze_y"]), seen["unit_px"])
        assert np.abs(places_px[during].mean(axis=0) - mean_px).max() < 3


def test_a_script_that_builder_generates(lab):
    """Its calibration routine mends the demo's offset, without which gaze would miss the ROI."""
    lab.start_demo("--offset-deg", 4, stream="booth")
    generated = lab.run_script(PROGRAMS / "builder_experiment.py", lab.folder, lab.url)
    assert "ivt-stream" in generated.stdout.splitlines()
    lab.run_script(lab.folder / "experiment.py")
    events = lab.stop_demo()
    assert [e["state"] for e in events if e["type"] == "calibration"] == ["started", "applied"]
    assert [e["passed"] for e in events if e["type"] == "validation"] == [True]
    header, row = (
        line.split(",")
        for line in (lab.folder / "data.csv").read_text("utf-8-sig").splitlines()[:2]
    )
    assert dict(zip(header, row, strict=False))["target.numLooks"] != "0"
    assert (lab.folder / "data.hdf5").stat().st_size > 0


def test_the_example(lab):
    lab.start_demo("--speed", 3)
    script = lab.run_script("examples/iohub_experiment.py")
    assert "passed: True" in script.stdout
    assert re.search(r"fixation of 0\.\d+ s at", script.stdout)


def test_a_service_that_is_absent_or_dies_is_never_taken_for_a_participant(lab):
    lab.start_demo()
    script = lab.start_script(PROGRAMS / "iohub_outage.py")
    script.says("recording")
    lab.demo.process.kill()
    wait_until(lambda: "the service is gone" in script.stdout or script.process.poll() is not None)
    assert script.wait() != 0
    assert "after: [False, False, None, None, False]" in script.stderr
    assert "start it before the experiment" in script.stdout
    assert "went on" not in script.stderr
