"""What an experiment script pays and gets in its frame loop, at 1200 Hz.

The stand-in tracker stamps each sample with `perf_counter` as it calls back, so a sample's age is
read from its `time_us`. Recording and the monitor are on.
"""

import asyncio
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import count
from time import perf_counter

import numpy as np

from benchmarks.latency import tracked
from benchmarks.report import Row, main
from ivt_stream.client import BlockingClient, Client
from tools.support.frames import frame_loop
from tools.support.live import Embedded
from tools.support.programs import ROOT, Mosquitto, wait_until

RATE_HZ = 1200
HALF_INTERVAL_MS = 500 / RATE_HZ
LOOPS = {"busy": True, "sleeping": False}
DOT = {"name": "dot", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.1}


@contextmanager
def streaming(kind):
    with (
        kind() as broker,
        tempfile.TemporaryDirectory() as folder,
        tracked(broker, RATE_HZ, 3600, folder).says("Publishing") as run,
    ):
        yield broker.url
        run.stop()


def spread(values_ms):
    p50, p99 = np.percentile(values_ms, [50, 99])
    return p50, p99, f"p50 {p50:.3f} ms, p99 {p99:.3f} ms"


def durations_ms(frames):
    return [(after_s - before_s) * 1000 for before_s, after_s, _, _ in frames]


def position(client, broker_name, seconds):
    before_s = perf_counter()
    client.position()
    yield Row(
        f"The first `position()`, {broker_name}", f"{(perf_counter() - before_s) * 1e3:.1f} ms"
    )
    for loop_name, busy in LOOPS.items():
        frames = frame_loop(client.position, seconds, busy)
        ages = [(after_s * 1e6 - at.time_us) / 1000 for _, after_s, _, at in frames if at]
        p50, p99, text = spread(ages)
        has_target = busy and broker_name == "Mosquitto"
        yield Row(
            f"Age of `position()`, {loop_name} 60 Hz loop, {broker_name}",
            text,
            f"half a sample interval: {HALF_INTERVAL_MS:.3f} ms",
            "p50 at most 0.4 ms more; p99 at most 2.5 ms" * has_target,
            bool(p50 <= HALF_INTERVAL_MS + 0.4 and p99 <= 2.5) if has_target else None,
        )
        if not busy:
            p50, _, text = spread(durations_ms(frames))
            what = f"A call of `position()`, sleeping loop, {broker_name}"
            yield Row(what, text, target="p50 at most 0.1 ms", met=bool(p50 <= 0.1))


def calls(client, seconds):
    client.set_aois([DOT])
    numbers, open_trials = count(), []

    def start_or_end_a_trial():
        if open_trials:
            open_trials.pop().__exit__(None)
        else:
            variables = {"number": next(numbers), "set_size": 8, "colour": "red"}
            open_trials.append(client.trial("search", variables, [DOT]).__enter__())

    ways = {
        "mark": lambda: client.mark("frame"),
        "update_aois": lambda: client.update_aois([{"name": "dot", "x": next(numbers) % 99 / 99}]),
        "trial": start_or_end_a_trial,
    }
    for loop_name, busy in LOOPS.items():
        for name, call in ways.items():
            _, p99, text = spread(durations_ms(frame_loop(call, seconds, busy, rate_hz=120)))
            client.request("alive", timeout=120)  # Its answer comes after all the others.
            what = f"A call of `{name}`, {loop_name} 120 Hz loop"
            yield Row(what, text, target="p99 at most 0.1 ms", met=bool(p99 <= 0.1))


def crossings(url, seconds):
    size = {"shape": "rectangle", "width": 0.1, "height": 1, "on_cross": True}
    stripes = [{"name": str(n), "x": n / 10, "y": 0, **size} for n in range(10)]

    def delays_ms(events):
        return [perf_counter() * 1000 - e.time_us / 1000 for e in events if e.type == "aoi_cross"]

    async def iterate():
        async with Client(url) as client:
            await client.set_aois(stripes)
            delays, end_s = [], perf_counter() + seconds
            while perf_counter() < end_s:
                delays += delays_ms([await anext(client)])
            return delays

    def poll():
        with BlockingClient(url) as client:
            delays, end_s = [], perf_counter() + seconds
            while perf_counter() < end_s:
                delays += delays_ms(client.poll())
            return delays

    for name, delays in [("`async for`", asyncio.run(iterate())), ("`poll()`", poll())]:
        p50, _, text = spread(delays)
        what = f"From the sample that crossed to `aoi_cross` in {name}"
        yield Row(what, f"{text}, over {len(delays)}", target="p50 under 1 ms", met=bool(p50 < 1))


def importing(repeats):
    def seconds(statement):
        code = f"import time; s = time.perf_counter(); {statement}; print(time.perf_counter() - s)"
        return float(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))

    statements = (
        "import ivt_stream.client",
        "import ivt_stream.client; ivt_stream.client.Client()",
        "import aiomqtt, msgspec",
    )
    ours, made, floor = np.median([list(map(seconds, statements)) for _ in range(repeats)], axis=0)
    yield Row(
        "`import ivt_stream.client`",
        f"{ours:.3f} s; with making a client {made:.3f} s",
        f"aiomqtt and msgspec alone: {floor:.3f} s",
        "at most 0.15 s",
        bool(ours <= 0.15),
    )


def measure(quick):
    seconds = 3 if quick else 20
    with streaming(Mosquitto) as url:
        yield from crossings(url, seconds)
        with BlockingClient(url) as client:
            wait_until(client.now_us)
            yield from calls(client, seconds * 2 / 3)
            yield from position(client, "Mosquitto", seconds)
    with streaming(Embedded) as url, BlockingClient(url) as client:
        wait_until(client.now_us)
        yield from position(client, "embedded broker", seconds)
    yield from importing(3 if quick else 9)


if __name__ == "__main__":
    main(measure)
