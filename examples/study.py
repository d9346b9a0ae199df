"""A complete visual search study: session, validation, drift check, trials and report.

Run these in two terminals:

    ivt-stream demo --record recordings --wait-for-session --offset-deg 3
    python examples/study.py p01

docs/tutorial.md explains each part. `Display` stands in for a PsychoPy window with
`units="pix"`, so that this runs without a screen.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from ivt_stream.client import BlockingClient
from ivt_stream.errors import UserError

PLACES = {"left": (-500, 0), "top": (0, 350), "right": (500, 0), "bottom": (0, -350)}

#: Each trial has a set size and the place of its target. The items fill PLACES in order.
BLOCKS = [
    [(2, "left"), (4, "right")],
    [(4, "bottom"), (2, "top")],
]


class Display:
    def show(self, *stimuli):
        """In PsychoPy: draw each stimulus, and then call window.flip()."""
        time.sleep(1 / 60)

    def show_target(self, x, y):
        self.show(("dot", (x, y)))


def circle(name, place):
    x, y = place
    return {"name": name, "shape": "circle", "unit": "pix", "x": x, "y": y, "radius": 90}


def calibrate_and_validate(gaze, display):
    for _ in range(3):
        gaze.calibrate(display.show_target, unit="pix")
        result = gaze.validate(display.show_target, unit="pix")
        if result.passed:
            print(f"Validation passed, with an accuracy of {result.accuracy_deg:.2f} degrees")
            return
        print("Validation failed")
    sys.exit("Three validations failed. Check the seating and the light, and start again.")


def wait_at_cross(gaze, display):
    """The trial starts only when the participant looks at the cross."""
    display.show(("cross", (0, 0)))
    gaze.set_aois([circle("cross", (0, 0))])
    while not gaze.wait_for_fixation("cross", timeout=10):
        calibrate_and_validate(gaze, display)
        display.show(("cross", (0, 0)))


def search(gaze, display, block, set_size, target_place):
    """The trial ends when the participant has looked at the target, or after ten seconds."""
    items = {
        "target" if place == target_place else f"distractor_{place}": PLACES[place]
        for place in list(PLACES)[:set_size]
    }
    areas = [circle(name, place) for name, place in items.items()]
    variables = {"block": block, "set_size": set_size, "target_place": target_place}

    display.show(*items.items())
    # The trial starts just after the flip, so that latencies count from the picture.
    with gaze.trial("search", variables=variables, aois=areas) as trial:
        found = gaze.wait_for_fixation("target", timeout=10) is not None
        trial.variables["found"] = found
    print(f"Set size {set_size}, target at the {target_place}: {'found' if found else 'missed'}")


def run_session(gaze, display, participant):
    """Returns the folder of the recording."""
    # A real tracker also needs consent_confirmed=True, once this participant has consented.
    folder = gaze.start_session(participant).result["folder"]
    try:
        calibrate_and_validate(gaze, display)
        for block, trials in enumerate(BLOCKS, 1):
            if not gaze.check_drift(display.show_target, unit="pix").passed:
                calibrate_and_validate(gaze, display)
            for set_size, target_place in trials:
                wait_at_cross(gaze, display)
                search(gaze, display, block, set_size, target_place)
    finally:
        gaze.end_session()
    return Path(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("participant", nargs="?", default="p01")
    parser.add_argument("--broker", help="its URL, if it is not the default")
    parser.add_argument("--output", default="report", help="the folder for the report")
    args = parser.parse_args()
    try:
        with BlockingClient(args.broker) as gaze:
            folder = run_session(gaze, Display(), args.participant)
    except UserError as error:
        sys.exit(f"The study stopped: {error}")

    # The report covers every participant so far, and so replaces the one before.
    command = ["report", folder.parent, "--output", args.output, "--force"]
    sys.exit(subprocess.call([sys.executable, "-m", "ivt_stream", *command]))


if __name__ == "__main__":
    main()
