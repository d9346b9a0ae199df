"""`replay`, `demo`, `listen` and `mark`, as a user runs them."""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tools.support.live import Running, Tap, classified, essence, finals, simulated_file
from tools.support.programs import ROOT, free_port, ivt, wait_until

pytestmark = pytest.mark.slow


def test_mosquitto_sub_gets_what_classify_writes(mosquitto, recordings, program):
    path = recordings / "prolab" / "chimpanzee_120hz_d.tsv"
    where = "-h", "127.0.0.1", "-p", mosquitto.port
    with Tap(mosquitto.port) as tap:
        tap.client.publish("ready", "{}", 1, retain=True).wait_for_publish()
        topics = "-t", "ivt/+/events/#", "-t", "ready", "-q", 1
        with Running(*where, *topics, command=[program("mosquitto_sub")]) as sub:
            wait_until(lambda: sub.lines)
            assert ivt("replay", path, "--speed", 40, "--broker", mosquitto.url).returncode == 0
            count = tap.finished()["next_seq"]
            wait_until(lambda: len(sub.lines) > count)
            events = sub.lines[1:]
    assert [event["seq"] for event in events] == list(range(count))
    assert essence(events) == classified(path)
    assert {event["origin"] for event in events if event["type"] == "marker"} == {"recording"}


def test_every_sample_is_in_gaze_and_the_topics_have_their_qos(broker, short_file):
    with Tap(broker.port) as tap:
        done = ivt("replay", short_file, "--speed", 10, "--broker", broker.url)
        assert (done.returncode, done.stdout) == (0, "")
        tap.finished()
    assert essence(tap.on("events/+")) == classified(short_file)
    times = [time_us for batch in tap.on("gaze") for time_us in batch["time_us"]]
    assert times == [round(index * 1e6 / 120) for index in range(2400)]
    qos = {(message.topic.split("/")[2], message.qos) for message in tap.received}
    assert qos == {(name, 1) for name in ("events", "info", "status", "aois")} | {
        (name, 0) for name in ("gaze", "fixation", "quality", "study")
    }
    assert [s["state"] for s in tap.on("status")][:2] == ["starting", "streaming"]
    with Tap(broker.port) as late:
        assert late.finished()["counters"]["samples"] == 2400
        assert late.wait("info")["screen"]["width_px"] == 1920


def test_the_loop_that_windows_uses_serves_too(mosquitto, short_file, tmp_path):
    code = (
        "import asyncio, ivt_stream.loop; ivt_stream.loop.new_loop = asyncio.SelectorEventLoop;"
        "import ivt_stream.__main__"
    )
    words = "replay", short_file, "--speed", 10, "--record", tmp_path, "--broker", mosquitto.url
    with Tap(mosquitto.port) as tap, Running(*words, command=[sys.executable, "-c", code]) as run:
        assert run.wait() == 0, run.stderr
        tap.finished()
    assert essence(tap.on("events/+")) == classified(short_file)


def test_listen_gets_a_whole_run_from_the_embedded_broker(short_file):
    port = "--broker-port", free_port()
    flags = "--broker-wait", 90, "--from-seq", 0, "--until-finished"
    with Running("listen", *port, *flags) as listen:
        assert ivt("replay", short_file, "--speed", "max", "--linger", 3, *port).returncode == 0
        assert listen.wait() == 0
        assert essence(listen.lines) == classified(short_file)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_the_open_events_and_the_recording_gives_the_same(
    short_file, tmp_path, number
):
    port = free_port()
    words = "replay", short_file, "--loop", "--speed", 20, "--record", tmp_path, "--threshold", 45
    with Running(*words, "--broker-port", port, start_new_session=True) as replay:
        replay.says("Publishing")
        with Tap(port) as tap:
            tap.wait("events/fixation_end", lambda event: event["start_us"] > 21e6)
            children = replay.process.children()
            # A terminal sends Ctrl-C to the whole group.
            os.killpg(replay.process.pid, number)
            assert replay.wait() == 0, replay.stderr
            count = tap.finished()["next_seq"]
    assert children and not any(child.is_running() for child in children)
    (folder,) = tmp_path.iterdir()
    events = list(map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines()))
    assert events[-1] == tap.on("events/+")[-1] and len(events) == count
    closed = {e["id"] for e in events if e["type"].endswith(("_end", "retract"))}
    assert {e["id"] for e in events if e["type"].endswith("_start")} <= closed
    assert classified(folder) == essence(events)
    assert "timeline" not in {event["type"] for event in events}


def test_kill_9_leaves_offline_no_child_and_a_recording_that_opens(mosquitto, short_file, tmp_path):
    words = "replay", short_file, "--broker", mosquitto.url, "--record", tmp_path, "--monitor"
    with Tap(mosquitto.port) as tap, Running(*words, "--monitor-port", free_port()) as replay:
        tap.wait("gaze", lambda gaze: gaze["time_us"][-1] > 3e6)
        children = replay.process.children()
        replay.stop(signal.SIGKILL)
        tap.wait("status", lambda status: status["state"] == "offline")
    wait_until(lambda: all(map(_is_gone, children)) and children, "the child to end")
    with Tap(mosquitto.port) as late:
        assert late.wait("status")["state"] == "offline"
    (folder,) = tmp_path.iterdir()
    assert finals(classified(folder))[-1]["end_us"] > tap.on("gaze")[-1]["time_us"][-1] - 1e6


