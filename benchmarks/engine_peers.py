"""Other tools on our inputs. They run in the Python that IVT_PEER_PYTHON names."""

import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout, suppress
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np

REFRACTORY_MS = 100


def ask(function, points, **arguments):
    """What the function gives for these gaze points in the peers' Python. None if there is none."""
    if not (python := os.environ.get("IVT_PEER_PYTHON")):
        return None
    command = [python, "-m", __name__, function.__name__, json.dumps(arguments)]
    data = np.asarray(points, float).tobytes()
    return json.loads(
        subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout
    )


def pymovements_seconds(pixels, rate_hz, screen_px, screen_cm, distance_cm, repeats):
    """Degrees, velocity and `ivt`, through its NumPy functions: the least CPU time of a run."""
    from pymovements.events import ivt
    from pymovements.transforms.numpy import pix2deg, pos2vel

    took = []
    for _ in range(repeats):
        began = time.process_time()
        degrees = pix2deg(pixels, screen_px, screen_cm, distance_cm, "upper left")
        velocities = pos2vel(degrees, sampling_rate=rate_hz)
        ivt(velocities, minimum_duration=round(0.06 * rate_hz), velocity_threshold=30)
        took.append(time.process_time() - began)
    return min(took)


def i2mc_fixations(points_mm, trial_lengths, rate_hz, screen_mm, distance_mm):
    """For each trial the fixations in ms from its start, at I2MC's defaults, and the CPU time."""
    import I2MC
    import pandas as pd

    np.random.seed(0)
    options = {
        "xres": screen_mm[0],
        "yres": screen_mm[1],
        "missingx": -screen_mm[0],
        "missingy": -screen_mm[1],
        "freq": rate_hz,
        "scrSz": [screen_mm[0] / 10, screen_mm[1] / 10],
        "disttoscreen": distance_mm / 10,
    }
    # Its two limits that are given in pixels, for a screen of 1920 by 1080.
    options["maxMergeDist"] = 30 * screen_mm[0] / 1920
    options["maxdisp"] = 0.2 * screen_mm[0] * np.sqrt(2)
    trials, took = [], 0.0
    for points in np.split(points_mm, np.cumsum(trial_lengths)[:-1]):
        time_ms = np.arange(len(points)) * 1000 / rate_hz
        table = pd.DataFrame(
            {"time": time_ms, "average_X": points[:, 0], "average_Y": points[:, 1]}
        )
        began = time.process_time()
        with redirect_stdout(sys.stderr):
            found, *_ = I2MC.I2MC(table, dict(options), logging=False)
        took += time.process_time() - began
        trials.append(np.column_stack([found["startT"], found["endT"]]).tolist() if found else [])
    return trials, took


def pygaze_starts(points_mm, rate_hz, distance_mm, noise_mm):
    """The samples at which PyGaze's Tobii class reports fixations and saccades, at its defaults."""
    # Its display, keyboard, clock and tracker play no part in the detection.
    unused = "distutils.version tobii_research pygaze.screen pygaze.keyboard pygaze.libtime"
    sys.modules.update({name: MagicMock() for name in unused.split()})
    sys.modules["distutils.version"].StrictVersion().prerelease = None
    from pygaze._eyetracker import libtobii

    points = [(-1, -1) if np.isnan(x + y) else (x, y) for x, y in points_mm.tolist()]
    now = SimpleNamespace(at=-1)
    libtobii.clock = SimpleNamespace(get_time=lambda: now.at * 1000 / rate_hz)
    fixations, saccades = [], []

    class Replayed(libtobii.TobiiProTracker):
        def __init__(self):
            """The real constructor would search the network for trackers."""
            self.recording, self.eventdetection = True, "pygaze"
            self.fixtimetresh, self.weightdist, self.pxdsttresh = 100, 10, noise_mm
            self.pxfixtresh, self.pxspdtresh, self.pxacctresh = (
                self._deg2pix(distance_mm, degrees, 1) for degrees in (1.5, 0.035, 9.5)
            )

        def sample(self):
            now.at += 1
            return points[now.at]

        def wait_for_fixation_start(self):
            start = super().wait_for_fixation_start()
            fixations.append(now.at)
            return start

    tracker = Replayed()
    with suppress(IndexError):
        while True:
            tracker.wait_for_fixation_end()
    now.at = -1
    with suppress(IndexError):
        while True:
            tracker.wait_for_saccade_start()
            saccades.append(now.at)
            now.at += round(REFRACTORY_MS * rate_hz / 1000) - 1
    return fixations, saccades


if __name__ == "__main__":
    given = np.frombuffer(sys.stdin.buffer.read()).reshape(-1, 2).copy()
    print(json.dumps(globals()[sys.argv[1]](given, **json.loads(sys.argv[2]))))
