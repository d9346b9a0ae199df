"""The commands on files, as whole processes on simulated recordings. Needs Linux or macOS.

Python's bytecode cache must be allowed, or start-up takes several times as long.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.accuracy import peer_command, save_for_peer
from benchmarks.report import Row, main
from ivt_stream.sources.simulation import simulate
from tests.formats.tables import pro_lab, slim
from tests.support.programs import IVT

#: A child inherits its parent's peak memory, so a small process starts the measured one.
LAUNCHER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024)]))
"""
POLARS = "import sys, polars; table = polars.read_csv(sys.argv[1], separator='\\t')"
POLARS_WRITES = POLARS + "; table.write_csv(sys.argv[2], separator='\\t')"
SWEEP = ("--sweep", "threshold=20,25,30,35,40,50,60,70,85,100", "--sweep", "window=10,15,20,30,40")


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def cost(*words, runs=3):
    """The quickest of some runs."""
    costs = []
    for _ in range(runs):
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, *map(str, words)], capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(done.stderr)
        costs.append(Cost(*json.loads(done.stdout)))
    return min(costs)


def parts(count, rate_hz):
    size = 120_000
    for first in range(0, count, size):
        seconds, start_us = min(size, count - first) / rate_hz, round(first * 1e6 / rate_hz)
        yield simulate(seconds, rate_hz, seed=900 + first // size, start_us=start_us)


def write(path, tables, **options):
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            table.write_csv(file, separator="\t", include_header=not number, **options)
    return path


def wide_exports(count, rate_hz):
    """As Pro Lab exports with everything ticked: 100 columns of texts, constants and measures."""
    rng = np.random.default_rng(0)
    for number, made in enumerate(parts(count, rate_hz)):
        table = pro_lab(made)[bool(number) :]
        fillers = [
            pl.lit("Study 2, day 14"),
            pl.lit(12.3),
            pl.lit(None, pl.String),
            pl.Series(rng.normal(0, 1, len(table)).round(4)),
            pl.Series(rng.integers(0, 2000, len(table))),
        ]
        yield table.with_columns(**{f"Other {n}": fillers[n % 5] for n in range(100 - table.width)})


def ratio_row(what, ours, floor, floor_name, limit):
    ratio = ours.seconds / floor.seconds
    return Row(
        what,
        f"{ours.seconds:.2f} s ({ratio:.1f} times), {ours.peak_mb:.0f} MB",
        f"{floor_name}: {floor.seconds:.2f} s, {floor.peak_mb:.0f} MB",
        f"at most {limit} times" if limit else "",
        ratio <= limit if limit else None,
    )


def measure(quick):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _long_recordings(folder, quick)
        yield from _exports(folder, quick)
        yield from _beside_the_peer(folder, quick)


def _long_recordings(folder, quick):
    minutes, runs = (15, 1) if quick else (60, 3)
    gaze, out = folder / "gaze.tsv", ("--force", "--output", folder / "out.tsv")
    classify = *IVT, "classify", gaze, "--force", "--events", folder / "events.tsv"
    costs = []
    sizes = (1, 60), (10, 300), (6, 1200), (minutes, 1200)
    for place, (length, rate_hz) in enumerate(sizes, 1):
        write(gaze, map(slim, parts(length * 60 * rate_hz, rate_hz)))
        # The very first run may have to compile.
        costs.append(cost(*classify, runs=max(runs, 2)))
        floor = cost(sys.executable, "-c", POLARS, gaze, runs=runs)
        what, limit = f"{length} min at {rate_hz} Hz", 3 * (place == len(sizes))
        yield ratio_row(f"`classify --events`, {what}", costs[-1], floor, "Polars parsing", limit)
    tenth, whole = costs[-2:]
    yield Row(
        f"peak memory of `classify --events`, {what}",
        f"{whole.peak_mb:.0f} MB",
        f"6 min: {tenth.peak_mb:.0f} MB",
        "under 400 MB, and flat (within 15 %)",
        whole.peak_mb < min(400, 1.15 * tenth.peak_mb),
    )
    for name, words in {
        "`evaluate`": ("evaluate", gaze),
        "`evaluate` with a sweep of 50 settings": ("evaluate", gaze, *SWEEP),
        "`convert`": ("convert", gaze, *out),
        "`plot`": ("plot", gaze, "--force", "--output", folder / "plot.png"),
    }.items():
        yield ratio_row(f"{name}, {what}", cost(*IVT, *words, runs=runs), whole, "`classify`", 5)


def _exports(folder, quick):
    count, runs = (100_000, 1) if quick else (500_000, 3)
    export, out = folder / "gaze.tsv", folder / "out.tsv"
    for commas in (False, True):
        write(export, wide_exports(count, 300), decimal_comma=commas)
        script = POLARS_WRITES.replace("[1],", f"[1], decimal_comma={commas},")
        floor = cost(sys.executable, "-c", script, export, out, runs=runs)
        ours = cost(*IVT, "classify", export, "--force", "--output", out, runs=runs)
        what = f"`classify --output`, {count:,} rows of 100 columns" + ", decimal commas" * commas
        yield ratio_row(what, ours, floor, "Polars reading and writing", 2)


def _beside_the_peer(folder, quick):
    count = 10_000 if quick else 200_000
    gaze, out = folder / "gaze.tsv", folder / "out.tsv"
    save_for_peer(pl.concat(map(slim, parts(count, 300))), gaze)
    ours = cost(*IVT, "classify", gaze, "--force", "--output", out)
    what = f"`classify --output`, {count:,} samples"
    if not (command := peer_command(gaze, out)):
        yield Row(what, f"{ours.seconds:.2f} s", "set IVT_PEER_PYTHON to run tobii-ivt-filter")
        return
    peer = cost(*command, runs=1)
    times = peer.seconds / ours.seconds
    yield Row(
        what,
        f"{ours.seconds:.2f} s ({times:.0f} times as fast)",
        f"tobii-ivt-filter: {peer.seconds:.1f} s",
        "" if quick else "at least 100 times as fast",
        None if quick else times >= 100,
    )


if __name__ == "__main__":
    main(measure)
