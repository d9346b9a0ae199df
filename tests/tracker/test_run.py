"""`run`, with the stand-in below the real bindings."""

import csv
import io
import json
import sys

import pytest

from ivt_stream.cli import streaming
from ivt_stream.cli.main import main
from ivt_stream.client import BlockingClient
from tools.support.live import Running, Tap, classified, essence, finals
from tools.support.programs import NOT_KNOWN_AS_LOOPBACK, wait_until
from tools.support.stand_in import gates
from tools.support.stand_in.desk import desk
from tools.support.with_tracker import COMMAND, environment

pytestmark = pytest.mark.usefixtures("empty_desk")

DUTIES = "what the data is for", "Get the participant's consent", "Delete the data"


@pytest.fixture
def started(monkeypatch):
    """The settings of the runs that got past the question of consent. None really starts."""
    runs = []
    monkeypatch.setattr(streaming, "stream", lambda settings, _: runs.append(settings) or 0)
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    return runs


@pytest.mark.slow
def test_a_real_dump_gives_the_offline_events(mosquitto, recordings):
    dump = recordings / "dialects" / "sdk_semicolons_90hz.csv"
    words = "run", "--broker", mosquitto.url, "--linger", 0
    with Tap(mosquitto.port) as tap, Running(dump, *words, command=COMMAND) as run:
        assert run.wait() == 0, run.stderr
        tap.finished()
    published, offline = finals(tap.on("events/+")), finals(classified(dump))
    assert len(published) > 20
    for ours, theirs in zip(published, offline, strict=True):
        # Offline, the display area is solved from the first rows, and the rate is measured.
        assert ours | {"aois": 0} == pytest.approx(theirs | {"aois": 0}, abs=0.011)
    info = tap.on("info")[-1]
    assert (info["source"]["kind"], info["clock"]["name"]) == ("tobii", "system_time_stamp")


DYING_SCRIPT = """
import os, sys
from ivt_stream.client import BlockingClient
with BlockingClient(sys.argv[1]) as client:
    client.calibrate(lambda x, y: os._exit(3))
"""


@pytest.mark.slow
@pytest.mark.parametrize("binding", gates.EXPECTED)
def test_calibrations_through_the_service_always_end(binding, mosquitto, tmp_path):
    """A whole one, one whose script dies, and one that is open when the service stops."""
    words = "run", "--broker", mosquitto.url, "--record", tmp_path, "--consent-confirmed"
    env = environment(binding, extras=True, thread=binding == "TittaPy_v1")
    state = desk().trackers[0]

    def states():
        return [event["state"] for event in tap.on("events/calibration")]

    with (
        Tap(mosquitto.port) as tap,
        Running("120:600", *words, "--linger", 0, command=COMMAND, env=env) as run,
    ):
        run.says(f"through {binding}")
        assert tap.wait("head")["left"] == [0.55, 0.5, 0.5]
        with BlockingClient(mosquitto.url) as client:
            shown = []
            result = client.calibrate(lambda *place: shown.append(place), points=2)
            assert result.passed and [(point.x, point.y) for point in result.points] == shown
            assert client.save_calibration() == b"calibration C" and not state.calibrating
            client.load_calibration(b"calibration of yesterday")
            assert state.calibration == b"calibration of yesterday"

            with Running(mosquitto.url, command=[sys.executable, "-c", DYING_SCRIPT]) as script:
                assert script.wait() == 3, script.stderr
            wait_until(lambda: "unchanged" in states(), "the end of the dead script's calibration")
            assert not state.calibrating

            tap.wait("events/blink_end", lambda blink: blink["method"] == "openness")
            client.request("calibrate", {"step": "start"}, timeout=60)
            assert state.calibrating
            assert run.stop() == 0, run.stderr
        assert not state.calibrating
        tap.finished()
    assert states() == ["started", "applied", "loaded", *["started", "unchanged"] * 2]
    assert {event["origin"] for event in tap.on("events/calibration")} == {"client"}
    assert tap.on("status")[0]["recording"] and not tap.on("status")[0]["shared"]
    (folder,) = tmp_path.iterdir()
    written = (folder / "events.jsonl").read_text("utf-8").splitlines()
    assert essence(map(json.loads, written)) == essence(tap.on("events/+"))
    with (folder / "samples.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    cells = {cell for row in rows for name, cell in row.items() if "openness" in name.lower()}
    assert {float(cell) for cell in cells - {""}} == {0, 11}, "eyes that are closed, and open"
    if binding == gates.EXPECTED[0]:
        assert finals(classified(folder)) == finals(tap.on("events/+"))


@pytest.mark.parametrize(
    "flags, use",
    [
        ("--record data", "be recorded."),
        (f"--broker mqtt://{NOT_KNOWN_AS_LOOPBACK}:1", "be sent beyond this machine."),
        (f"--broker-host {NOT_KNOWN_AS_LOOPBACK}", "be sent beyond this machine."),
        (f"--monitor --monitor-host {NOT_KNOWN_AS_LOOPBACK}", "be sent beyond this machine."),
        ("--lsl --record data", "be recorded and sent beyond this machine."),
        ("--lsl --record data --wait-for-session", "be sent beyond this machine."),
    ],
)
def test_nothing_starts_without_consent(started, capsys, flags, use):
    assert (main(["run", *flags.split()]), started) == (1, [])
    said = capsys.readouterr().err
    assert all(text in said for text in (use, "--consent-confirmed", *DUTIES)), said
    assert (main(["run", *flags.split(), "--consent-confirmed"]), len(started)) == (0, 1)


@pytest.mark.parametrize("flags", ["", "--monitor", "--record data --wait-for-session"])
def test_no_consent_is_asked_for_while_gaze_is_neither_stored_nor_sent(started, flags):
    assert (main(["run", *flags.split()]), len(started)) == (0, 1)


@pytest.mark.parametrize("answer, code", [("Yes\n", 0), (" y\r\n", 0), ("\n", 1), ("", 1)])
def test_the_operator_is_asked_on_a_terminal(started, capsys, monkeypatch, answer, code):
    monkeypatch.setattr(sys, "stdin", terminal := io.StringIO(answer))
    terminal.isatty = lambda: True
    assert (main(["run", "--record", "data"]), len(started)) == (code, 1 - code)
    said = capsys.readouterr().err
    assert all(text in said for text in DUTIES)


@pytest.mark.parametrize("flags", ["--distance-mm 600", "--dt-calculation-method mean"])
def test_flags_that_are_for_files_are_refused(started, capsys, flags):
    with pytest.raises(SystemExit):
        main(["run", *flags.split()])
    assert flags.split()[0] in capsys.readouterr().err


@pytest.mark.parametrize("command", ["run", "trackers"])
def test_without_the_extra_a_command_says_what_to_install(monkeypatch, capsys, command):
    for name in gates.BITS:
        monkeypatch.setitem(sys.modules, name, None)
    assert main([command]) == 1
    assert 'pip install "ivt-stream[tobii]"' in capsys.readouterr().err
