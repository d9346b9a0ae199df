"""The programs that benchmarks/plugins.py starts. Each prints its milliseconds as a JSON list.

One of them runs in PsychoPy's Python, so each imports what it needs itself. On Linux, LSL's clock
and `perf_counter` are the same clock.
"""

import itertools
import json
import sys
import time

from tools.support.frames import frame_loop

#: As many as our gaze outlet has.
CHANNELS = 15


def bare_outlet(rate_hz):
    import pylsl

    info = pylsl.StreamInfo("bare", "Gaze", CHANNELS, rate_hz, "double64", "bare")
    outlet, values, start_s = pylsl.StreamOutlet(info), [0.5] * CHANNELS, time.perf_counter()
    for index in itertools.count():
        time.sleep(max(0, start_s + index / rate_hz - time.perf_counter()))
        outlet.push_sample(values, time.perf_counter())


def _inlet():
    import pylsl

    (found,) = pylsl.resolve_byprop("type", "Gaze", timeout=60)
    inlet = pylsl.StreamInlet(found)
    inlet.pull_sample(60)
    return inlet


def inlet_delays(seconds):
    inlet, delays_s = _inlet(), []
    end_s = time.perf_counter() + seconds
    while (made_s := inlet.pull_sample(60)[1]) < end_s:
        delays_s.append(time.perf_counter() - made_s)
    return delays_s


def inlet_ages(seconds):
    inlet = _inlet()

    def newest_s():
        times_s = inlet.pull_chunk(max_samples=64)[1]
        return times_s[-1] if times_s else None

    return _ages_s(frame_loop(newest_s, seconds, busy=False))


def position_ages(seconds, url):
    from ivt_stream.client import BlockingClient

    with BlockingClient(url) as client:
        client.position()
        frames = frame_loop(client.position, seconds, busy=False)
    return _ages_s(frames, lambda sample: sample.time_us / 1e6)


def iohub_ages(seconds, url):
    """A position has no time, so it is looked up among the samples."""
    from psychopy.iohub import launchHubServer

    settings = {
        "name": "tracker",
        "broker": url,
        "monitor_event_types": ["MonocularEyeSampleEvent"],
        # This many fit into one UDP packet. ioHub waits for ever if it loses one of several.
        "event_buffer_length": 160,
    }
    hub = launchHubServer(**{"eyetracker.hw.ivt_stream.EyeTracker": settings})
    tracker, ages_s = hub.getDevice("tracker"), []
    tracker.setRecordingState(True)
    for _ in range(round(seconds * 8)):
        frames = frame_loop(tracker.getPosition, 0.1, busy=False)
        time.sleep(0.01)
        made_s = {
            (sample.gaze_x, sample.gaze_y): sample.device_time for sample in tracker.getEvents()
        }
        for _, after_s, _, position in frames[1:]:
            if position and tuple(position) in made_s:
                ages_s.append(after_s - made_s[tuple(position)])
    hub.quit()
    return ages_s


def _ages_s(frames, made_s=float):
    return [after_s - made_s(newest) for _, after_s, _, newest in frames if newest]


if __name__ == "__main__":
    name, number, *more = sys.argv[1:]
    print(json.dumps([1000 * seconds for seconds in globals()[name](float(number), *more)]))
