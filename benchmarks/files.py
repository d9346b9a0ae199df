"""The commands on files, as whole processes on simulated recordings. Needs Linux or macOS.

IVT_PEER_PYTHON names a Python that has pymovements. Python's bytecode cache must be allowed, or
start-up takes several times as long.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.report import Row, main
from ivt_stream.sources.simulation import DISTANCE_MM, HEIGHT_MM, WIDTH_MM, simulate
from tools.support.programs import IVT
from tools.support.tables import pro_lab, slim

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

#: pymovements reads only the times and both eyes' points, and takes a millimetre for a pixel.
PYMOVEMENTS = """
import sys, polars as pl, pymovements as pm
source, target = sys.argv[1:3]
rate_hz, width_mm, height_mm, distance_mm = map(float, sys.argv[3:])
screen_px, screen_cm = (int(width_mm), int(height_mm)), (width_mm / 10, height_mm / 10)
points = [f"gaze_{side}_{axis}_mm" for side in ("left", "right") for axis in "xy"]
options = {"separator": "\\t", "columns": ["time_us", *points]}
"""
WITH_ITS_GAZE_CLASS = """
experiment = pm.Experiment(*screen_px, *screen_cm, distance_mm / 10, "upper left", rate_hz)
gaze = pm.gaze.from_csv(
    source, experiment, time_column="time_us", time_unit="us", pixel_columns=points,
    read_csv_kwargs=options,
)
gaze.pix2deg()
gaze.pos2vel()
gaze.detect("ivt", velocity_threshold=30, minimum_duration=60)
assert len(gaze.events.frame)
gaze.events.frame.write_parquet(target)
"""
WITH_ITS_NUMPY_FUNCTIONS = """
from pymovements.transforms.numpy import pix2deg, pos2vel
means = pl.mean_horizontal(points[::2]), pl.mean_horizontal(points[1::2])
pixels = pl.read_csv(source, **options).select(means).to_numpy()
degrees = pix2deg(pixels, screen_px, screen_cm, distance_mm / 10, "upper left")
events = pm.events.ivt(
    pos2vel(degrees, sampling_rate=rate_hz),
    minimum_duration=round(0.06 * rate_hz), velocity_threshold=30,
)
assert len(events.frame)
events.frame.write_parquet(target)
"""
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


def write(path, tables):
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            table.write_csv(file, separator="\t", include_header=not number)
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
        f"{ours.seconds:.2f} s ({ratio:.2f} times), {ours.peak_mb:.0f} MB",
        f"{floor_name}: {floor.seconds:.2f} s, {floor.peak_mb:.0f} MB",
        f"at most {limit} times" if limit else "",
        ratio <= limit if limit else None,
    )


def measure(quick):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from _to_fixations(folder, quick)
        yield from _export(folder, quick)


def _to_fixations(folder, quick):
    gaze, events, runs = folder / "gaze.tsv", folder / "events.tsv", 1 if quick else 3
    classify = *IVT, "classify", gaze, "--force", "--events", events
    sizes = [(5, 1200)] if quick else [(1, 60), (30, 300), (60, 1200)]
    for minutes, rate_hz in sizes:
        write(gaze, map(slim, parts(minutes * 60 * rate_hz, rate_hz)))
        # The very first run may have to compile.
        ours, what = cost(*classify, runs=max(runs, 2)), f"{minutes} min at {rate_hz} Hz"
        yield from _beside_pymovements(what, ours, gaze, rate_hz, runs, minutes == 60)
    floor = cost(sys.executable, "-c", POLARS, gaze, runs=runs)
    yield ratio_row(f"`classify --events`, {what}", ours, floor, "Polars only parsing", None)
    sweep = cost(*IVT, "evaluate", gaze, *SWEEP, runs=1)
    yield ratio_row(f"`evaluate` of 50 settings, {what}", sweep, ours, "`classify`", None)


def _beside_pymovements(what, ours, gaze, rate_hz, runs, has_target):
    what, own = f"from a file to its fixations, {what}", f"{ours.seconds:.2f} s"
    if not (python := os.environ.get("IVT_PEER_PYTHON")):
        yield Row(what, own, "set IVT_PEER_PYTHON to run pymovements")
        return
    words = gaze, gaze.with_name("peer.parquet"), rate_hz, WIDTH_MM, HEIGHT_MM, DISTANCE_MM
    for name, script, target in (
        ("pymovements", WITH_ITS_GAZE_CLASS, has_target),
        ("Polars and pymovements' NumPy functions", WITH_ITS_NUMPY_FUNCTIONS, False),
    ):
        peer = cost(python, "-c", PYMOVEMENTS + script, *words, runs=runs)
        times = peer.seconds / ours.seconds
        yield Row(
            what,
            f"{own} ({times:.1f} times as fast), {ours.peak_mb:.0f} MB",
            f"{name}: {peer.seconds:.2f} s, {peer.peak_mb:.0f} MB",
            "at least 4 times as fast" if target else "",
            times >= 4 if target else None,
        )


def _export(folder, quick):
    count, runs = (50_000, 1) if quick else (500_000, 3)
    export, out = write(folder / "gaze.tsv", wide_exports(count, 300)), folder / "out.tsv"
    floor = cost(sys.executable, "-c", POLARS_WRITES, export, out, runs=runs)
    ours = cost(*IVT, "classify", export, "--force", "--output", out, runs=runs)
    what = f"`classify --output`, an export of {count:,} rows and 100 columns"
    yield ratio_row(what, ours, floor, "Polars reading and writing", None)


if __name__ == "__main__":
    main(measure)
