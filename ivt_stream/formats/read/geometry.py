"""The screen, the eye's distance and the frame of the gaze: from the file, or else from flags."""

import logging
from dataclasses import dataclass
from math import nan

import numpy as np
import polars as pl

from ivt_stream import units
from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read import plausibility
from ivt_stream.formats.read.display_area import DisplayArea
from ivt_stream.formats.read.facts import SIZE, read_facts
from ivt_stream.formats.read.points import Floats, Points, values
from ivt_stream.formats.read.probe import Probe
from ivt_stream.samples import Channels
from ivt_stream.screen import Screen

#: For each eye, the first rows in which it is valid.
Heads = dict[str, pl.DataFrame]
Size = tuple[float, float]

_UNIT_WORDS = {
    "px": "in pixels",
    "pix": "in pixels",
    "fraction": "in display fractions",
    "deg": "in degrees",
    "mm": "not counted from the top left",
}
_USER_ORIGIN = ("eye_{}_x_user", "eye_{}_y_user", "eye_{}_z_user")
_NO_FRAME = units.Frame(nan, nan, nan, nan)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Geometry:
    screen: Screen
    channels: Channels
    #: From the file's gaze to millimetres. With `area`, its user coordinates are taken instead.
    frame: units.Frame
    area: DisplayArea | None
    #: The distance that stands in for the eyes' own, if one does.
    given_distance_mm: float | None
    usual_distance_mm: float | None


def find_geometry(heads: Heads, points: Points, probe: Probe, settings: Settings) -> Geometry:
    """Asks at once for all that is missing, unless no eye is ever valid."""
    area = _solve_area(heads) if points.unit == "fraction" and not points.centred else None
    screen = _find_screen(heads, points, probe, settings, area)
    if area:
        origins = _stacked(heads, *_USER_ORIGIN)
        distances, eye_xy = area.to_display(*origins.T)[2], True
    else:
        distances = _stacked(heads, "eye_{}_z_mm")[:, 0]
        eye_xy = len(_stacked(heads, "eye_{}_x_mm", "eye_{}_y_mm")) > 0
    measured_mm = float(np.median(distances)) if len(distances) else None
    stated_mm = settings.distance_mm or (probe.facts.distance_cm or 0) * 10 or None
    is_measured = measured_mm is not None and not plausibility.distance_fault(measured_mm, screen)
    if area:
        _check_both_eyes(heads, "gaze_{}_x_user", "gaze_{}_y_user", "gaze_{}_z_user")
    if is_measured:
        _check_both_eyes(heads, *(_USER_ORIGIN if area else ["eye_{}_z_mm"]))
    given_mm = None if is_measured else stated_mm

    reasons, missing = _missing_for_frame(points, probe, screen, stated_mm)
    if not (is_measured or stated_mm):
        missing["--distance-mm"] = None
        reasons.append(
            plausibility.distance_fault(measured_mm, screen) or ""
            if measured_mm is not None
            else "the eye's distance is missing"
        )
    has_gaze = any(map(len, heads.values()))
    if missing and has_gaze:
        raise UserError(f"{' and '.join(reasons)}; give {', '.join(missing)}")
    if has_gaze and given_mm and (fault := plausibility.distance_fault(given_mm, screen)):
        raise UserError(f"{fault}; give --distance-mm and --screen-mm, both in millimetres")

    directions = len(_stacked(heads, *(f"gaze_dir_{{}}_{axis}" for axis in "xyz"))) > 0
    eye_xy = eye_xy and is_measured
    channels = Channels("left" in heads, "right" in heads, eye_xy, directions, given_mm is None)
    frame = _NO_FRAME if missing else _frame(points, probe, screen, stated_mm)
    return Geometry(screen, channels, frame, area, given_mm, given_mm or measured_mm)


def _missing_for_frame(
    points: Points, probe: Probe, screen: Screen, distance_mm: float | None
) -> tuple[list[str], dict[str, None]]:
    """Why, and the flags that are needed, in order."""
    unit, missing = points.unit, []
    if unit not in (*_UNIT_WORDS, "height", "norm", "cm"):
        missing.append(
            "--gaze-unit (the units of PsychoPy's window: height, norm, pix, deg or cm)"
            if points.centred
            else "--gaze-unit"
        )
        reason = f"gaze is in the unknown unit {unit!r}" if unit else "it does not name gaze's unit"
    else:
        reason = f"gaze is {_UNIT_WORDS.get(unit, f'in the unit {unit}')}"
    if not screen.width_mm and (unit != "mm" or points.centred or probe.dialect.mm_from_bottom):
        missing.append("--screen-mm WxH")
    if unit in ("px", "pix") and not screen.width_px:
        missing.append("--screen-px WxH")
    if unit == "deg" and not distance_mm:
        missing.append("--distance-mm")
    return [reason] if missing else [], dict.fromkeys(missing)


