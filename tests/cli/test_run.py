"""`run` and `trackers`, with a stand-in below whichever binding this Python has."""

import json
import os
import sys

import pytest

from tests.support.live import Running, Tap, classified, essence, finals
from tests.support.programs import NOT_KNOWN_AS_LOOPBACK, free_port
from tests.support.with_tracker import COMMAND


def test_a_real_dump_gives_the_offline_events_and_a_recording_that_does_too(
    mosquitto, recordings, tmp_path
):
    dump = recordings / "dialects" / "sdk_semicolons_90hz.csv"
    words = "run", "--broker", mosquitto.url, "--record", tmp_path, "--consent-confirmed"
    with Tap(mosquitto.port) as tap, Running(dump, *words, command=COMMAND) as run:
        assert run.wait() == 0, run.stderr
        tap.finished()
    published, offline = finals(tap.on("events/+")), finals(classified(dump))
    assert len(published) > 20
    for ours, theirs in zip(published, offline, strict=True):
        # Offline, the display area is solved from the first rows, and the rate is measured.
        assert ours | {"aois": 0} == pytest.approx(theirs | {"aois": 0}, abs=0.011)
    (folder,) = tmp_path.iterdir()
    assert finals(classified(folder / "samples.tsv")) == published
    written = (folder / "events.jsonl").read_text("utf-8").splitlines()
    assert essence(map(json.loads, written)) == essence(tap.on("events/+"))
    assert tap.on("status")[0]["recording"] and not tap.on("status")[0]["shared"]
    info = tap.on("info")[-1]
    assert (info["source"]["kind"], info["clock"]["name"]) == ("tobii", "system_time_stamp")


@pytest.mark.parametrize(
    "flags, use",
    [
        (["--record", "{0}"], "be recorded,"),
        (["--broker", f"mqtt://{NOT_KNOWN_AS_LOOPBACK}:{{1}}"], "be sent beyond this machine"),
        (["--broker-host", NOT_KNOWN_AS_LOOPBACK], "be sent beyond this machine"),
        (["--monitor", "--monitor-host", NOT_KNOWN_AS_LOOPBACK], "be sent beyond this machine"),
    ],
)
def test_nothing_starts_without_consent(tmp_path, flags, use):
    flags = [flag.format(tmp_path, free_port()) for flag in flags]
    with Running("none", "run", "--broker-port", free_port(), *flags, command=COMMAND) as run:
        assert run.wait() == 1
        assert use in run.stderr and "--consent-confirmed" in run.stderr
    assert not list(tmp_path.iterdir())


if os.name == "posix":

    @pytest.mark.parametrize("answer, code", [(b"Yes\n", 0), (b"\n", 1)])
    def test_the_operator_is_asked_on_a_terminal(tmp_path, answer, code):
        ours, theirs = os.openpty()
        words = "run", "--record", tmp_path, "--broker-port", free_port(), "--linger", 0
        with Running("120:1", *words, command=COMMAND, stdin=theirs) as run:
            run.says("consent. Is it given?")
            os.write(ours, answer)
            assert run.wait() == code, run.stderr
        assert len(list(tmp_path.iterdir())) == 1 - code


def test_trackers_lists_what_is_found_or_says_that_none_is():
    with Running("120:1", "trackers", command=COMMAND) as found:
        assert (found.wait(), found.stdout.split("\t")[:2]) == (0, ["TPSP1-0001", "Stand-in"])
    with Running("none", "trackers", command=COMMAND) as none:
        assert none.wait() == 1 and "no tracker was found" in none.stderr


def test_without_the_extra_run_says_what_to_install():
    code = (
        "import sys; sys.modules.update(tobii_research=None, TittaPy_v2=None);"
        "from ivt_stream.cli.main import main; sys.exit(main(['run']))"
    )
    with Running(command=[sys.executable, "-c", code]) as run:
        assert run.wait() == 1
        assert 'pip install "ivt-stream[tobii]"' in run.stderr and "Traceback" not in run.stderr
