"""An ordinary ioHub experiment. Only the device's name tells that it uses ivt-stream.

    ivt-stream demo
    python examples/iohub_experiment.py

It calibrates, and then shows a dot that follows the gaze for three seconds.
"""

import sys

from psychopy import core, visual
from psychopy.iohub import launchHubServer
from psychopy.iohub.constants import EventConstants

window = visual.Window(fullscr=True, units="height", checkTiming=False)
devices = {"eyetracker.hw.ivt_stream.EyeTracker": {"name": "tracker"}}
hub = launchHubServer(window=window, **devices)
tracker = hub.getDevice("tracker")

# ioHub calibrates in a window of its own, and ours must not cover it.
window.winHandle.set_visible(False)
result = tracker.runSetupProcedure()
window.winHandle.set_visible(True)
if not result:
    sys.exit("The tracker was not calibrated.")
print(f"accuracy: {result['accuracy_deg']} degrees, passed: {result['passed']}")

dot = visual.Circle(window, radius=0.01, fillColor="white")
tracker.setRecordingState(True)
timer = core.CountdownTimer(3)
while timer.getTime() > 0:
    if position := tracker.getPosition():
        dot.pos = position
        dot.draw()
    window.flip()
    for end in tracker.getEvents(EventConstants.FIXATION_END):
        x, y = end.average_gaze_x, end.average_gaze_y
        print(f"fixation of {end.duration:.3f} s at {x:.2f}, {y:.2f}")
tracker.setRecordingState(False)

hub.quit()
window.close()