def test_the_embedded_broker_does_not_outlive_a_killed_service(short_file):
    with Running("replay", short_file, "--broker-port", free_port()) as replay:
        (child,) = replay.says("Publishing").process.children()
        replay.stop(signal.SIGKILL)
    assert wait_until(lambda: _is_gone(child), "the broker to end")


def _is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_long_hole_stalls_the_stream_and_gives_the_same_final_events(mosquitto, tmp_path):
    lines = simulated_file(tmp_path / "whole.tsv", 5).read_text().splitlines(keepends=True)
    (path := tmp_path / "hole.tsv").write_text("".join(lines[:100] + lines[340:]))
    with Tap(mosquitto.port) as tap:
        assert ivt("replay", path, "--broker", mosquitto.url).returncode == 0
        tap.finished()
    assert "stalled" in {status["state"] for status in tap.on("status")}
    assert "no_samples" in {a["name"] for quality in tap.on("quality") for a in quality["alarms"]}
    live, offline = finals(tap.on("events/+")), finals(classified(path))
    assert [e | {"decided_us": 0} for e in live] == [e | {"decided_us": 0} for e in offline]


def test_mark_and_the_table_of_listen(embedded, short_file):
    where = "--broker", embedded.url
    ours, terminal = os.openpty()
    with Running("replay", short_file, "--loop", *where) as replay:
        replay.says("Publishing")
        command = [*replay.process.args[:3], "listen", *where, "--from-seq", "0"]
        with subprocess.Popen(command, stdout=terminal, stderr=subprocess.DEVNULL) as listen:
            try:
                marked = ivt("mark", "trial \x1b[2J 1", "--time-us", 1_500_000, *where)
                assert (marked.returncode, marked.stdout) == (0, "1500000\n"), marked.stderr
                shown = b""
                while b"marker" not in shown or b"fixation_end" not in shown or shown[-1:] != b"\n":
                    shown += os.read(ours, 4096)
            finally:
                listen.terminate()
    assert b"1.500 marker" in shown and rb"'trial \x1b[2J 1'" in shown and b" px" in shown


def test_demo_streams_with_areas_and_a_monitor():
    ports = "--broker-port", free_port(), "--monitor-port", free_port()
    flags = "--broker-wait", 90, "--from-seq", 0, "--until-finished"
    with Running("listen", *ports[:2], *flags) as listen:
        done = ivt("demo", "--seconds", 2, "--speed", 3, "--no-browser", *ports)
        assert done.returncode == 0 and f"http://127.0.0.1:{ports[3]}" in done.stderr
        assert listen.wait() == 0
        assert {"fixation_end", "saccade_end", "aoi_enter"} <= {e["type"] for e in listen.lines}


@pytest.mark.parametrize(
    "words, cause",
    [
        (["replay", "{tmp}/none.tsv"], "cannot read"),
        (["replay", "{empty}"], "empty"),
        (["replay", "{file}", "--speed", "-1"], "--speed"),
        (["replay", "{file}", "--stream", "a/#"], "a stream's name"),
        (["replay", "{file}", "--stream", ".."], "a stream's name"),
        (["replay", "{file}", "--max-latency-ms", "5"], "least"),
        (["replay", "{file}", "--scenario", "{empty}"], "faults"),
        (["replay", "{file}", "--broker", "mqtt://127.0.0.1:{free}"], "cannot reach the broker"),
        (["replay", "{file}", "--broker-port", "{taken}"], "--broker-port"),
        (["replay", "{file}", "--monitor", "--monitor-port", "{taken}"], "--monitor-port"),
        (["listen"], "cannot reach the broker"),
        (["mark", "text"], "cannot reach the broker"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(short_file, tmp_path, words, cause):
    (empty := tmp_path / "e.tsv").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        names = {"tmp": tmp_path, "empty": empty, "file": short_file, "free": free_port()}
        words = [word.format(taken=taken.getsockname()[1], **names) for word in words]
        env = {"IVT_BROKER_PORT": str(free_port()), "IVT_RECORD": str(tmp_path / "runs")}
        done = ivt(*words, env=env)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    assert cause in done.stderr and list(tmp_path.iterdir()) == [empty]


def test_a_file_of_several_recordings_lists_them_and_takes_one(recordings):
    words = "replay", recordings / "prolab" / "three_adults_60hz.tsv", "--broker-port", free_port()
    asked = ivt(*words)
    assert asked.returncode == 1 and "3 recordings; choose one with --recording" in asked.stderr
    name = asked.stderr.strip().rsplit(", ", 1)[1]
    assert ivt(*words, "--recording", name, "--speed", "max", "--linger", 0).returncode == 0


def test_a_garbled_row_ends_the_replay_in_good_order(mosquitto, tmp_path):
    lines = simulated_file(path := tmp_path / "a.tsv", 100, 1200).read_text().splitlines()
    lines[-5] = "12x4" + lines[-5][lines[-5].index("\t") :]
    path.write_text("\n".join(lines) + "\n")
    with Tap(mosquitto.port, "ivt/main/status") as tap:
        done = ivt("replay", path, "--speed", "max", "--broker", mosquitto.url)
        assert done.returncode == 1 and f"line {len(lines) - 4}" in done.stderr
        assert tap.finished()["next_seq"] > 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("replay/*.tsv")), ids=lambda path: path.name)
def test_the_shipped_recordings_agree_with_their_true_labels(path):
    done = ivt("evaluate", path, "--json")
    assert json.loads(done.stdout)["results"][0]["pooled"]["samples"]["agreement"] > 0.9