def _frame(points: Points, probe: Probe, screen: Screen, distance_mm: float | None) -> units.Frame:
    origin = "centre" if points.centred else "top_left"
    if points.unit == "cm":
        frame = units.frame(screen, "mm", origin)
        return frame._replace(x_scale=frame.x_scale * 10, y_scale=frame.y_scale * 10)
    if points.unit == "mm" and probe.dialect.mm_from_bottom and not points.centred:
        return units.Frame(0.0, screen.height_mm or nan, 1.0, -1.0)
    return units.frame(screen, str(points.unit), origin, distance_mm)


def _check_both_eyes(heads: Heads, *patterns: str) -> None:
    for side, head in heads.items():
        for key in (pattern.format(side) for pattern in patterns):
            if len(head) and key not in head:
                raise UserError(f"the column {key} is missing, though the other eye's is there")


def _stacked(heads: Heads, *keys: str) -> Floats:
    """Both eyes' rows below each other, a column for each key, without the incomplete rows."""
    table = np.vstack(
        [np.column_stack([values(h, k.format(s)) for k in keys]) for s, h in heads.items()]
    )
    complete: Floats = table[np.isfinite(table).all(axis=1)]
    return complete


def _find_screen(
    heads: Heads, points: Points, probe: Probe, settings: Settings, area: DisplayArea | None
) -> Screen:
    px, mm = _stated_px(heads) or probe.facts.screen_px, None
    if area:
        mm = area.screen.width_mm or nan, area.screen.height_mm or nan
    elif points.unit == "mm" and not points.centred:
        pixels = px or settings.screen_px
        bottom_px = (pixels[1] if pixels else nan) if probe.dialect.mm_from_bottom else None
        pitch, mm = _solve_scale(heads, "px", bottom_px), _solve_scale(heads, "norm")
        if pitch and pixels and not mm:
            mm = round(pitch[0] * pixels[0], 2), round(pitch[1] * pixels[1], 2)
        if pitch and not px and (known := mm or settings.screen_mm):
            px = round(known[0] / pitch[0]), round(known[1] / pitch[1])
    if mm and settings.screen_mm and not np.allclose(np.array(mm), settings.screen_mm, rtol=0.02):
        log.warning("--screen-mm overrides the %.0fx%.0f mm that the file's gaze gives", *mm)
    is_stated = False
    if not mm and (cm := probe.facts.screen_cm):
        mm, is_stated = (round(cm[0] * 10, 2), round(cm[1] * 10, 2)), not settings.screen_mm
    width_mm, height_mm = mm or (None, None)
    width_px, height_px = map(int, px) if px else (None, None)
    tilt_deg = area.screen.tilt_deg if area else None
    screen = settings.screen(Screen(width_mm, height_mm, width_px, height_px, tilt_deg))
    plausibility.check_screen(screen, is_stated)
    return screen


def _stated_px(heads: Heads) -> Size | None:
    stated = _stacked(heads, "width_px", "height_px")
    if len(stated) and stated[0].min() >= 1:
        return int(stated[0, 0]), int(stated[0, 1])
    texts = (
        text
        for head in heads.values()
        if "resolution" in head
        for text in head["resolution"].drop_nulls().head(1)
    )
    return read_facts({"screen_px": SIZE}, texts).screen_px


def _solve_scale(heads: Heads, unit: str, bottom: float | None = None) -> Size | None:
    """Millimetres to one of `unit` on each axis, if the file's gaze is in both and they agree.

    `bottom` is the y in that unit from which the millimetres count upward, if they do.
    """
    scales = []
    for axis in "xy":
        other, mm = _stacked(heads, f"gaze_{{}}_{axis}_{unit}", f"gaze_{{}}_{axis}_mm").T
        if axis == "y" and bottom is not None:
            other = bottom - other
        if not (np.isfinite(other).all() and other.any()):
            return None
        rough = np.median(mm[other != 0] / other[other != 0])
        fits = abs(mm - rough * other) < 1
        if rough <= 0 or fits.mean() < 0.9 or not other[fits].any():
            return None
        scales.append(float(mm[fits] @ other[fits] / (other[fits] @ other[fits])))
    return scales[0], scales[1]


def _solve_area(heads: Heads) -> DisplayArea | None:
    """A point in user coordinates is the top left corner plus its fractions of the two edges."""
    user = (f"gaze_{{}}_{axis}_user" for axis in "xyz")
    pairs = _stacked(heads, "gaze_{}_x_norm", "gaze_{}_y_norm", *user)
    if len(pairs) < 3:
        return None
    fractions = np.column_stack([np.ones(len(pairs)), pairs[:, :2]])
    solution, _, rank, _ = np.linalg.lstsq(fractions, pairs[:, 2:], rcond=1e-6)
    corner, across, down = solution
    if rank < 3 or not (across.any() and down.any()):
        return None
    if np.median(abs(fractions @ solution - pairs[:, 2:])) > 0.5:
        raise UserError("its gaze in display and in user coordinates does not fit one flat screen")
    return DisplayArea(corner, corner + across, corner + down)
