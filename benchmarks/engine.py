"""The engine through its Python API. Speeds are the least CPU time of several runs."""

import math
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.engine_peers import ask, pymovements_seconds
from benchmarks.onsets import messages_of, recordings
from benchmarks.report import Row, main
from ivt_stream.config import Settings
from ivt_stream.engine import AreaEngine, Engine, FilterSettings
from ivt_stream.messages.events import FixationEnd
from ivt_stream.sources.simulation import DISTANCE_MM, SCREEN, simulate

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

    def serve(engine):
        for at, row in enumerate(rows):
            if events := engine.with_areas(engine.push(*row)):
                events.with_looks()
            if at % 24 == 0:
                engine.take_trace()

    each_us = least_seconds(lambda: Engine(simulated.setup), push) / count * 1e6
    what = "one sample through `push`, with early onsets and its messages"
    yield Row(what, f"{each_us:.2f} µs", "", "at most 4 µs", each_us <= 4)

    size = {"shape": "rectangle", "width": 1 / 40, "height": 1 / 25}
    grid = [{"name": str(n), "x": n % 40 / 40, "y": n // 40 / 25, **size} for n in range(1000)]
    none_us, many_us = (
        least_seconds(lambda s=settings: AreaEngine(simulated.setup, s, True, 50_000), serve)
        / count
        * 1e6
        for settings in (Settings(), Settings(aois=grid))
    )
    what = "the same as the service does it, with the trace and 1,000 areas"
    yield Row(what, f"{many_us:.2f} µs", f"no areas: {none_us:.2f} µs")


def _block_row(rate_hz, count):
    # With more noise, pymovements' unsmoothed velocity finds hardly a fixation at 1200 Hz.
    simulated = simulate(count / rate_hz, rate_hz, seed=22, noise_deg=0.01)
    samples = simulated.samples
    seconds = least_seconds(lambda: Engine(simulated.setup), lambda e: e.push_block(samples).finals)
    left, px_per_mm = samples["left"], SCREEN.width_px / SCREEN.width_mm
    peer_seconds = ask(
        pymovements_seconds,
        np.column_stack([left["gaze_x_mm"], left["gaze_y_mm"]]) * px_per_mm,
        rate_hz=rate_hz,
        screen_px=(SCREEN.width_px, SCREEN.height_px),
        screen_cm=(SCREEN.width_mm / 10, SCREEN.height_mm / 10),
        distance_cm=DISTANCE_MM / 10,
        repeats=REPEATS,
    )
    what, millions = f"a block of {count:,} samples at {rate_hz} Hz", count / seconds / 1e6
    yield Row(what, f"{millions:.1f} million a second", "", "at least 10 million", millions >= 10)
    if peer_seconds:
        beside = f"pymovements, one eye: {count / peer_seconds / 1e6:.1f} million a second"
        ratio = peer_seconds / seconds
        yield Row("the same", f"{ratio:.1f} times the peer", beside, "4 times", ratio >= 4)


def _latency_row():
    what, inputs = "`fixation_end` after the fixation's end, Pro Lab", list(recordings("prolab"))
    if not inputs:
        return Row(what, "not run: set IVT_RECORDINGS")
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
    text, most = "median {:.0f}, p95 {:.0f}, max {:.0f} ms".format, (80, 120, 300)
    beside = f"bound lifted: {text(*lifted)}"
    return Row(what, text(*bounded), beside, text(*most), bool((bounded <= most).all()))


def _start_row():
    command = [sys.executable, "-c", "from ivt_stream.engine import warm_up; warm_up()"]
    took = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True)
            took.append(time.perf_counter() - began)
    what = "importing and compiling the engine, first run"
    return Row(what, f"{took[0]:.1f} s", f"later runs: {took[1]:.1f} s", "under 20 s", took[0] < 20)


def measure(quick):
    yield from _single_rows(60_000 if quick else 240_000)
    for rate_hz in (60, 300, 1200):
        yield from _block_row(rate_hz, 200_000 if quick else 1_000_000)
    if not quick:
        yield from _block_row(300, 5_000)
    yield _latency_row()
    yield _start_row()


if __name__ == "__main__":
    main(measure)
