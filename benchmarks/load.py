"""A subscriber that has stalled, and a whole lab on one broker."""

import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.report import Row, main
from tools.support.live import Embedded, Running, Tap, classified, simulated_file
from tools.support.programs import Mosquitto, find_program, wait_until


def _subscriber(broker, *words):
    where = "-h", "127.0.0.1", "-p", broker.port, "-q", 1, "--nodelay"
    return Running(*where, *words, command=[find_program("mosquitto_sub")])


def stalled(name, kind, seconds):
    """The stalled subscriber asks for no keepalive to speak of, so only its backlog can end it."""
    with (
        kind() as broker,
        Running("demo", "--rate", 1200, "--no-monitor", "--broker", broker.url) as demo,
        _subscriber(broker, "-t", "ivt/#", "-k", 60_000) as stuck,
        Tap(broker.port, "ivt/main/events/+") as tap,
    ):
        demo.says("Publishing")
        wait_until(lambda: stuck.stdout)
        stuck.process.suspend()
        process, memory_mb = psutil.Process(broker.process.pid), []
        for _ in range(seconds):
            memory_mb.append(process.memory_info().rss / 1e6)
            time.sleep(1)
        shift_s = time.time() - time.monotonic()
        delays_ms = [
            (m.timestamp + shift_s) * 1000 - json.loads(m.payload)["sent_unix_us"] / 1000
            for m in tap.received
        ]
    half_mb = max(memory_mb[: seconds // 2])
    return Row(
        f"A subscriber stalled for {seconds} s at 1200 Hz, {name}",
        f"broker {memory_mb[0]:.0f} MB at first, {max(memory_mb):.0f} MB at most",
        f"another subscriber's p99: {np.percentile(delays_ms, 99):.1f} ms",
        "flat",
        max(memory_mb) < half_mb + 3,
    )


def lab(folder, seconds, streams=8, subscribers=20):
    """Every subscriber takes every topic of every stream, gaze included."""
    path = simulated_file(folder / "lab.tsv", seconds, 600, seed=52)
    with Mosquitto() as broker, ExitStack() as stack:
        subs = [
            stack.enter_context(_subscriber(broker, "-t", "ivt/#", "-F", "%U %t %l"))
            for _ in range(subscribers - 1)
        ]
        full = stack.enter_context(_subscriber(broker, "-t", "ivt/#", "-F", "%U %t %p"))
        words = "replay", path, "--broker", broker.url, "--start-after", 1.5 * streams
        runs = [stack.enter_context(Running(*words, "--stream", n)) for n in range(streams)]
        for run in runs:
            run.says("Publishing")
        wait_until(lambda: len({row for row in full.stdout.split() if "/gaze" in row}) == streams)
        cpu = psutil.Process(broker.process.pid).cpu_percent(seconds / 3)
        assert [run.wait(seconds + 200) for run in runs] == [0] * streams
        counts = [
            (sub.stdout.count("/events/"), sub.stdout.count("/gaze ")) for sub in [*subs, full]
        ]
        rows = [line.split(" ", 2) for line in full.stdout.splitlines()]
    events = [(float(at), json.loads(text)) for at, topic, text in rows if "/events/" in topic]
    delays_ms = [at_s * 1000 - event["sent_unix_us"] / 1000 for at_s, event in events]
    samples = sum(len(json.loads(text)["time_us"]) for _, topic, text in rows if "/gaze" in topic)
    sent = streams * len(classified(path))
    p50, p99 = np.percentile(delays_ms, [50, 99])
    return Row(
        f"{streams} streams at 600 Hz and {subscribers} subscribers to all of them, {seconds} s",
        f"each got {min(counts)[0]:,} events; broker {cpu:.0f} % of one core; "
        f"publish to subscriber p50 {p50:.1f} ms, p99 {p99:.1f} ms",
        f"{sent:,} events sent, and {samples:,} of {streams * seconds * 600:,} samples received",
        "nothing lost",
        set(counts) == {(sent, counts[0][1])} and samples == streams * seconds * 600,
    )


def measure(quick):
    with tempfile.TemporaryDirectory() as folder:
        for name, kind in (("Mosquitto", Mosquitto), ("embedded broker", Embedded)):
            yield stalled(name, kind, 8 if quick else 120)
        yield lab(Path(folder), 15 if quick else 60)


if __name__ == "__main__":
    main(measure)
