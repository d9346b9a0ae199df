"""What `runSetupProcedure` does: calibrate and validate, in a window of its own."""

import random
from typing import Any

from ivt_stream.client import BlockingClient
from ivt_stream.errors import UserError
from ivt_stream.messages.procedures import Validation
from ivt_stream.psychopy.window import Cancelled, GazeWindow

_CORNERS = [(x, y) for x in (0.1, 0.9) for y in (0.1, 0.9)]
_GRID = [(x, y) for y in (0.1, 0.5, 0.9) for x in (0.1, 0.5, 0.9)]
#: ioHub's names for the layouts, with our places for them in display fractions.
_LAYOUTS = {
    "THREE_POINTS": [(0.1, 0.9), (0.5, 0.1), (0.9, 0.9)],
    "FIVE_POINTS": [(0.5, 0.5), *_CORNERS],
    "NINE_POINTS": _GRID,
    "THIRTEEN_POINTS": _GRID + [(x, y) for x in (0.3, 0.7) for y in (0.3, 0.7)],
}
_INSTRUCTION_S = 1.5


def run(client: BlockingClient, display: Any, settings: dict[str, Any]) -> Any:
    """`settings` are ioHub's for a calibration. Returns False if no validation was made."""
    from psychopy import visual

    if (layout := settings.get("type", "FIVE_POINTS")) not in _LAYOUTS:
        raise UserError(f"there is no calibration {layout!r}; choose from {', '.join(_LAYOUTS)}")
    places = _LAYOUTS[layout]
    if settings.get("randomize", True):
        places = random.sample(places, len(places))
    background = settings.get("screen_background_color")
    color_space = settings.get("color_type") or display.getColorSpace()
    window = visual.Window(
        display.getPixelResolution(),
        fullscr=True,
        allowGUI=False,
        screen=display.getIndex(),
        monitor=display.getPsychopyMonitorName(),
        units="norm",
        checkTiming=False,
        **({} if background is None else {"color": background[:3], "colorSpace": color_space}),
    )
    try:
        units = settings.get("unit_type") or display.getCoordinateType() or "pix"
        target = _target(window, settings.get("target_attributes") or {}, units, color_space)
        screen = GazeWindow(window, client, target, space_bar=not settings.get("auto_pace", True))
        validation = _until_accepted(window, screen, [(2 * x - 1, 1 - 2 * y) for x, y in places])
    except Cancelled:
        return False
    finally:
        window.close()
    figures = "passed", "accuracy_deg", "precision_deg", "loss"
    return {name: getattr(validation, name) for name in figures} if validation else False


def _until_accepted(
    window: Any, screen: GazeWindow, points: list[tuple[float, float]]
) -> Validation | None:
    """A failure waits for the experimenter, as Builder's experiments never look at the result."""
    from psychopy import core, event

    while True:
        _say(window, "Look at each dot until it disappears.")
        core.wait(_INSTRUCTION_S, hogCPUperiod=0)
        validation = screen.validate() if screen.calibrate(points).applied else None
        if validation and validation.passed:
            return validation
        _say(window, f"{_failure(validation)}\n\nPress R to try again, or C to continue anyway.")
        if event.waitKeys(keyList=["r", "c", "escape"]) != ["r"]:
            return validation


def _failure(validation: Validation | None) -> str:
    if validation is None:
        return "The calibration failed: the tracker did not see the eyes well enough."
    if validation.accuracy_deg is not None and validation.accuracy_deg > validation.limit_deg:
        error_deg, limit_deg = validation.accuracy_deg, validation.limit_deg
        return (
            f"The validation failed: gaze is {error_deg:.1f}° off, and the limit is {limit_deg}°."
        )
    return "The validation failed: some dots have too little data."


def _say(window: Any, text: str) -> None:
    from psychopy import visual
    from psychopy.colors import Color

    dark = sum(Color(window.color, window.colorSpace).rgb) < 0
    color = "white" if dark else "black"
    visual.TextStim(window, text, units="height", height=0.035, color=color).draw()
    window.flip()


def _target(window: Any, attributes: dict[str, Any], units: str, color_space: str) -> Any:
    """None leaves the target to `GazeWindow`."""
    from psychopy import visual

    if "__class__" in attributes:
        # Builder describes a whole stimulus, which may be a picture. Older releases cannot.
        from psychopy.tools.stimulustools import actualize

        return actualize({k: v for k, v in attributes.items() if k != "animate"} | {"win": window})
    if "outer_diameter" not in attributes:
        return None
    radius = attributes["outer_diameter"] / 2
    return visual.TargetStim(
        window,
        units=units,
        colorSpace=color_space,
        radius=radius,
        fillColor=attributes.get("outer_fill_color", "white"),
        borderColor=attributes.get("outer_line_color"),
        innerRadius=attributes.get("inner_diameter", radius / 2) / 2,
        innerFillColor=attributes.get("inner_fill_color", "black"),
        innerBorderColor=attributes.get("inner_line_color"),
    )
