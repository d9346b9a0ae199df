"""Whether the participant's page fills the tracker's screen.

Targets are placed as fractions of the page, and the tracker takes them as fractions of its screen.
If the two differ, a calibration looks good and is wrong.
"""

from msgspec import Struct

from ivt_stream.screen import Screen

#: A browser rounds its size to whole CSS pixels, each of which may be several of the screen's.
_TOLERANCE_PX = 4

#: The proportions 16:9 and 16:10 differ by 11 %, and a measuring tape errs by far less.
_TOLERANCE_OF_SHAPE = 0.03


class Window(Struct, frozen=True):
    """The page as its browser measures it. On macOS a screen's size is also commonly given in
    points, of which each has `pixels_per_point`."""

    full_screen: bool
    hidden: bool
    width_px: int
    height_px: int
    pixels_per_point: float = 1.0


def why_unfit(window: Window, screen: Screen) -> str | None:
    if window.hidden:
        return "the participant's page is hidden"
    if not window.full_screen:
        return "the participant's page is not in full screen"
    size = f"{window.width_px} × {window.height_px} px"
    if screen.width_px and screen.height_px:
        for scale in (1, window.pixels_per_point):
            across = abs(window.width_px - screen.width_px * scale)
            down = abs(window.height_px - screen.height_px * scale)
            if max(across, down) <= _TOLERANCE_PX:
                return None
        return (
            f"the participant's page has {size}, but the tracker's screen has {screen.width_px} × "
            f"{screen.height_px} px. Move the page to that screen. If it is there already, start "
            f"the service with --screen-px {window.width_px}x{window.height_px}"
        )
    if screen.width_mm and screen.height_mm:
        expected_px = window.height_px * screen.width_mm / screen.height_mm
        if abs(window.width_px - expected_px) > _TOLERANCE_OF_SHAPE * expected_px:
            return (
                f"the participant's page has {size}, which is not the shape of the tracker's "
                f"screen of {screen.width_mm:.0f} × {screen.height_mm:.0f} mm. Move the page to "
                "that screen"
            )
    return None
