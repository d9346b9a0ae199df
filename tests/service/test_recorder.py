import json
import shutil
import sys

import numpy as np
import pandas
import pytest

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats import runs
from ivt_stream.formats.read.reader import open_table
from ivt_stream.items import Mark
from ivt_stream.outputs import recording
from ivt_stream.outputs.recorder import Recorder
from ivt_stream.samples import Break
from tools.support.by_hand import ByHand
from tools.support.live import Running, Tap, classified, essence, finals
from tools.support.programs import ROOT, wait_until
from tools.support.rehearsal import Rehearsal

BOX = {"name": "box", "shape": "rectangle", "x": 0.4, "y": 0, "width": 0.2, "height": 1}


def table(folder, name):
    return pandas.read_csv(folder / f"{name}.tsv", sep="\t")


def recorded_events(folder):
    return list(map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines()))


def test_it_never_overwrites(tmp_path):
    Recorder(tmp_path / "run", {}, {}).close()
    with pytest.raises(UserError, match="cannot record"):
        Recorder(tmp_path / "run", {}, {})
    assert (tmp_path / "run" / "run.json").exists()


async def test_a_fast_source_is_recorded_whole_in_batches_of_bounded_size(tmp_path, monkeypatch):
    sizes, write_soon = [], Recorder.write_soon

    def measured(recorder, entries):
        sizes.append(sum(entry.nbytes for entry in entries if isinstance(entry, np.ndarray)))
        write_soon(recorder, entries)

    monkeypatch.setattr(Recorder, "write_soon", measured)
    monkeypatch.setattr(recording, "BATCH_BYTES", 20_000)
    async with Rehearsal(record=tmp_path) as run:
        await run.until(10_000_000)
    (folder,) = tmp_path.iterdir()
    assert len(sizes) > 5 and max(sizes) < 40_000
    assert len(table(folder, "samples")) == len(run.samples)


def test_a_recording_stands_alone(shared_mosquitto, tmp_path):
    with ByHand(shared_mosquitto, record=tmp_path, aois=[BOX], start_us=5_000_000) as run:
        run.look([0] * 50)
        run.do("start_trial", name="=a", variables={"size": 4}, aois=[{**BOX, "name": "own"}])
        run.look([0] * 50)
        run.do("marker", text='two\nlines\t"quoted"')
        run.do("update_aois", aois=[{"name": "own", "x": 0.5}])
        run.feed(Break())
        run.look([5] * 50)
        run.do("end_trial", variables={"key": "-left"})
        published = run.finish()
    (folder,) = tmp_path.iterdir()
    assert recorded_events(folder) == published
    assert classified(folder) == essence(published)
    assert table(folder, "samples")["time_us"].tolist() == list(range(5_000_000, 6_500_000, 10_000))
    assert table(folder, "markers").values.tolist() == [
        [5_990_000, 'two\nlines\t"quoted"', "client"]
    ]
    assert table(folder, "trials").values.tolist() == [[1, "'=a", 5_490_000, 6_490_000, True]]
    assert table(folder, "trial_variables")["value"].tolist() == ["4", "'-left"]
    assert table(folder, "areas")[["time_us", "change", "aoi", "x_mm"]].values.tolist() == [
        [5_000_000, "set", "box", 200],
        [5_490_000, "set", "own", 200],
        [5_990_000, "move", "own", 250],
        [6_490_000, "set", "box", 200],
    ]
    assert table(folder, "clock")["unix_us"].iloc[-1] > published[0]["sent_unix_us"]
    assert sorted(path.name for path in folder.iterdir()) == sorted(runs.FILES)


@pytest.mark.slow
def test_the_largest_config_gives_a_recording_that_opens(shared_mosquitto, tmp_path):
    ring = [[round(0.5 + 0.1 * np.cos(n), 3), round(0.5 + 0.1 * np.sin(n), 3)] for n in range(26)]
    aois = [{"name": str(n), "shape": "polygon", "points": ring} for n in range(2000)]
    with ByHand(shared_mosquitto, record=tmp_path, aois=aois) as run:
        run.look([15] * 20)
        published = run.finish()
    (folder,) = tmp_path.iterdir()
    assert (folder / "settings.toml").stat().st_size > 2**20
    assert classified(folder) == essence(published)


@pytest.mark.parametrize("deleted", [True, False])
def test_a_folder_that_vanishes_is_an_alarm_and_a_bad_end(shared_mosquitto, tmp_path, deleted):
    with ByHand(shared_mosquitto, record=tmp_path / "runs") as run:
        (folder,) = (tmp_path / "runs").iterdir()
        shutil.rmtree(folder) if deleted else folder.rename(tmp_path / "elsewhere")
        run.look([0] * 20)
        status = run.wait("status", lambda status: status["alarms"])
        assert (status["alarms"][0]["name"], status["recording"]) == ("recording", not deleted)
        with pytest.raises(UserError, match="deleted" if deleted else "moved"):
            run.finish()
        detail = run.tap.finished(run.stream)["detail"]
        assert ("deleted" if deleted else "moved") in detail and str(tmp_path) not in detail


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_a_run_of_each_format_gives_the_events_that_it_published(name):
    """These folders stand for what users have recorded. They are never to be made again."""
    folder = ROOT / "tests" / "service" / name
    published = map(json.loads, (folder / "events.jsonl").read_text("utf-8").splitlines())

    def outline(events):
        return [(end["type"], end["start_us"], end["end_us"]) for end in finals(events)]

    published, again = list(published), classified(folder)
    assert outline(again) == outline(published)
    for then, now in zip(finals(published), finals(again), strict=True):
        assert set(then.get("aois", ())) <= set(now.get("aois", ()))
    assert {e["aoi"] for e in again if "aoi" in e} == {e["aoi"] for e in published if "aoi" in e}
    items = next(open_table(folder, Settings()).recordings()).items()
    texts = [event["text"] for event in published if event["type"] == "marker"]
    assert [item.text for item in items if isinstance(item, Mark)] == texts != []


if sys.platform == "linux":
    from resource import RLIM_INFINITY, RLIMIT_FSIZE

    @pytest.mark.slow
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
