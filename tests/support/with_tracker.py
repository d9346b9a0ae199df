"""Runs a command with a stand-in tracker plugged in, and presses Ctrl-C when its samples end.

    python -m tests.support.with_tracker (DUMP.csv | RATE:SECONDS | none) run --record ...

A dump is sent as fast as it is taken. Simulated gaze is paced, and stamped as it is sent.
"""

import itertools
import os
import signal
import sys
import threading
import time
from pathlib import Path

from ivt_stream.cli.main import main
from ivt_stream.sources.simulation import simulate
from tests.support import tobii
from tests.support.programs import wait_until

COMMAND = [sys.executable, "-m", "tests.support.with_tracker"]


def paced(rows, rate_hz, seconds, send):
    """Sends the rows again and again. Returns how many it sent."""
    start_s, count = time.perf_counter(), round(rate_hz * seconds)
    for index, row in zip(range(count), itertools.cycle(rows), strict=False):
        if (left_s := start_s + index / rate_hz - time.perf_counter()) > 0:
            time.sleep(left_s)
        row = row.copy()
        row["device_time_stamp"] = round(index * 1e6 / rate_hz)
        row["system_time_stamp"] = tobii.now_us()
        send(row)
    return count


def _play(hardware, rows, seconds):
    send = wait_until(lambda: hardware.sinks.get(tobii.GAZE), "a subscription")
    if seconds is None:
        for row in rows:
            send(row)
    else:
        paced(rows, hardware.rate_hz, seconds, send)
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGINT)


if __name__ == "__main__":
    tobii.install()
    what, *words = sys.argv[1:]
    if what.endswith(".csv"):
        rows, area = tobii.dump(Path(what))
        job = tobii.Hardware(rate_hz=90.0, area=area), rows, None
    elif what != "none":
        rate_hz, seconds = map(float, what.split(":"))
        rows = tobii.readings(simulate(min(seconds, 20), rate_hz, seed=77).samples)
        job = tobii.Hardware(rate_hz=rate_hz), rows, seconds
    if what != "none" and words[0] == "run":
        threading.Thread(target=_play, args=job, daemon=True).start()
    sys.exit(main(words))
