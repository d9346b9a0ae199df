"""A gaze-contingent study in PsychoPy: a word changes while the eyes are on their way to it.

    ivt-stream demo
    python examples/trial_loop.py [BROKER_URL]

The change is triggered when gaze crosses an invisible boundary. That is a fact about one sample,
whereas a `saccade_start` is an early guess that the filter may retract.
"""

import sys

from psychopy import core, visual

from ivt_stream.client import BlockingClient
from ivt_stream.psychopy import GazeWindow

window = visual.Window(fullscr=True, units="height", checkTiming=False)
cross = visual.TextStim(window, "+", pos=(-0.3, 0), height=0.05)
word = visual.TextStim(window, pos=(0.3, 0), height=0.05)
beyond_boundary = visual.Rect(window, pos=(0.3, 0), size=(0.6, 0.5))


def wait_for_crossing(gaze, seconds):
    timer = core.CountdownTimer(seconds)
    while timer.getTime() > 0:
        if any(event.type == "aoi_cross" for event in gaze.poll()):
            return True
        cross.draw()
        word.draw()
        window.flip()
    return False


def run_trial(gaze, screen, preview, target):
    cross.draw()
    window.flip()
    gaze.set_aois([screen.area(cross, "cross", radius=0.06, dwell_ms=200)])
    if not gaze.wait_for_fixation("cross", timeout=30):
        return "no fixation on the cross"

    word.text = preview
    areas = [screen.area(beyond_boundary, "word", on_cross=True, dwell_ms=200)]
    gaze.poll()  # Events from before this trial must not trigger the change.
    cross.draw()
    word.draw()
    with screen.trial("boundary", {"preview": preview, "target": target}, areas):
        if not wait_for_crossing(gaze, seconds=30):
            return "the eyes did not move to the word"
        word.text = target
        cross.draw()
        word.draw()
        screen.mark_on_flip("word changed")
        window.flip()
        if not gaze.wait_for_fixation("word", timeout=30):
            return "no fixation on the word"
    return f"read {target!r} after a preview of {preview!r}"


with BlockingClient(*sys.argv[1:2]) as client:
    gaze_window = GazeWindow(window, client)
    for number, words in enumerate([("hovse", "house"), ("table", "table")], start=1):
        print(f"trial {number}: {run_trial(client, gaze_window, *words)}")
window.close()
