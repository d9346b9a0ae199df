import json
import sys

import numpy as np
import pytest

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.reader import open_table
from ivt_stream.messages.state import SourceInfo
from ivt_stream.service.recorder import Recorder
from ivt_stream.sources.simulation import simulate
from tests.support.live import Running, Tap, classified, essence
from tests.support.programs import ROOT, wait_until

MADE = simulate(1, 120, blinks_per_minute=0, dropouts_per_minute=0)


def recorder(folder):
    return Recorder(folder, MADE.setup, SourceInfo("simulation", "s", None), {})


def test_it_never_overwrites(tmp_path):
    recorder(tmp_path / "run").close()
    assert json.loads((tmp_path / "run" / "run.json").read_text())["format_version"] == 1
    with pytest.raises(UserError, match="cannot record"):
        recorder(tmp_path / "run")


def test_openness_joins_its_sample_whether_it_comes_before_or_after(tmp_path):
    samples, writer = MADE.samples.copy(), recorder(tmp_path / "run")
    samples["device_us"] = np.arange(120) * 8333
    for index in range(120):
        if index % 2:
            writer.openness.add(index * 8333, index, -1)
        writer.put(samples[index : index + 1].copy())
        if index:
            writer.write_soon()
        if not index % 2:
            writer.openness.add(index * 8333, index, -1)
    writer.close()
    recordings = open_table(tmp_path / "run", Settings()).recordings()
    read = np.concatenate([i for i in next(recordings).items() if isinstance(i, np.ndarray)])
    assert read["left"]["openness_mm"].tolist() == list(range(120))


def test_a_run_in_format_1_gives_the_events_that_it_published():
    """This folder stands for what users have recorded. It is never to be made again."""
    folder = ROOT / "tests" / "service" / "format_1"
    published = map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines())

    def outline(events):
        ends = [event for event in events if event["type"].endswith("_end")]
        return [(end["type"], end["start_us"], end["end_us"], end.get("aois")) for end in ends]

    assert outline(classified(folder)) == outline(essence(published))


if sys.platform == "linux":
    from resource import RLIM_INFINITY, RLIMIT_FSIZE

    @pytest.mark.parametrize("freed", [True, False])
    def test_a_full_disk_is_an_alarm_and_the_stream_goes_on(mosquitto, short_file, tmp_path, freed):
        """The system's limit on file size makes writes fail half way, as a full disk does."""
        words = "replay", short_file, "--loop", "--speed", 4, "--record", tmp_path
        with Tap(mosquitto.port) as tap, Running(*words, "--broker", mosquitto.url) as replay:
            replay.says("Publishing").process.rlimit(RLIMIT_FSIZE, (50_000, RLIM_INFINITY))
            full = tap.wait("status", lambda s: "recording" in [a["name"] for a in s["alarms"]])
            tap.wait("events/+", lambda event: event["seq"] > full["next_seq"] + 20)
            if freed:
                replay.process.rlimit(RLIMIT_FSIZE, (RLIM_INFINITY, RLIM_INFINITY))
                wait_until(lambda: "recording" not in str(tap.on("status")[-1]["alarms"]))
            assert replay.stop() == (not freed)
            assert ("lacks its end" in replay.stderr) != freed
            tap.finished()
        (folder,) = tmp_path.iterdir()
        assert classified(folder) == essence(tap.on("events/+")) if freed else classified(folder)
