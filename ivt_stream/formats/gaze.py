"""From a file's columns to each eye in display millimetres: validity, units and the screen."""

import logging
from collections.abc import Iterable
from math import nan

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.cells import SAID_VALID
from ivt_stream.formats.columns import SIDES, TUPLES, Columns
from ivt_stream.formats.display_area import DisplayArea
from ivt_stream.samples import Channels, Eye, Samples, Setup, make_samples
from ivt_stream.screen import Screen

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

#: The screen is solved from this many samples with gaze.
SURVEY_SAMPLES = 5000
MIN_DISTANCE_MM = 50

#: The columns that the fields of `Eye` are written to, in their order.
EYE_KEYS = (
    *("gaze_{}_x_mm", "gaze_{}_y_mm", "eye_{}_x_mm", "eye_{}_y_mm", "eye_{}_z_mm"),
    *("gaze_dir_{}_x", "gaze_dir_{}_y", "gaze_dir_{}_z", "pupil_{}_mm", "openness_{}_mm"),
)

log = logging.getLogger(__name__)


def gaze_sources(columns: Columns) -> dict[str, dict[str, str]]:
    """For each unit that the file has gaze in, best first: each eye's key, with {} for the axis."""
    keys = {part for key in columns.places for part in TUPLES.get(key, [key])}
    sources: dict[str, dict[str, str]] = {}
    for pattern in ("gaze_{side}_{{}}_{unit}", "gaze_{{}}_{unit}"):
        for unit in ("mm", "norm", "px"):
            for side in SIDES:
                key = pattern.format(side=side, unit=unit)
                missing = [key.format(axis) for axis in "xy" if key.format(axis) not in keys]
                if not missing:
                    sources.setdefault(unit, {})[side] = key
                elif len(missing) == 1 and (unit == "mm" or not sources):
                    raise UserError(
                        f"the column {missing[0]} is missing, though the other axis is there"
                    )
        if sources:
            return sources
    raise UserError(
        "it has no gaze columns, such as gaze_left_x_mm, Gaze point left X or "
        "left_gaze_point_on_display_area; for other headers, set `columns` in --config"
    )


def _values(rows: pl.DataFrame, key: str) -> Floats:
    return rows[key].to_numpy() if key in rows else np.full(len(rows), nan)


def _stacked(heads: dict[str, pl.DataFrame], *keys: str) -> Floats:
    """Both eyes' rows below each other, a column for each key, without the incomplete rows."""
    table = np.vstack(
        [np.column_stack([_values(h, k.format(s)) for k in keys]) for s, h in heads.items()]
    )
    complete: Floats = table[np.isfinite(table).all(axis=1)]
    return complete


def _is_point(x: Floats, y: Floats) -> Mask:
    """Gaze is there, and is not the 0,0 or -1,-1 that programs write for a lost eye."""
    found: Mask = np.isfinite(x + y) & ((x != y) | ((x != 0) & (x != -1)))
    return found


