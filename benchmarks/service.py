"""The service's CPU and memory over a long run, its top speed, and how soon it starts."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.latency import tracked
from benchmarks.report import Row, main
from ivt_stream.client import BlockingClient
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.items import BeginSession, BeginTrial, EndSession, EndTrial
from ivt_stream.sources.simulation import simulate
from tools.support.live import Running, Tap, simulated_file
from tools.support.programs import ROOT, Mosquitto, free_port, ivt
from tools.support.with_tracker import BINDINGS, COMMAND, environment

FILE = ROOT / "replay" / "viewing_120hz.tsv"

SESSION_S, TRIAL_S = 300, 5


def cpu(broker, binding, seconds, thread=False):
    """The service's own process. The stand-in tracker runs in it, as the SDK would."""
    with Running(f"1200:{seconds}", "alone", command=COMMAND, env=environment(binding)) as alone:
        assert alone.wait(seconds + 100) == 0, alone.stderr
        floor = float(alone.stdout)
    with (
        tempfile.TemporaryDirectory() as folder,
        tracked(broker, 1200, 2 * seconds + 10, folder, binding, thread) as run,
    ):
        run.says("Publishing")
        time.sleep(2)
        plain = run.process.cpu_percent(seconds)
        with BlockingClient(broker.url) as client:
            run.process.cpu_percent()
            for _ in range(seconds * 60):
                client.position()
                time.sleep(1 / 60)
            asked = run.process.cpu_percent()
        assert run.stop() == 0, run.stderr
    way = f"{binding} polled by a thread, as on Windows" if thread else binding
    for what, percent, most in [("", plain, 8), (", while a script reads `position()`", asked, 15)]:
        yield Row(
            f"CPU at 1200 Hz with recording, {way}{what}",
            f"{percent - floor:.1f} % of one core more than the binding alone",
            f"the binding alone: {floor:.1f} %",
            f"under {most} %",
            percent - floor < most,
        )


def _one_session(path):
    made = simulate(SESSION_S, 1200, seed=42)
    boxes = [
        {"name": str(n), "shape": "rectangle", "x": n / 8, "y": 0, "width": 1 / 8, "height": 1}
        for n in range(8)
    ]
    with path.open("wb") as file:
        writer = SlimWriter(file)
        writer.write(made.setup)
        writer.write(BeginSession(0, "p"))
        for number, samples in enumerate(made.samples.reshape(-1, TRIAL_S * 1200)):
            writer.write(BeginTrial(int(samples["time_us"][0]), "t", {"n": number}, boxes))
            writer.write(samples)
            writer.write(EndTrial(int(samples["time_us"][-1])))
        writer.write(EndSession(SESSION_S * 10**6))
        writer.finish()


def _rows(path):
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**24), b"")) - 1


def a_days_work(broker, hours):
    """One session's recording, replayed again and again at full speed and recorded anew."""
    sessions, memory_mb = round(hours * 3600 / SESSION_S), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Tap(broker.port, "ivt/+/events/session_end") as tap,
    ):
        _one_session(path := Path(folder, "session.tsv"))
        flags = "--loop", "--speed", "max", "--record", Path(folder, "runs")
        with Running("replay", path, *flags, "--broker", broker.url) as run:
            while len(tap.received) < sessions and run.process.poll() is None:
                memory_mb.append((len(tap.received), run.process.memory_info().rss / 1e6))
                time.sleep(0.2)
            assert run.stop() == 0, run.stderr
        runs = sorted(Path(folder, "runs").iterdir())[:sessions]
        samples, trials = (
            sum(_rows(run / n) for run in runs) for n in ("samples.tsv", "trials.tsv")
        )
    first_mb = max(mb for ended, mb in memory_mb if ended <= sessions / 8)
    most_mb = max(mb for _, mb in memory_mb)
    sent = sessions * SESSION_S * 1200, sessions * SESSION_S // TRIAL_S
    return Row(
        f"{hours:g} hours at 1200 Hz in {sessions} recorded sessions, at full speed",
        f"{samples:,} samples and {trials:,} trials recorded; at most {most_mb:.0f} MB",
        f"{sent[0]:,} and {sent[1]:,} sent; {first_mb:.0f} MB in the first eighth",
        "nothing lost; memory within 15 %",
        (samples, trials) == sent and most_mb < first_mb * 1.15,
    )


def top_speed(broker, seconds):
    with tempfile.TemporaryDirectory() as folder:
        path = simulated_file(Path(folder, "long.tsv"), seconds, 1200, seed=41)
        took_s = _seconds(lambda: ivt("replay", path, "--speed", "max", "--broker", broker.url))
    what = f"`replay --speed max`, {seconds} s at 1200 Hz into Mosquitto, whole process"
    times = seconds / took_s
    return Row(what, f"{took_s:.1f} s", f"{times:.0f} times real time")


def first_event_s(broker, *words, env=None):
    with Tap(broker.port, "ivt/main/events/+") as tap:
        start_s = time.monotonic()
        with Running(*words, "--broker", broker.url, env=env) as run:
            tap.wait("events/+")
            run.stop()
        return tap.received[0].timestamp - start_s


def starts(broker):
    warm = median(first_event_s(broker, "replay", FILE) for _ in range(5))
    python_s = median(
        _seconds(lambda: subprocess.run([sys.executable, "-c", ""])) for _ in range(5)
    )
    floor = f"starting Python: {python_s:.2f} s"
    yield Row("From the command to the first event", f"{warm:.2f} s", floor)
    with tempfile.TemporaryDirectory() as cache:
        cold = first_event_s(broker, "replay", FILE, env={"NUMBA_CACHE_DIR": cache})
    yield Row("The same on the very first run, which compiles", f"{cold:.1f} s", floor)


def _seconds(call):
    start_s = time.perf_counter()
    done = call()
    assert done is None or done.returncode == 0, done.stderr
    return time.perf_counter() - start_s


def measure(quick):
    ivt("replay", FILE, "--speed", "max", "--broker-port", free_port())
    with Mosquitto() as broker:
        for binding in BINDINGS[:-1]:
            yield from cpu(broker, binding, 5 if quick else 30)
        if not quick:
            yield from cpu(broker, "TittaPy_v2", 30, thread=True)
        yield a_days_work(broker, 2 / 3 if quick else 8)
        yield top_speed(broker, 600 if quick else 3600)
        yield from starts(broker)


if __name__ == "__main__":
    main(measure)
