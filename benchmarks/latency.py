"""From the SDK's callback to a subscriber, beside a bare aiomqtt publish of the same bytes.

The stand-in tracker stamps each sample as it calls back, so an event's `decided_us` is that moment.
Gaze, quality, recording and the monitor are on. No page is open.
"""

import asyncio
import json
import socket
import sys
import tempfile
import time
from pathlib import Path

import aiomqtt
import numpy as np

from benchmarks.report import Row, main
from ivt_stream.client import BlockingClient
from tools.support.live import Embedded, Running, Tap
from tools.support.programs import Mosquitto, free_port
from tools.support.with_tracker import BINDINGS, COMMAND, environment


def tracked(broker, rate_hz, seconds, folder, binding=BINDINGS[0], thread=False):
    """`run`, with everything on."""
    words = "run", "--broker", broker.url, "--record", folder, "--consent-confirmed"
    monitor = "--monitor", "--monitor-port", free_port()
    env = environment(binding, thread=thread)
    return Running(f"{rate_hz}:{seconds}", *words, *monitor, command=COMMAND, env=env)


class Stopwatch(Tap):
    def __init__(self, port):
        super().__init__(port, "ivt/main/events/+")
        self.arrivals = []
        self.client.on_message = lambda _, __, message: self.arrivals.append(
            (time.perf_counter_ns() // 1000, message.topic, message.payload)
        )

    def delays_ms(self):
        """Without the events that only the end of the run closed."""
        events = [(at_us, json.loads(payload)) for at_us, _, payload in self.arrivals]
        last_us = events[-1][1]["decided_us"]
        delays = [at_us - e["decided_us"] for at_us, e in events if e["decided_us"] < last_us]
        return np.array(delays) / 1000


def ours(broker, rate_hz, seconds, areas=(), binding=BINDINGS[0]):
    with tempfile.TemporaryDirectory() as folder, Stopwatch(broker.port) as watch:
        with tracked(broker, rate_hz, seconds, folder, binding) as run:
            run.says("Publishing")
            if areas:
                with BlockingClient(broker.url) as client:
                    client.set_aois(areas)
            assert run.wait(seconds + 200) == 0, run.stderr
        return watch


def bare(broker, arrivals):
    with tempfile.TemporaryDirectory() as folder, Stopwatch(broker.port) as watch:
        script = [(at_us, topic, payload.decode()) for at_us, topic, payload in arrivals]
        (path := Path(folder, "script.json")).write_text(json.dumps(script))
        code = "from benchmarks.latency import publish; publish()"
        with Running(broker.port, path, command=[sys.executable, "-c", code]) as publisher:
            assert publisher.wait(1000) == 0, publisher.stderr
        return watch.delays_ms()


def publish():
    """The same messages at the same pace, each stamped just before its `publish`."""

    async def play(port, script):
        no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
        async with aiomqtt.Client("127.0.0.1", port, socket_options=no_delay) as client:
            shift_s = time.perf_counter() - script[0][0] / 1e6
            for at_us, topic, payload in script:
                head, tail = payload.split(f'"decided_us":{json.loads(payload)["decided_us"]}')
                await asyncio.sleep(at_us / 1e6 + shift_s - time.perf_counter())
                stamp = f'"decided_us":{time.perf_counter_ns() // 1000}'
                await client.publish(topic, head + stamp + tail, qos=1)

    asyncio.run(play(int(sys.argv[1]), json.loads(Path(sys.argv[2]).read_text())))


def through_poll(broker, seconds):
    """As an experiment script sees it, in a loop that never sleeps."""
    ages_ms = []
    with tempfile.TemporaryDirectory() as folder, tracked(broker, 1200, seconds, folder) as run:
        run.says("Publishing")
        with BlockingClient(broker.url, until_finished=True) as client:
            while not client.finished:
                for event in client.poll():
                    ages_ms.append((time.perf_counter_ns() // 1000 - event.decided_us) / 1000)
    return ages_ms[:-5]


def _row(what, delays_ms, floor_ms, percentile=None, times=None):
    def spread(values):
        p50, p99 = np.percentile(values, [50, 99])
        return f"p50 {p50:.2f} ms, p99 {p99:.2f} ms"

    cells = (
        what,
        f"{spread(delays_ms)}, {len(delays_ms)} events",
        f"bare publish: {spread(floor_ms)}",
    )
    if percentile is None:
        return Row(*cells)
    ratio = np.percentile(delays_ms, percentile) / np.percentile(floor_ms, percentile)
    return Row(
        *cells, f"p{percentile} at most {times} times; it is {ratio:.2f}", bool(ratio <= times)
    )


def measure(quick):
    seconds = 10 if quick else 60
    size = {"shape": "rectangle", "width": 1 / 40, "height": 1 / 25}
    grid = [{"name": str(n), "x": n % 40 / 40, "y": n // 40 / 25, **size} for n in range(1000)]
    with Mosquitto() as broker:
        watch = ours(broker, 1200, seconds)
        floor_ms = bare(broker, watch.arrivals)
        what = "Callback to subscriber, 1200 Hz, Mosquitto"
        yield _row(f"{what}, {BINDINGS[0]}", watch.delays_ms(), floor_ms, 99, 1.25)
        polled = through_poll(broker, seconds / 2)
        yield _row("The same to `poll()` in a busy loop", polled, floor_ms, 50, 1.2)
        if BINDINGS[0] != "TittaPy_v2":
            watch = ours(broker, 1200, seconds / 2, binding="TittaPy_v2")
            yield _row(f"{what}, TittaPy_v2", watch.delays_ms(), floor_ms, 99, 1.25)
        if not quick:
            watch = ours(broker, 1200, seconds / 2, grid)
            yield _row(f"{what}, with 1,000 areas", watch.delays_ms(), floor_ms)
    others = [("Mosquitto", Mosquitto, 300), ("Mosquitto", Mosquitto, 60)] * (not quick)
    for name, kind, rate_hz in [*others, ("embedded broker", Embedded, 1200)]:
        with kind() as broker:
            watch = ours(broker, rate_hz, seconds / 2)
            what = f"Callback to subscriber, {rate_hz} Hz, {name}"
            yield _row(what, watch.delays_ms(), bare(broker, watch.arrivals))


if __name__ == "__main__":
    main(measure)
