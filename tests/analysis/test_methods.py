import json
from pathlib import Path

import pytest

from ivt_stream import __version__
from ivt_stream.items import BeginSession, BeginTrial, EndTrial
from ivt_stream.samples import Setup
from ivt_stream.sources.simulation import SCREEN
from tools.support.studies import LEFT, LOST, looking, validation, woven, write_run
from tools.support.tables import save, still, succeed


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def session(name, participant, lost_ms, accuracy_deg, rate_hz=100):
    gaze = looking((LEFT, 6000 - lost_ms), (LOST, lost_ms), (LEFT, 1000), rate_hz=rate_hz)
    notes = [BeginSession(0, participant, name), validation(0, accuracy_deg)]
    notes += [BeginTrial(0, "a"), EndTrial(6_000_000, completed=name != "c")]
    return write_run(Path("study", name), Setup(rate_hz, SCREEN), woven(gaze, notes))


def test_the_paragraph_has_the_recordings_own_settings_and_quality():
    session("a", "P1", 0, 0.4)
    session("b", "P1", 1200, 0.6)
    session("c", "P2", 1800, 0.9, rate_hz=200)
    Path("study/c/settings.toml").write_text("threshold = 45\nenable_hysteresis = true")
    source = {"kind": "tobii", "name": "Tobii Pro Spark TPE01-100", "notice": None}
    Path("study/c/run.json").write_text(json.dumps({"format_version": 2, "source": source}))
    text = succeed("methods", "study", "--min-fixation-duration-ms", 80).out
    for phrase in (
        "2 participants was recorded in 3 sessions at 100 Hz (2 sessions) or 200 Hz (1 session)",
        "with a simulated tracker (2 sessions) or a Tobii Pro Spark (1 session)",
        "527 × 296 mm and 1920 × 1080 pixels",
        "3 trials, 1 of them incomplete, with a total length of 0.3 minutes",
        f"ivt-stream {__version__}",
        "was 20.0% on average across participants (SD 14.1%, range 10.0% to 30.0%)",
        "was 0.70° on average across participants (SD 0.28°, range 0.50° to 0.90°)",
    ):
        assert phrase in text
    usual, other = text.split("For 1 session:")
    assert "30°/s" in usual and "45°/s" in other and "enable_hysteresis = true" in other
    assert text.count("shorter than 80 ms") == 2


def test_what_a_file_does_not_say_is_left_to_the_user():
    table = still(240).select("time_us", "^.*left.*$")
    text = succeed("methods", save(table, Path("a.tsv")), "--preset", "strict").out
    assert "1 participant was recorded in 1 session at 120 Hz with [the eye tracker]" in text
    assert "the left eye" in text and "add the accuracy yourself" in text
    assert not any(word in text for word in ("SD", "merged", "smoothed", "discarded", "trial"))


def test_the_adaptive_preset_is_not_described_as_a_fixed_threshold():
    text = succeed("methods", session("a", "P1", 0, 0.4), "--preset", "adaptive").out
    assert "followed the noise" in text and "at or above" not in text
