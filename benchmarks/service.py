"""The service's CPU and memory over a long run, its top speed, and how soon commands start."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.latency import BINDING, tracked
from benchmarks.report import Row, main
from tests.support.live import Running, Tap, simulated_file
from tests.support.programs import IVT, ROOT, Mosquitto, free_port, ivt

FILE = ROOT / "replay" / "viewing_120hz.tsv"

_STAND_IN_ALONE = (
    "import time; from tests.support.with_tracker import *;"
    "rows = tobii.readings(simulate(5, 1200).samples); start_s = time.process_time();"
    "paced(rows, 1200, 10, lambda row: None); print((time.process_time() - start_s) * 10)"
)


def usage(process, seconds):
    """Percent of one core, and MB in memory at the start and the end."""
    before_mb = process.memory_info().rss / 1e6
    return process.cpu_percent(seconds), before_mb, process.memory_info().rss / 1e6


def soak(seconds):
    stand_in = float(subprocess.check_output([sys.executable, "-c", _STAND_IN_ALONE], cwd=ROOT))
    with (
        Mosquitto() as broker,
        tempfile.TemporaryDirectory() as folder,
        Tap(broker.port, "ivt/main/status") as tap,
        tracked(broker, 1200, seconds, folder) as run,
    ):
        run.says("Publishing")
        time.sleep(seconds * 0.1)
        cpu, first_mb, last_mb = usage(run.process, seconds * 0.85)
        assert run.wait() == 0, run.stderr
        classified = tap.finished()["counters"]["samples"]
        with next(Path(folder).glob("*/samples.tsv")).open("rb") as file:
            recorded = sum(1 for line in file if line[:1].isdigit())
    what = f"{seconds} s at 1200 Hz, recording ({BINDING})"
    yield Row(
        f"CPU, {what}",
        f"{cpu - stand_in:.1f} % of one core",
        f"{cpu:.1f} % with the stand-in tracker, which alone takes {stand_in:.1f} %",
        "under 10 %",
        cpu - stand_in < 10,
    )
    yield Row(
        "Samples and memory in that run",
        f"{classified:,} classified, {recorded:,} recorded; {first_mb:.0f} then {last_mb:.0f} MB",
        f"{seconds * 1200:,} sent",
        "none lost; flat",
        classified == recorded == seconds * 1200 and last_mb < first_mb * 1.05,
    )


def idle(broker):
    with Running("replay", FILE, "--start-after", 1000, "--broker", broker.url) as run:
        cpu = usage(run.says("Publishing").process, 10)[0]
    return Row("CPU while no samples come", f"{cpu:.1f} % of one core", "", "under 1 %", cpu < 1)


def top_speed(broker, seconds):
    with tempfile.TemporaryDirectory() as folder:
        path = simulated_file(Path(folder, "long.tsv"), seconds, 1200, seed=41)
        took_s = _seconds(lambda: ivt("replay", path, "--speed", "max", "--broker", broker.url))
    what = f"`replay --speed max`, {seconds} s at 1200 Hz into Mosquitto, whole process"
    times = seconds / took_s
    return Row(what, f"{took_s:.1f} s", f"{times:.0f} times real time", "100 times", times >= 100)


def first_event_s(broker, *words, env=None):
    with Tap(broker.port, "ivt/main/events/+") as tap:
        start_s = time.monotonic()
        with Running(*words, "--broker", broker.url, env=env) as run:
            tap.wait("events/+")
            run.stop()
        return tap.received[0].timestamp - start_s


def starts(broker):
    warm = median(first_event_s(broker, "replay", FILE) for _ in range(5))
    yield Row("Start to first event", f"{warm:.2f} s", "", "under 2 s", warm < 2)
    with tempfile.TemporaryDirectory() as cache:
        cold = first_event_s(broker, "replay", FILE, env={"NUMBA_CACHE_DIR": cache})
    yield Row("The same on the very first run", f"{cold:.1f} s", "", "under 20 s", cold < 20)

    def listen():
        command = [*IVT, "listen", "--broker", broker.url]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as started:
            assert b"Listening" in started.stderr.readline()
            started.kill()

    python_s = median(
        _seconds(lambda: subprocess.run([sys.executable, "-c", ""])) for _ in range(5)
    )
    with Running("replay", FILE, "--start-after", 1000, "--broker", broker.url) as run:
        run.says("Publishing")
        for what, call, limit_s in [
            ("`--help`", lambda: ivt("--help"), 0.3),
            ("`replay --help`", lambda: ivt("replay", "--help"), 0.3),
            ("`listen` ready", listen, 0.6),
            ("`mark`, sent and answered", lambda: ivt("mark", "m", "--broker", broker.url), 0.6),
        ]:
            took_s = median(_seconds(call) for _ in range(5))
            floor = f"Python alone {python_s:.2f} s"
            yield Row(what, f"{took_s:.2f} s", floor, f"under {limit_s} s", took_s < limit_s)


def _seconds(call):
    start_s = time.perf_counter()
    done = call()
    assert done is None or done.returncode == 0, done.stderr
    return time.perf_counter() - start_s


def measure(quick):
    ivt("replay", FILE, "--speed", "max", "--broker-port", free_port())
    yield from soak(30 if quick else 600)
    with Mosquitto() as broker:
        yield idle(broker)
        yield top_speed(broker, 900 if quick else 3600)
        yield from starts(broker)


if __name__ == "__main__":
    main(measure)
