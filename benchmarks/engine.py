"""The engine through its Python API. Speeds are the least CPU time of several runs."""

import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.engine_peers import ask, pymovements_seconds
from benchmarks.report import Row, main
from ivt_stream.engine import Channels, Engine, Eye, FilterSettings, Setup, make_samples
from ivt_stream.messages.events import FixationEnd
from ivt_stream.sources.simulation import DISTANCE_MM, SCREEN, simulate
from tools.support.coded import messages_of, read_recordings

REPEATS = 5


def least_seconds(make_engine, work):
    took = []
    for _ in range(REPEATS):
        engine = make_engine()
        began = time.process_time()
        work(engine)
        took.append(time.process_time() - began)
    return min(took)


def _single_rows(count):
    simulated = simulate(count / 1200, 1200, seed=21)
    rows = [(time_us, left, right) for time_us, _, left, right in simulated.samples.tolist()]

    def push(engine):
        for row in rows:
            if events := engine.push(*row):
                list(events)

    for preset, most_us in (("prolab-fixation", 2), ("adaptive", 4)):
        make_engine = partial(Engine, simulated.setup, FilterSettings(preset=preset))
        each_us = least_seconds(make_engine, push) / count * 1e6
        what = f"one sample through `push` with its messages, `{preset}`"
        yield Row(what, f"{each_us:.2f} µs", "", f"under {most_us} µs", each_us < most_us)


def _block_seconds(setup, samples, preset):
    make_engine = partial(Engine, setup, FilterSettings(preset=preset))
    return least_seconds(make_engine, lambda engine: engine.push_block(samples).finals)


def _block_rows(rate_hz, count):
    # With more noise, pymovements' unsmoothed velocity finds hardly a fixation at 1200 Hz.
    simulated = simulate(count / rate_hz, rate_hz, seed=22, noise_deg=0.01)
    samples, what = simulated.samples, f"a block of {count:,} samples at {rate_hz} Hz"
    seconds = _block_seconds(simulated.setup, samples, "prolab-fixation")
    yield Row(f"{what}, both eyes with openness", f"{count / seconds / 1e6:.1f} million a second")

    # The same input as the peer gets: one eye's points, and a distance.
    x_mm, y_mm = samples["left"]["gaze_x_mm"], samples["left"]["gaze_y_mm"]
    one_eye = make_samples(samples["time_us"], Eye(x_mm, y_mm, np.nan, np.nan, DISTANCE_MM))
    seconds = _block_seconds(
        Setup(rate_hz, SCREEN, Channels(right=False, eye_xy=False)), one_eye, "strict"
    )
    peer_seconds = ask(
        pymovements_seconds,
        np.column_stack([x_mm, y_mm]) * SCREEN.width_px / SCREEN.width_mm,
        rate_hz=rate_hz,
        screen_px=(SCREEN.width_px, SCREEN.height_px),
        screen_cm=(SCREEN.width_mm / 10, SCREEN.height_mm / 10),
        distance_cm=DISTANCE_MM / 10,
        repeats=REPEATS,
    )
    what, ours = f"{what}, `strict`, one eye", f"{count / seconds / 1e6:.1f} million a second"
    if peer_seconds:
        ratio = peer_seconds / seconds
        beside = f"pymovements: {count / peer_seconds / 1e6:.1f} million a second"
        yield Row(what, f"{ours}, {ratio:.1f} times the peer", beside, "2 times", ratio >= 2)
    else:
        yield Row(what, ours, "set IVT_PEER_PYTHON to run pymovements")


def _latency_row():
    what = "`fixation_end` after the fixation's end, Pro Lab"
    if not (root := os.environ.get("IVT_RECORDINGS")):
        return Row(what, "not run: set IVT_RECORDINGS")
    inputs = list(read_recordings(Path(root, "prolab")))
    bounded, lifted = (
        np.percentile(
            [
                (message.decided_us - message.end_us) / 1000
                for _, setup, samples in inputs
                for message in messages_of(setup, samples, settings)
                if isinstance(message, FixationEnd)
            ],
            [50, 95, 100],
        )
        for settings in (FilterSettings(), FilterSettings(max_latency_ms=math.inf))
    )
    text = "median {:.0f}, p95 {:.0f}, max {:.0f} ms".format
    beside = f"bound lifted: {text(*lifted)}"
    return Row(what, text(*bounded), beside, "median under 80 ms", bool(bounded[0] < 80))


def _start_row():
    command = [sys.executable, "-c", "from ivt_stream.engine import warm_up; warm_up()"]
    took = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True)
            took.append(time.perf_counter() - began)
    what = "importing and compiling the engine, first run"
    return Row(what, f"{took[0]:.1f} s", f"later runs: {took[1]:.1f} s")


def measure(quick):
    yield from _single_rows(60_000 if quick else 240_000)
    for rate_hz in (60, 300, 1200):
        yield from _block_rows(rate_hz, 200_000 if quick else 1_000_000)
    if not quick:
        yield from _block_rows(300, 5_000)
    yield _latency_row()
    if not quick:
        yield _start_row()


if __name__ == "__main__":
    main(measure)
