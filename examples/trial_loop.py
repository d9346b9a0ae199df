"""A gaze-contingent trial in the style of PsychoPy: fixate the cross, and the target changes
during the next saccade.

    ivt-stream demo
    python examples/trial_loop.py [BROKER_URL]

`Window` stands in for `psychopy.visual.Window(units="pix")`, so that this runs without a screen.
"""

import sys
import time

from ivt_stream.client import BlockingClient


class Window:
    size = (1920, 1080)

    def flip(self):
        time.sleep(1 / 60)


def to_psychopy(x, y, size):
    """Our fractions run down from the top left. PsychoPy's pixels run up from the centre."""
    return (x - 0.5) * size[0], (0.5 - y) * size[1]


def circle(name, position, radius, size, dwell_ms):
    """An area from a stimulus's position and radius in PsychoPy's pixels."""
    x, y = 0.5 + position[0] / size[0], 0.5 - position[1] / size[1]
    shape = {"shape": "circle", "x": x, "y": y, "radius": radius / size[0]}
    return {"name": name, "dwell_ms": dwell_ms, **shape}


def trial(number, window, gaze):
    gaze.set_aois([circle("cross", (0, 0), 300, window.size, dwell_ms=200)])
    window.flip()  # The cross appears.
    gaze.mark(f"trial {number}")
    if not gaze.wait_for_fixation("cross", timeout=30):
        print(f"trial {number}: no fixation on the cross")
        return

    gaze.poll()  # What happened while we waited is of no use to the display.
    changed, deadline = False, time.monotonic() + 10
    while time.monotonic() < deadline:
        for event in gaze.poll():
            if event.type == "saccade_start" and not event.late and not changed:
                changed = True  # Swap the target here, and it shows at the next flip.
                gaze.mark("target changed")
            elif event.type == "fixation_start" and changed and event.x is not None:
                x, y = to_psychopy(event.x, event.y, window.size)
                print(f"trial {number}: landed at {x:.0f}, {y:.0f}")
                return
        window.flip()
    print(f"trial {number}: no saccade")


with BlockingClient(*sys.argv[1:2]) as client:
    for trial_number in (1, 2):
        trial(trial_number, Window(), client)
