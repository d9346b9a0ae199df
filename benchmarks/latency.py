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
from importlib.util import find_spec
from pathlib import Path

import aiomqtt
import numpy as np

from benchmarks.report import Row, main
from ivt_stream.client import BlockingClient, Client
from tests.support.live import Embedded, Running, Tap
from tests.support.programs import Mosquitto, free_port
from tests.support.with_tracker import COMMAND

BINDING = "tobii-research" if find_spec("tobii_research") else "polled TittaPy double"


def tracked(broker, rate_hz, seconds, folder, *flags):
    """`run`, with everything on."""
    words = "run", "--broker", broker.url, "--record", folder, "--consent-confirmed"
    monitor = "--monitor", "--monitor-port", free_port()
    return Running(f"{rate_hz}:{seconds}", *words, *monitor, *flags, command=COMMAND)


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


def ours(broker, rate_hz, seconds, areas=()):
    with tempfile.TemporaryDirectory() as folder, Stopwatch(broker.port) as watch:
        with tracked(broker, rate_hz, seconds, folder) as run:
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


def through_clients(seconds):
    """As an experiment script sees it, one client at a time."""

    def age_ms(event):
        return (time.perf_counter_ns() // 1000 - event.decided_us) / 1000

    async def iterate(url):
        async with Client(url, until_finished=True) as client:
            return [age_ms(event) async for event in client]

    def spin(url):
        with BlockingClient(url, until_finished=True) as client:
            ages = []
            while not client.finished:
                ages += map(age_ms, client.poll())
            return ages

    for name, receive in [
        ("`async for`", lambda url: asyncio.run(iterate(url))),
        ("`poll()` in a busy loop", spin),
    ]:
        with Mosquitto() as broker, tempfile.TemporaryDirectory() as folder:  # noqa: SIM117
            with tracked(broker, 1200, seconds, folder):
                ages = receive(broker.url)[:-5]
        yield Row(f"Callback to the Python client's {name}, 1200 Hz, Mosquitto", _spread(ages)[2])


def _spread(delays_ms):
    p50, p99 = np.percentile(delays_ms, [50, 99])
    return p50, p99, f"p50 {p50:.2f} ms, p99 {p99:.2f} ms"


def measure(quick):
    seconds = 10 if quick else 60
    cases = [("Mosquitto", Mosquitto, rate) for rate in ([1200] if quick else [1200, 300, 60])]
    for name, kind, rate_hz in [*cases, ("embedded broker", Embedded, 1200)]:
        with kind() as broker:
            watch = ours(broker, rate_hz, seconds if rate_hz == 1200 else seconds / 2)
            (p50, p99, text), floor = (
                _spread(watch.delays_ms()),
                _spread(bare(broker, watch.arrivals)),
            )
        strict = kind is Mosquitto and rate_hz == 1200
        yield Row(
            f"Callback to subscriber, {rate_hz} Hz, {name} ({BINDING})",
            f"{text}, over {len(watch.arrivals)} events",
            f"bare publish: {floor[2]}",
            "p50 at most 1.5 times" + "; p99 under 2 ms" * strict,
            bool(p50 <= 1.5 * floor[0] and (p99 < 2 or not strict)),
        )
    size = {"shape": "rectangle", "width": 1 / 40, "height": 1 / 25}
    grid = [{"name": str(n), "x": n % 40 / 40, "y": n // 40 / 25, **size} for n in range(1000)]
    with Mosquitto() as broker:
        watch = ours(broker, 1200, seconds / 2, grid)
    yield Row("The same with 1,000 areas, 1200 Hz, Mosquitto", _spread(watch.delays_ms())[2])
    yield from through_clients(seconds / 2)


if __name__ == "__main__":
    main(measure)
