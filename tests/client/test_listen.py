"""`ivt-stream listen` and `ivt-stream mark`."""

import asyncio
import json
import subprocess
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from ivt_stream.cli import listen
from ivt_stream.cli.main import main
from ivt_stream.messages import events
from tools.support.live import Running, Tap
from tools.support.programs import IVT, ROOT, free_port, ivt, wait_until
from tools.support.puppet import status

ESCAPE = "\x1b[2J"
VALUES = {
    **dict.fromkeys(["text", "aoi", "name", "participant", "session"], ESCAPE),
    "touches_gap": True,
    "aois": (ESCAPE,),
    "variables": {ESCAPE: ESCAPE},
}


@pytest.mark.parametrize("kind", get_args(events.AnyEvent), ids=lambda kind: kind.__name__)
def test_each_event_has_a_row_in_which_users_text_cannot_steer_the_terminal(kind):
    fields = [field.name for field in msgspec.structs.fields(kind) if field.required]
    event = kind(**{name: VALUES.get(name, 1.0) for name in fields})
    _, _, shown, *details = listen.row(event).split()
    assert shown == event.type and "\x1b" not in listen.row(event)
    assert details or event.type in ("timeline", "blink_start")


@pytest.mark.slow
async def test_the_connection_is_served_while_nobody_reads_the_output(puppet):
    command = [*IVT, "listen", "--until-finished", "--broker", puppet.url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, **pipes) as listening:
        try:
            assert b"Listening" in await asyncio.to_thread(listening.stderr.readline)
            # These are more than a pipe holds, and one is missing.
            puppet.mark(*range(3000), 3001)
            assert (await puppet.asked("resend"))["from_seq"] == 3000
            puppet.mark(3000), puppet.say(status("finished", 3002))
            output, _ = await asyncio.to_thread(listening.communicate)
        finally:
            listening.kill()
    assert [json.loads(line)["seq"] for line in output.splitlines()] == list(range(3002))
    assert listening.returncode == 0


@pytest.mark.slow
def test_a_killed_service_ends_it_with_an_error_and_its_file_is_whole(short_file, tmp_path):
    port, file = ("--broker-port", free_port()), tmp_path / "events.jsonl"
    with Running("replay", short_file, "--loop", *port).says("Publishing") as replay:
        with Running("listen", "--until-finished", "--from-seq", 0, "--output", file, *port) as run:
            wait_until(lambda: file.exists() and file.read_bytes())
            replay.process.kill()
            assert run.wait() == 1 and "did not finish" in run.stderr
    *heard, last = map(json.loads, file.read_text("utf-8").splitlines())
    covered = [n for e in heard for n in range(e.get("from_seq", e["seq"]), e["seq"] + 1)]
    assert covered == list(range(last["from_seq"]))
    assert last["type"] == "events_lost" and last["end_unknown"]


@pytest.mark.slow
def test_a_reader_that_leaves_and_a_full_disk_give_no_traceback(lab):
    command = [*IVT, "listen", "--from-seq", "0", "--also", "gaze", "--broker", lab.url]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        try:
            run.stdout.close()
            assert b"Traceback" not in run.stderr.read() and run.wait() == 0
        finally:
            run.kill()
    if (full := Path("/dev/full")).exists():
        with full.open("wb") as file:
            done = subprocess.run(command, cwd=ROOT, stdout=file, stderr=subprocess.PIPE)
        assert done.returncode == 1 and done.stderr.endswith(b"No space left on device\n")


def test_an_existing_file_is_not_overwritten(tmp_path, capsys):
    (file := tmp_path / "events.jsonl").write_text("kept")
    assert main(["listen", "--output", str(file), "--broker-port", str(free_port())]) == 1
    assert "exists" in capsys.readouterr().err and file.read_text() == "kept"


@pytest.mark.slow
def test_mark_prints_the_markers_time_or_why_there_is_none(lab):
    with Tap(lab.port, "ivt/main/events/marker") as tap:
        done = ivt("mark", "=by hand", "--broker", lab.url)
        marker = tap.wait("events/marker")
    assert (marker["text"], marker["time_us"]) == ("=by hand", int(done.stdout))
    done = ivt("mark", "text", "--stream", "mian", "--broker", lab.url)
    assert done.returncode == 1 and "no service publishes the stream 'mian'" in done.stderr
