"""Runs a command with a stand-in tracker plugged in, and presses Ctrl-C when its samples end.

    python -m tools.support.with_tracker (DUMP.csv | RATE:SECONDS | none) run --record ...
    python -m tools.support.with_tracker RATE:SECONDS alone

A dump is sent as fast as it is taken. Simulated gaze is paced, and stamped as it is sent. `alone`
takes the same streams through the binding and does nothing with them. It prints the percent of one
core that this costs. `environment` chooses the binding and the tracker's streams.
"""

import os
import signal
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

from ivt_stream.cli.main import main
from ivt_stream.sources.simulation import simulate
from ivt_stream.sources.tobii import driver
from tools.support import tobii
from tools.support.programs import wait_until
from tools.support.stand_in import gates
from tools.support.stand_in.desk import GAZE, HAS_OPENNESS

COMMAND = [sys.executable, "-m", "tools.support.with_tracker"]
#: Those of this Python. The first is the one that users get for a current tracker.
BINDINGS = gates.installed()


def environment(binding, extras=False, thread=False):
    """With `extras`, the tracker also sends eye openness and has a TTL input. With `thread`, a
    thread polls TittaPy, as it does on Windows and macOS."""
    switches = {"STAND_IN_EXTRAS": "yes" * extras, "STAND_IN_THREAD": "yes" * thread}
    return {"STAND_IN_BINDING": binding, **switches}


def _play(hardware, rows, seconds):
    wait_until(lambda: hardware.subscribed(GAZE), "a subscription")
    if seconds is None:
        for row in rows:
            hardware.emit(GAZE, **row)
    else:
        hardware.play(rows, seconds)
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGINT)


def _alone(binding, hardware, rows, seconds):
    module, state = import_module(binding), hardware.state
    tracker = module.EyeTracker(state.address.decode())
    has_openness = bool(state.capabilities & HAS_OPENNESS)
    if binding == "tobii_research":
        streams = [module.EYETRACKER_GAZE_DATA, module.EYETRACKER_USER_POSITION_GUIDE]
        for stream in streams + [module.EYETRACKER_EYE_OPENNESS_DATA] * has_openness:
            tracker.subscribe_to(stream, lambda data: None, as_dictionary=True)
    else:
        tracker.set_include_eye_openness_in_gaze(has_openness)
        for stream in ("gaze", "positioning"):
            tracker.start(stream, 256)
    player = threading.Thread(target=hardware.play, args=(rows, seconds))
    start_s, start_cpu_s, polls = time.perf_counter(), time.process_time(), 0
    player.start()
    # TittaPy is asked once for each sample, which is the least that gives each one in time.
    while binding != "tobii_research" and player.is_alive():
        tracker.consume_N("gaze")
        polls += 1
        time.sleep(max(start_s + polls / state.rate_hz - time.perf_counter(), 0))
    player.join()
    return 100 * (time.process_time() - start_cpu_s) / (time.perf_counter() - start_s)


def _run(what, *words):
    tobii.clear_desk()
    if what == "none":
        return main(words)
    binding = os.environ.get("STAND_IN_BINDING", BINDINGS[0])
    extras = bool(os.environ.get("STAND_IN_EXTRAS"))
    if os.environ.get("STAND_IN_THREAD"):
        driver.HAS_FINE_TIMER = False
    if what.endswith(".csv"):
        (rows, area), rate_hz, seconds = tobii.dump(Path(what)), 90.0, None
    else:
        (rate_hz, seconds), area = map(float, what.split(":")), None
        rows = tobii.readings(simulate(min(seconds, 20), rate_hz, seed=77).samples)
    hardware = tobii.Hardware(binding, rate_hz=rate_hz, area=area, extras=extras)
    if words[0] == "alone":
        print(f"{_alone(binding, hardware, rows, seconds):.2f}")
        return 0
    threading.Thread(target=_play, args=(hardware, rows, seconds), daemon=True).start()
    return main(words)


if __name__ == "__main__":
    sys.exit(_run(*sys.argv[1:]))
