"""LSL and ioHub, beside a bare pylsl outlet in the same run, at 1200 Hz.

The stand-in tracker and the bare outlet each stamp a sample as they make it. A delay runs from that
stamp to an inlet that waits for the sample. An age runs from that stamp to the moment at which a
60 Hz frame loop holds the newest sample, so even without any delay it is half a sample interval.
Each program runs inside a network namespace. Set IVT_PSYCHOPY_PYTHON for the row on ioHub.
"""

import json
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import numpy as np

from benchmarks.report import Row, main
from tools.support.namespace import Namespace, psychopy_python, why_no_namespace
from tools.support.programs import find_program, free_port
from tools.support.with_tracker import COMMAND

RATE_HZ = 1200
PROBES = "-m", "benchmarks.plugin_probes"


@contextmanager
def service(namespace, broker, *flags):
    """`run` with a recording. Yields the broker's address."""
    port = free_port()
    url = f"mqtt://127.0.0.1:{port}"
    with ExitStack() as stack:
        if broker == "Mosquitto":
            config = namespace.folder / "mosquitto.conf"
            lines = "user root", "set_tcp_nodelay true", f"listener {port} 127.0.0.1"
            config.write_text("\n".join([*lines, "allow_anonymous true", ""]))
            mosquitto = namespace.run("-c", config, command=[find_program("mosquitto")])
            stack.enter_context(mosquitto).says("running")
        where = ("--broker", url) if broker == "Mosquitto" else ("--broker-port", port)
        words = "run", *where, "--record", namespace.folder, "--consent-confirmed", *flags
        running = stack.enter_context(namespace.run(f"{RATE_HZ}:600", *words, command=COMMAND))
        running.says("Publishing")
        yield url


def milliseconds(probe):
    with probe:
        assert probe.wait(1000) == 0, probe.stdout + probe.stderr
        return next(json.loads(line) for line in probe.stdout.splitlines() if line[:1] == "[")


def one_round(namespace, seconds):
    """Yields the name and the milliseconds of each measurement."""

    def start(*words):
        return namespace.run(*PROBES, *words, command=[sys.executable])

    with start("bare_outlet", RATE_HZ):
        yield "bare delay", milliseconds(start("inlet_delays", seconds))
        yield "bare age", milliseconds(start("inlet_ages", seconds))
    with service(namespace, "Mosquitto", "--lsl"):
        yield "delay", milliseconds(start("inlet_delays", seconds))
    with service(namespace, "Mosquitto") as url:
        yield "`position()`, Mosquitto", milliseconds(start("position_ages", seconds, url))
    with service(namespace, "embedded") as url:
        yield "`position()`, embedded broker", milliseconds(start("position_ages", seconds, url))
        if psychopy_python():
            probe = namespace.run_psychopy(*PROBES, "iohub_ages", seconds, url)
            yield "ioHub's `getPosition()`, embedded broker", milliseconds(probe)


def row(what, ours, floor, floor_name, limit):
    def spread(values):
        return "p50 {:.2f} ms, p99 {:.2f} ms".format(*np.percentile(values, [50, 99]))

    ratio = np.median(ours) / np.median(floor)
    figure, beside = f"{spread(ours)} ({ratio:.2f} times)", f"{floor_name}: {spread(floor)}"
    return Row(what, figure, beside, f"p50 at most {limit} times", bool(ratio <= limit))


def measure(quick):
    if reason := why_no_namespace():
        yield Row("LSL and ioHub", f"not measured: {reason}")
        return
    measured = defaultdict(list)
    with Namespace() as namespace:
        if psychopy_python():
            namespace.start_screen()
        for _ in range(1 if quick else 3):
            for name, values in one_round(namespace, seconds=4 if quick else 15):
                measured[name] += values
    delay, bare_delay, bare_age = map(measured.pop, ("delay", "bare delay", "bare age"))
    yield row(f"Callback to an LSL inlet, {RATE_HZ} Hz", delay, bare_delay, "bare outlet", 2)
    for name, ages in measured.items():
        yield row(f"Age of {name}, {RATE_HZ} Hz", ages, bare_age, "inlet of a bare outlet", 1.3)
    if not psychopy_python():
        yield Row("Age of ioHub's `getPosition()`", "not measured: set IVT_PSYCHOPY_PYTHON")


if __name__ == "__main__":
    main(measure)
