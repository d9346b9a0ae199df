"""The schemas and the settings page match the code, and the schemas match what is published."""

import json
from collections import Counter

import jsonschema
import numpy as np
import pytest

from ivt_stream.client import BlockingClient
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.sources.simulation import simulate
from tools.generate import documents
from tools.support.live import Running, Tap
from tools.support.programs import ROOT, wait_until


def test_they_are_up_to_date():
    made = dict(documents())
    stale = [name for name, text in made.items() if (ROOT / name).read_text("utf-8") != text]
    assert not stale, "run python -m tools.generate"
    assert len(list(ROOT.glob("docs/schemas/*"))) == len(made) - 1


def through_a_study(url, folder):
    """Makes the demo and a client send every message that has to do with a study."""
    flags = "--no-monitor", "--speed", 8, "--record", folder, "--broker", url
    everywhere = {"name": "all", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 1}
    with Running("demo", *flags) as demo:
        demo.says("Publishing")
        with BlockingClient(url) as gaze:
            gaze.wait_for_fixation()
            gaze.start_session("p")
            for procedure in (gaze.calibrate, gaze.validate):
                procedure(lambda x, y: None, 2)
            gaze.check_drift(lambda x, y: None)
            with gaze.trial("t", {"a": 1}, [{**everywhere, "on_cross": True}]):
                gaze.update_aois([{"name": "all", "x": 0.4}])
                gaze.wait_for_fixation("all")
                wait_until(gaze.position)
            gaze.look_at(None)
            gaze.request("shared", {})
            gaze.request("alive", {})
            gaze.end_session()
        assert demo.stop() == 0


@pytest.mark.slow
def test_every_message_that_is_published_fits_its_schema(mosquitto, tmp_path):
    noisy = simulate(150, 120, seed=2, noise_deg=0.3)
    slower_and_earlier = simulate(10, 60, seed=3)
    with (path := tmp_path / "all.tsv").open("wb") as file:
        writer = SlimWriter(file)
        writer.write(noisy.setup)
        writer.write(np.concatenate([noisy.samples, slower_and_earlier.samples]))
    words = "replay", path, "--speed", 40, "--loop", "--history-events", 1000
    with Tap(mosquitto.port) as tap, Running(*words, "--broker", mosquitto.url) as replay:
        replay.says("Publishing")
        with BlockingClient(mosquitto.url) as client:
            left = {"x": 0, "y": 0, "width": 0.5, "height": 1}
            client.set_aois([{"name": "left", "shape": "rectangle", **left}])
            client.mark("text").result()
        for kind in ("rate_change", "aoi_dwell", "aoi_exit", "retract", "unclassified_end"):
            tap.wait(f"events/{kind}")
        tap.send("control/resend", {"from_seq": 0, "to_seq": 1})
        tap.wait("events/events_lost")
        replay.process.kill()
        tap.wait("status", lambda status: status["state"] == "offline")
        through_a_study(mosquitto.url, tmp_path / "runs")
    schemas = {p.stem: json.loads(p.read_text("utf-8")) for p in ROOT.glob("docs/schemas/*.json")}
    checkers = {name: jsonschema.Draft202012Validator(s) for name, s in schemas.items()}
    counts = Counter()
    for message in tap.received:
        rest, value = message.topic.split("/", 2)[2], json.loads(message.payload)
        assert b"NaN" not in message.payload and b"Infinity" not in message.payload
        name = rest.replace("/", "_") if rest.startswith("control/") else value["type"]
        if counts[name] < 30:
            checkers[name].validate(value)
        assert value.keys() <= schemas[name]["properties"].keys()
        counts[name] += 1
    assert counts.keys() == schemas.keys()