class Gaze:
    """Looks through `ahead`, a recording's sample rows, as far as it takes to know the geometry."""

    def __init__(
        self,
        ahead: Iterable[pl.DataFrame],
        columns: Columns,
        settings: Settings,
        declared: Setup | None,
    ) -> None:
        self._settings, self._as_written = settings, declared is not None
        sources = gaze_sources(columns)
        self._unit = next(iter(sources))
        self._keys = sources[self._unit]
        self._flags: dict[str, list[str]] = {}
        for side in self._keys:
            own = [f"{side}_gaze_point_validity", f"{side}_gaze_origin_validity"]
            self._flags[side] = [k for k in (f"validity_{side}", *own) if k in columns]
        sdk = any("gaze_point" in key for keys in self._flags.values() for key in keys)
        self._valid_flag = int(sdk) if settings.valid_flag == "auto" else settings.valid_flag
        self._area: DisplayArea | None = None
        self._distance_mm: float | None = None

        heads = self._survey(ahead)
        if declared:
            self.screen, self.channels = settings.screen(declared.screen), declared.channels
            return
        self._area = _solve_area(heads) if self._unit == "norm" else None
        self.screen = self._find_screen(heads)
        self.channels = self._find_channels(heads)

    def _point(self, rows: pl.DataFrame, side: str) -> tuple[Floats, Floats]:
        """In the file's own unit."""
        return _values(rows, self._keys[side].format("x")), _values(
            rows, self._keys[side].format("y")
        )

    def _is_valid(self, rows: pl.DataFrame, side: str, x: Floats, y: Floats) -> Mask:
        if not self._flags[side]:
            return _is_point(x, y)
        valid: Mask = np.isfinite(x + y)
        for key in self._flags[side]:
            flags = _values(rows, key)
            valid &= (flags == self._valid_flag) | (flags == SAID_VALID)
        return valid

    def _survey(self, ahead: Iterable[pl.DataFrame]) -> dict[str, pl.DataFrame]:
        """The first rows in which each eye is valid. Refuses what the data contradicts."""
        eye = self._settings.eye
        needed = {"average": (), "strict_average": SIDES}.get(eye, (eye,))
        for side in needed:
            if side not in self._keys or side not in self._keys[side]:
                raise UserError(f"--eye {eye} needs the {side} eye, and it has no columns for that")
        kept: list[pl.DataFrame] = []
        # A recorded run opens whatever the tracker saw.
        served = self._as_written or not needed
        # Rows flagged valid and flagged the opposite way, and how many of each have gaze.
        flagged, with_gaze = np.zeros(2), np.zeros(2)
        for rows in ahead:
            points = {side: self._point(rows, side) for side in self._keys}
            valid = {side: self._is_valid(rows, side, *xy) for side, xy in points.items()}
            served = served or bool(np.all([valid[side] for side in needed], axis=0).any())
            useful = np.zeros(len(rows), bool)
            for side, keys in self._flags.items():
                point = _is_point(*points[side])
                useful |= point & valid[side]
                if keys:
                    flags = _values(rows, keys[0])
                    masks = np.array([flags == self._valid_flag, flags == 1 - self._valid_flag])
                    flagged += masks.sum(axis=1)
                    with_gaze += (masks & point).sum(axis=1)
            room = SURVEY_SAMPLES - sum(map(len, kept))
            if not kept or (room and useful.any()):
                kept.append(rows.filter(useful).head(room))
            if served and (self._as_written or useful.sum() >= room):
                break
        share = with_gaze / np.maximum(flagged, 1)
        if (
            self._settings.valid_flag == "auto"
            and not self._as_written
            and share[0] < 0.1 < 0.9 < share[1]
        ):
            raise UserError(
                f"validity {self._valid_flag} should mean valid, but the rows with gaze have "
                f"{1 - self._valid_flag}; say which means valid with --valid-flag 0 or 1"
            )
        if not served:
            what = (
                "both eyes are never valid at once"
                if len(needed) > 1
                else f"the {eye} eye is never valid"
            )
            raise UserError(f"--eye {eye} cannot be used: {what}")
        head = pl.concat(kept)
        return {
            side: head.filter(self._is_valid(head, side, *self._point(head, side)))
            for side in self._keys
        }

    def _find_screen(self, heads: dict[str, pl.DataFrame]) -> Screen:
        settings = self._settings
        stated = _stacked(heads, "width_px", "height_px")
        px = tuple(map(int, stated[0])) if len(stated) and stated[0].min() >= 1 else None
        mm = None
        if self._area:
            mm = self._area.screen.width_mm or nan, self._area.screen.height_mm or nan
        elif self._unit == "mm":
            pitch, size = _solve_scale(heads, "px"), _solve_scale(heads, "norm")
            if size:
                mm = size
            elif pitch and (pixels := px or settings.screen_px):
                mm = round(pitch[0] * pixels[0], 2), round(pitch[1] * pixels[1], 2)
            if pitch and not px and (known := mm or settings.screen_mm):
                px = round(known[0] / pitch[0]), round(known[1] / pitch[1])
        if (
            mm
            and settings.screen_mm
            and not np.allclose(np.array(mm), settings.screen_mm, rtol=0.02)
        ):
            log.warning("--screen-mm overrides the %.0fx%.0f mm that the file's gaze gives", *mm)
        width_mm, height_mm = mm or (None, None)
        width_px, height_px = px or (None, None)
        tilt_deg = self._area.screen.tilt_deg if self._area else None
        return settings.screen(Screen(width_mm, height_mm, width_px, height_px, tilt_deg))

    def _find_channels(self, heads: dict[str, pl.DataFrame]) -> Channels:
        settings = self._settings
        if self._area:
            origins = _stacked(heads, *(f"eye_{{}}_{axis}_user" for axis in "xyz"))
            distances, eye_xy = self._area.to_display(*origins.T)[2], True
        else:
            distances = _stacked(heads, "eye_{}_z_mm")[:, 0]
            eye_xy = len(_stacked(heads, "eye_{}_x_mm", "eye_{}_y_mm")) > 0
        missing = []
        if self._unit != "mm" and not self.screen.width_mm:
            missing.append("--screen-mm WxH")
        if self._unit == "px" and not self.screen.width_px:
            missing.append("--screen-px WxH")
        facts = {"px": ["gaze is in pixels"], "norm": ["gaze is in display fractions"]}
        reasons = facts[self._unit] if missing else []
        if not len(distances) or np.median(distances) < MIN_DISTANCE_MM:
            self._distance_mm, eye_xy = settings.distance_mm, False
            if not settings.distance_mm:
                missing.append("--distance-mm")
                reasons.append(
                    f"the eye's distance, about {np.median(distances):.3g}, cannot be in mm"
                    if len(distances)
                    else "the eye's distance (eye_left_z_mm, eye_right_z_mm) is missing"
                )
        else:
            for side, head in heads.items():
                if len(head) and not self._area and f"eye_{side}_z_mm" not in head:
                    raise UserError(
                        f"the column eye_{side}_z_mm is missing, though the other eye's is there"
                    )
        if missing and any(map(len, heads.values())):
            raise UserError(f"{' and '.join(reasons)}; give {', '.join(missing)}")
        directions = _stacked(heads, *(f"gaze_dir_{{}}_{axis}" for axis in "xyz"))
        return Channels("left" in heads, "right" in heads, eye_xy, len(directions) > 0)

    def samples(self, rows: pl.DataFrame, time_us: Ints, device_us: Ints) -> Samples:
        eyes, lost = {}, {}
        for side in self._keys:
            eyes[side], lost[side] = self._eye(rows, side)
        samples = make_samples(time_us, device_us=device_us, **eyes)
        # An eye that shows no gaze can still be seen to be open or closed.
        fields = ["gaze_x_mm"] if self._as_written else list(Eye._fields[:-1])
        for side, mask in lost.items():
            samples[side][fields][np.flatnonzero(mask)] = nan
        return samples

    def _eye(self, rows: pl.DataFrame, side: str) -> tuple[Eye, Mask]:
        """The values in the rows, and where they do not count."""
        keys = (key.format(side) for key in EYE_KEYS)
        eye = Eye(*(rows[key].to_numpy() if key in rows else nan for key in keys))
        is_own = self._keys[side] == f"gaze_{side}_{{}}_mm"
        x, y = eye[:2] if is_own else self._point(rows, side)
        valid = self._is_valid(rows, side, x, y)
        if self._as_written:
            # Only a flag that someone changed afterwards can contradict the values.
            return eye, ~valid & np.isfinite(x + y)
        origin = eye[2:5]
        if self._area:
            x, y, _ = self._area.to_display(
                *(_values(rows, f"gaze_{side}_{a}_user") for a in "xyz")
            )
            origin = self._area.to_display(*(_values(rows, f"eye_{side}_{a}_user") for a in "xyz"))
        elif self._unit != "mm":
            screen = self.screen
            across, down = (screen.width_px, screen.height_px) if self._unit == "px" else (1, 1)
            x = x * ((screen.width_mm or nan) / (across or nan))
            y = y * ((screen.height_mm or nan) / (down or nan))
        if self._distance_mm:
            origin = nan, nan, self._distance_mm
        pupil = np.where((eye.pupil_mm > 0) & np.isfinite(eye.pupil_mm), eye.pupil_mm, nan)
        fields = x, y, *origin, eye.dir_x, eye.dir_y, eye.dir_z, pupil, eye.openness_mm
        return Eye._make(fields), ~(valid & (origin[2] > 0))


def _solve_scale(heads: dict[str, pl.DataFrame], unit: str) -> tuple[float, float] | None:
    """Millimetres to one of `unit` on each axis, if the file's gaze is in both and they agree."""
    scales = []
    for axis in "xy":
        other, mm = _stacked(heads, f"gaze_{{}}_{axis}_{unit}", f"gaze_{{}}_{axis}_mm").T
        if not other.any():
            return None
        rough = np.median(mm[other != 0] / other[other != 0])
        fits = abs(mm - rough * other) < 1
        if rough <= 0 or fits.mean() < 0.9 or not other[fits].any():
            return None
        scales.append(float(mm[fits] @ other[fits] / (other[fits] @ other[fits])))
    return scales[0], scales[1]


def _solve_area(heads: dict[str, pl.DataFrame]) -> DisplayArea | None:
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
