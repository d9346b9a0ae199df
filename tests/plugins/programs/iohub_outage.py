"""Records until the service dies, and then starts a second experiment without a service."""

import sys
import time

from psychopy.iohub import launchHubServer


def launch():
    hub = launchHubServer(**{"eyetracker.hw.ivt_stream.EyeTracker": {"name": "tracker"}})
    return hub, hub.getDevice("tracker")


hub, tracker = launch()
tracker.setRecordingState(True)
while tracker.getPosition() is None:
    time.sleep(0.05)
print("recording", file=sys.stderr)
while tracker.isConnected():
    time.sleep(0.05)
time.sleep(0.2)
after = [tracker.isConnected(), tracker.isRecordingEnabled(), tracker.getPosition()]
after += [tracker.getLastSample(), tracker.setRecordingState(True)]
print("after:", after, file=sys.stderr)
hub.quit()

hub, tracker = launch()
tracker.setRecordingState(True)
print("went on", file=sys.stderr)
