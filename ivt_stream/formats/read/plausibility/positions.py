"""Whether gaze lies where its unit and its origin say that it should.

Gaze off the screen proves nothing by itself, since participants look away.
"""

from collections import Counter

import numpy as np

from ivt_stream.formats.read.points import Floats, Mask, Points
from ivt_stream.samples import Samples
from ivt_stream.screen import Screen
from ivt_stream.units import Frame

#: Of each block, about this many samples are looked at.
_LOOKED_AT = 2000
#: Fewer points than this are no evidence.
_MIN_POINTS = 20

#: Gaze this many viewing distances from the screen's centre is over 70 degrees to the side.
_BEYOND_REACH = 3.0

_UNITS = "fraction, mm, px, or PsychoPy's pix, height, norm, deg or cm"


class Positions:
    """Tallies where a recording's gaze lies. `origin_by` is who said where it is counted from."""

    def __init__(
        self,
        points: Points,
        frame: Frame,
        screen: Screen,
        distance_mm: float | None,
        origin_by: str | None,
    ) -> None:
        self._points, self._frame, self._screen = points, frame, screen
        self._distance_mm, self._origin_by = distance_mm, origin_by
        self._counts: Counter[str] = Counter()

    def add(self, samples: Samples) -> None:
        stride = max(len(samples) // _LOOKED_AT, 1)
        for side in self._points.keys:
            eye = samples[::stride][side]
            x_mm, y_mm = eye["gaze_x_mm"], eye["gaze_y_mm"]
            seen = np.isfinite(x_mm + y_mm)
            for name, mask in self._places(x_mm[seen], y_mm[seen]).items():
                self._counts[name] += stride * int(np.count_nonzero(mask))

    def _places(self, x_mm: Floats, y_mm: Floats) -> dict[str, Mask]:
        x, y = self._frame.from_mm(x_mm, y_mm)
        width, height = self._screen.width_mm, self._screen.height_mm
        off_centre = np.hypot(x_mm - (width or 0) / 2, y_mm - (height or 0) / 2)
        places = {
            "all": np.ones(len(x), bool),
            "near_zero": (abs(x) <= 2) & (abs(y) <= 2),
            "beyond_reach": off_centre > _BEYOND_REACH * (self._distance_mm or np.inf),
            "no_minus": (x >= 0) & (y >= 0),
            "minus_x": (x < 0) & (y >= 0),
            "minus_y": (x >= 0) & (y < 0),
            "minus_both": (x < 0) & (y < 0),
        }
        if width and height:
            across, down = x_mm / width, y_mm / height
            on_screen = (abs(across - 0.5) <= 0.5) & (abs(down - 0.5) <= 0.5)
            # Were these numbers counted from the centre, the screen would end here.
            edge = 1 if self._points.unit == "fraction" else 0.5
            if_centred = (abs(across) <= edge) & (abs(down) <= edge)
            places |= {
                "on_screen": on_screen,
                "on_screen_if_centred": if_centred,
                "only_as_read": on_screen & ~if_centred,
                "only_if_centred": if_centred & ~on_screen,
            }
        return places

    def fault(self) -> str | None:
        if self._counts["all"] < _MIN_POINTS:
            return None
        unit = self._points.unit
        if unit in ("px", "pix", "mm") and self._share("near_zero") > 0.9:
            return (
                f"its gaze is read as {'millimetres' if unit == 'mm' else 'pixels'}, but lies "
                "between -2 and 2, as fractions of the screen do; give the true unit, such as "
                "--gaze-unit fraction, or height or norm for PsychoPy's"
            )
        if self._share("beyond_reach") > 0.8:
            return (
                f"in the unit {unit}, its gaze lies further from the screen than a tracker can "
                f"follow; give the true unit with --gaze-unit ({_UNITS})"
            )
        if self._points.centred and self._seems_top_left():
            return (
                "its gaze is read from the centre, but is never negative and is often off the "
                "screen; give --gaze-origin top_left, or the true unit with --gaze-unit"
            )
        if not self._points.centred and self._origin_by != "user" and self._seems_centred():
            mend = "--gaze-unit height or norm" if unit == "fraction" else "--gaze-origin centre"
            return (
                "its gaze lies around the screen's top left corner, so it seems to be counted "
                f"from the centre with y up, as in PsychoPy; give {mend}, or --gaze-origin "
                "top_left if the participant really looked there"
            )
        return None

    def _share(self, name: str) -> float:
        return self._counts[name] / self._counts["all"]

    def _seems_top_left(self) -> bool:
        return self._share("no_minus") > 0.98 and self._share("on_screen") < 0.6

    def _seems_centred(self) -> bool:
        quarters = map(self._share, ("no_minus", "minus_x", "minus_y", "minus_both"))
        if not self._screen.width_mm:
            return False
        if min(quarters) > 0.08 and self._share("on_screen_if_centred") > 0.9:
            return True
        # Someone who looks away also looks at the middle of the screen now and then. A program
        # that fixes the origin is believed, and so are fractions, which fit either origin.
        is_open = self._origin_by is None and self._points.unit != "fraction"
        return (
            is_open and self._share("only_if_centred") > 0.2 and self._share("only_as_read") < 0.01
        )
