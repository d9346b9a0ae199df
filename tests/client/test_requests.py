"""The control topics and whole runs, against a replay."""

import numpy as np
import pytest

from ivt_stream.client import BlockingClient
from tools.support.live import FINAL_TYPES, Running, Tap, classified, essence, finals
from tools.support.programs import ivt, wait_until

pytestmark = pytest.mark.slow

CROSS = {"name": "cross", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.2, "dwell_ms": 100}
CORNER = {"name": "corner", "shape": "rectangle", "x": -1, "y": -1, "width": 0.1, "height": 0.1}


def test_a_whole_trial_and_its_recording(embedded, short_file, tmp_path):
    events, broker = [], embedded
    words = "replay", short_file, "--loop", "--speed", 3, "--record", tmp_path / "runs"

    def seen(kind):
        events.extend(client.poll())
        return next((event for event in events if event.type == kind), None)

    with (
        Running(*words, "--broker", broker.url).says("Publishing") as service,
        BlockingClient(broker.url, from_seq=0, until_finished=True) as client,
    ):
        assert client.set_aois([CROSS | {"x": np.float32(0.5)}, CORNER]).accepted
        placed = client.mark('=trial\t"1"\n').result()
        dwell = client.wait_for_fixation("cross", timeout=100)
        assert client.wait_for_fixation("corner", timeout=0.05) is None
        assert client.wait_for_fixation(timeout=100).type == "fixation_start"
        wait_until(lambda: seen("aoi_exit"))
        assert client.now_us() > placed.time_us and client.info.rate_hz == 120
        with Tap(broker.port) as late:
            assert [area["name"] for area in late.wait("aois")["aois"]] == ["cross", "corner"]
        assert service.stop() == 0
        wait_until(lambda: seen("none") or client.finished)
    assert dwell in events and dwell.time_us - dwell.enter_us >= 100_000
    assert seen("aoi_enter").seq < dwell.seq
    assert (seen("marker").text, seen("marker").time_us) == ('=trial\t"1"\n', placed.time_us)
    assert any(getattr(event, "aois", ()) == ("cross",) for event in events)
    (folder,) = (tmp_path / "runs").iterdir()
    assert classified(folder) == essence(events)


def test_bad_stale_and_flooding_requests_do_not_disturb_the_stream(mosquitto, short_file):
    broker = mosquitto
    bad = [
        ("marker", b"\xff\xfe"),
        ("marker", b"[" * 10_000),
        ("marker", {"text": 1}),
        ("marker", {"text": "a", "time_us": 10**30}),
        ("marker", {"text": "a" * 3_000_000}),
        ("aois", {"aois": [{"name": "a"}]}),
        ("resend", {"from_seq": -1}),
        ("resend", {"from_seq": 10**9}),
        ("unknown", {}),
    ]
    for topic in ("ivt/other/x", "ivt/main/status", "ivt/main/control/marker", "ivt/main/a/#"):
        bad.append(("resend", {"from_seq": 0, "reply_topic": topic}))
    # Mosquitto drops messages for a subscriber that falls behind, so `tap` is spared the flood.
    with (
        Tap(broker.port, "ivt/+/status", *(f"ivt/+/events/{kind}" for kind in FINAL_TYPES)) as tap,
        Tap(broker.port, "ivt/+/events/marker", "ivt/+/reply") as flooded,
        Tap(broker.port, "none") as sender,
    ):
        sender.send("control/marker", {"text": "stale"}, retain=True).wait_for_publish()
        with Running("replay", short_file, "--loop", "--broker", broker.url) as replay:
            tap.wait("events/+")
            for name, payload in bad:
                sender.send(f"control/{name}", payload)
            wait_until(lambda: len(flooded.on("reply")) == len(bad))
            assert all(not reply["accepted"] and reply["error"] for reply in flooded.on("reply"))
            assert tap.wait("status", lambda s: s["counters"]["control_refused"] == len(bad) + 1)
            while tap.on("status")[-1]["counters"]["control_refused"] == len(bad) + 1:
                for _ in range(500):
                    sent = sender.send("control/marker", {"text": "flood"})
                sent.wait_for_publish()
            assert replay.stop() == 0
            tap.finished()
    assert {marker["text"] for marker in flooded.on("events/marker")} == {"flood"}
    whole = finals(classified(short_file))
    published = finals(tap.on("events/+"))[:-4][: len(whole) - 4]
    assert published == whole[: len(published)]


def test_a_repeated_request_is_obeyed_once_and_resend_takes_a_reply_topic(lab):
    with Tap(lab.port) as tap:
        for _ in range(2):
            tap.send("control/marker", {"text": "once", "request_id": "a"})
        wait_until(lambda: len(tap.on("reply")) == 2)
        (marker,) = tap.on("events/marker")
        tap.send("control/resend", {"from_seq": 0, "reply_topic": "ivt/main/resend/me"})
        assert tap.wait("resend/me", lambda event: event["seq"] == marker["seq"]) == marker
        assert [e["seq"] for e in tap.on("resend/me")][: marker["seq"]] == [*range(marker["seq"])]
        tap.send("control/resend", {"from_seq": marker["seq"]})
        assert wait_until(lambda: tap.on("events/marker")[1:]) == [marker]


def test_a_new_run_is_not_a_hole(mosquitto, short_file):
    where = "--broker", mosquitto.url
    whole = classified(short_file)
    replay = "replay", short_file, "--speed", "max", "--linger", 0, *where
    assert ivt(*replay).returncode == 0
    with Running("listen", *where) as listen:
        listen.says("Listening")
        for _ in range(2):
            assert ivt(*replay).returncode == 0
        wait_until(lambda: len(listen.lines) == 2 * len(whole))
        assert listen.stop() == 0 and essence(listen.lines) == whole * 2
