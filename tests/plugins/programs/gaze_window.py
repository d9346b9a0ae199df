"""Uses each part of `GazeWindow`, and checks what needs the window. It prints the rest as JSON."""

import json
import time

import numpy as np
from psychopy import event, monitors, visual
from psychopy.visual.circle import Circle

from ivt_stream.client import BlockingClient, UserError
from ivt_stream.psychopy import Cancelled, GazeWindow

monitor = monitors.Monitor("unsaved", width=41, distance=73)
monitor.setSizePix((1280, 720))
window = visual.Window(fullscr=True, units="deg", monitor=monitor, color="black", checkTiming=False)


def drawn_box(buffer):
    """Left, top, right and bottom of what is not black, in pixels."""
    rows, columns = np.nonzero(np.asarray(window.getMovieFrame(buffer)).any(axis=2))
    window.movieFrames.clear()
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def area_box(area):
    if area["shape"] == "circle":
        x, y, radius = area["x"] * 1280, area["y"] * 720, area["radius"] * 1280
        return np.array([x - radius, y - radius, x + radius, y + radius])
    points = np.multiply(area["points"], (1280, 720))
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def raises(kind, call):
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def check_areas(screen, client):
    white, text = {"fillColor": "white", "lineColor": None}, {"pos": (3, 2), "height": 1}
    exact = [
        visual.Rect(window, size=(5, 2), pos=(3, 2), ori=30, **white),
        visual.Rect(window, size=(0.5, 0.2), pos=(-0.3, 0.4), units="norm", **white),
        visual.Circle(window, radius=0.1, pos=(0.2, -0.1), units="height", **white),
        visual.Circle(window, radius=(4, 2), pos=(-3, 1), **white),
        visual.ShapeStim(window, vertices="cross", size=3, pos=(1, 1), **white),
        visual.ImageStim(
            window, np.ones((4, 4)), size=90, pos=(50, 60), units="pix", anchor="top-left"
        ),
        visual.TargetStim(window, radius=2, pos=(4, 0), units="deg", fillColor="white"),
        visual.TextBox2(window, "a", "DejaVu Sans", pos=(3, 2), size=(6, 3), fillColor="white"),
    ]
    texts = [
        visual.TextStim(window, "Hello world", **text),
        visual.TextStim(window, "Hello\nwide world", anchorHoriz="left", alignText="left", **text),
        visual.TextStim(window, "Hello", alignText="right", anchorVert="top", **text),
        visual.TextStim(window, "Hello", anchorHoriz="left", alignText="left", ori=90, **text),
        visual.TextStim(
            window, "Hello", anchorHoriz="left", alignText="left", flipHoriz=True, **text
        ),
    ]
    areas = []
    for stimulus in exact + texts:
        areas.append(screen.area(stimulus, str(len(areas))))
        stimulus.draw()
        margins = (drawn_box("back") - area_box(areas[-1])) * (1, 1, -1, -1)
        window.clearBuffer()
        # A text's area has the height of its whole line.
        assert -2 <= margins.min() <= margins.max() <= (2 if stimulus in exact else 14), (
            len(areas),
            margins,
        )
    circle = screen.area(exact[0], "circle", radius=2)
    visual.Circle(window, radius=2, pos=(3, 2), **white).draw()
    assert np.abs(drawn_box("back") - area_box(circle)).max() <= 2
    window.clearBuffer()
    client.set_aois([*areas, circle])
    client.set_aois([])
    assert "radius" in raises(UserError, lambda: screen.area(visual.Line(window), "line"))


class WatchedTarget(Circle):
    """Notes where it really appears."""

    places = []
    escape = False

    def draw(self):
        super().draw()
        left, top, right, bottom = drawn_box("back")
        self.places.append(((left + right) / 2 / 1280, (top + bottom) / 2 / 720))
        if self.escape:
            window.winHandle.dispatch_event("on_key_press", 0xFF1B, 0)


def check_procedures(client):
    target = WatchedTarget(window, radius=0.02, units="height", fillColor="white")
    screen = GazeWindow(window, client, target)
    assert not screen.check_drift((2, -3)).passed
    target.escape = True
    raises(Cancelled, screen.calibrate)
    target.escape = False
    target.places.clear()
    redone = []

    def redo(result):
        window.flip()  # This fails on any thread but the window's.
        redone.append(result)
        return result.points[:1] if len(redone) == 1 else None

    assert screen.calibrate(2, redo=redo).applied and len(target.places) == 3
    target.places.clear()
    validation = screen.validate([(-5, 2), (4, -3)])
    assert validation.passed
    assert np.allclose(target.places, [(p.x, p.y) for p in validation.points], atol=0.002)
    assert np.allclose(screen.to_window(*target.places[0]), (-5, 2), atol=0.05)

    client.look_at(*target.places[0])
    while (position := screen.position()) is None or np.hypot(*np.subtract(position, (-5, 2))) > 1:
        time.sleep(0.01)
    client.look_at(None)


def flips(screen, client):
    """The stream's clock just before and just after each flip that should place something."""
    spans = {}

    def flip(name, action=window.flip):
        time.sleep(0.05)
        before_us = client.now_us()
        result = action()
        spans[name] = before_us, client.now_us()
        return result

    screen.mark_on_flip("marker")
    flip("marker")
    screen.start_trial_on_flip("on flip", {"set_size": 4})
    flip("on flip")
    client.end_trial()
    with flip("with", lambda: screen.trial("with")):
        pass
    return spans


event.clearEvents()
with BlockingClient() as gaze:
    check_areas(GazeWindow(window, gaze), gaze)
    check_procedures(gaze)
    print(json.dumps(flips(GazeWindow(window, gaze), gaze)))
