"""Ordinary trouble gets one message from each command on files, and leaves no file behind."""

import gzip
import signal
import sys
from pathlib import Path

import pytest

from ivt_stream.sources.simulation import simulate
from tools.support.live import Running
from tools.support.programs import wait_until
from tools.support.tables import refuse, save, slim, succeed

LONG = "n" * 300
COMMANDS = [
    ("classify", "--events"),
    ("convert", "--output"),
    ("report", "--output"),
    ("evaluate", "--save"),
    pytest.param("plot", "--output", marks=pytest.mark.slow),
]
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit or signal")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(slim(simulate(3, 60)), Path("a.tsv"))


def files():
    return sorted(path.name for path in Path().rglob("*") if path.is_file())


@pytest.mark.parametrize(("command", "flag"), COMMANDS)
def test_a_name_that_is_too_long(command, flag):
    assert "too long" in refuse(command, "a.tsv", flag, f"{LONG}.png")
    assert "too long" in refuse(command, LONG, flag, "out.png")
    assert files() == ["a.tsv"]


@posix
@pytest.mark.parametrize(("command", "flag"), COMMANDS)
def test_a_disk_without_room(command, flag):
    import resource

    # The first time, libraries may want to write caches of their own.
    succeed(command, "a.tsv", flag, "first.png")
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        message = refuse(command, "a.tsv", flag, "out.png")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write out.png" in message and "too large" in message
    assert files() == before


@posix
@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_draft(tmp_path, name):
    # The long list of inputs keeps the command busy until it is stopped.
    inputs = [tmp_path / f"{number}.tsv" for number in range(1000)]
    for path in inputs:
        path.hardlink_to("a.tsv")
    with Running("classify", *inputs, "--events", tmp_path / "events.txt") as running:
        wait_until(lambda: list(tmp_path.glob(".*.part")), "the draft")
        assert running.stop(signal.Signals[name]) == 128 + signal.Signals[name]
        assert "Traceback" not in running.stderr
    assert {Path(file).suffix for file in files()} == {".tsv"}


@pytest.mark.parametrize(("command", "flag"), COMMANDS)
def test_a_gzipped_input(command, flag):
    Path("b.tsv.gz").write_bytes(gzip.compress(Path("a.tsv").read_bytes()))
    Path("out").mkdir()
    succeed(command, "b.tsv.gz", flag, "out")
    names = [path.name for path in Path("out").iterdir()]
    assert names and not any(".tsv" in Path(name).stem for name in names)
