"""From a file's rows to samples, with each eye in display millimetres."""

from collections.abc import Iterable
from math import nan

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read import plausibility
from ivt_stream.formats.read.columns import SIDES
from ivt_stream.formats.read.geometry import Geometry, Heads, find_geometry
from ivt_stream.formats.read.points import Floats, Mask, Points, is_point, values
from ivt_stream.formats.read.probe import Probe
from ivt_stream.samples import Eye, Samples, Setup, make_samples
from ivt_stream.units import Frame

Ints = NDArray[np.int64]

#: The screen is solved from this many samples with gaze.
SURVEY_SAMPLES = 5000

#: The columns that the fields of `Eye` are written to, in their order.
EYE_KEYS = (
    *("gaze_{}_x_mm", "gaze_{}_y_mm", "eye_{}_x_mm", "eye_{}_y_mm", "eye_{}_z_mm"),
    *("gaze_dir_{}_x", "gaze_dir_{}_y", "gaze_dir_{}_z", "pupil_{}_mm", "openness_{}_mm"),
)

_AS_IT_IS = Frame(0.0, 0.0, 1.0, 1.0)


class Gaze:
    """Looks through `ahead`, a recording's sample rows, as far as it takes to know the geometry."""

    def __init__(
        self,
        ahead: Iterable[pl.DataFrame],
        points: Points,
        probe: Probe,
        settings: Settings,
        declared: Setup | None,
    ) -> None:
        self._points, self._mm_from_bottom = points, probe.dialect.mm_from_bottom
        _check_eye_columns(points, settings.eye)
        if declared:
            screen = settings.screen(declared.screen)
            self.geometry = Geometry(screen, declared.channels, _AS_IT_IS, None, None, None)
        else:
            self.geometry = find_geometry(_survey(ahead, points, settings), points, probe, settings)

    def samples(self, rows: pl.DataFrame, time_us: Ints, device_us: Ints) -> Samples:
        eyes = {side: self._eye(rows, side) for side in self._points.keys}
        return make_samples(time_us, device_us=device_us, **eyes)

    def _eye(self, rows: pl.DataFrame, side: str) -> Eye:
        points, geometry = self._points, self.geometry
        keys = (key.format(side) for key in EYE_KEYS)
        eye = Eye(*(rows[key].to_numpy() if key in rows else nan for key in keys))
        is_own = points.keys[side] == f"gaze_{side}_{{}}_mm"
        x, y = eye[:2] if is_own else points.of(rows, side)
        valid = points.is_valid(rows, side, x, y)
        if points.as_written:
            # Only a flag that someone changed afterwards can contradict the values.
            return eye._replace(gaze_x_mm=_only(valid | ~np.isfinite(x + y), eye.gaze_x_mm))
        eye_x, eye_y, eye_z = eye[2:5]
        if area := geometry.area:
            x, y, _ = area.to_display(*(values(rows, f"gaze_{side}_{a}_user") for a in "xyz"))
            origin = (values(rows, f"eye_{side}_{a}_user") for a in "xyz")
            eye_x, eye_y, eye_z = area.to_display(*origin)
        elif geometry.frame != _AS_IT_IS:
            x, y = geometry.frame.to_mm(x, y)
        if self._mm_from_bottom:
            eye_y = (geometry.screen.height_mm or nan) - eye_y
        if geometry.given_distance_mm:
            eye_x, eye_y, eye_z = nan, nan, geometry.given_distance_mm
        valid &= eye_z > 0
        pupil = _only((eye.pupil_mm > 0) & np.isfinite(eye.pupil_mm), eye.pupil_mm)
        fields = x, y, eye_x, eye_y, eye_z, eye.dir_x, eye.dir_y, eye.dir_z, pupil
        # An eye that shows no gaze can still be seen to be open or closed.
        openness = _only(eye.openness_mm != -1, eye.openness_mm)
        return Eye._make([*(_only(valid, field) for field in fields), openness])


def _only(wanted: Mask, field: Floats | float) -> Floats | float:
    """NaN in the other rows."""
    return field if field is nan or np.all(wanted) else np.where(wanted, field, nan)


def _needed_eyes(eye: str) -> tuple[str, ...]:
    return {"average": (), "strict_average": SIDES}.get(eye, (eye,))


def _check_eye_columns(points: Points, eye: str) -> None:
    for side in _needed_eyes(eye):
        if side not in points.keys or side not in points.keys[side]:
            raise UserError(f"--eye {eye} needs the {side} eye, and it has no columns for that")


def _survey(ahead: Iterable[pl.DataFrame], points: Points, settings: Settings) -> Heads:
    needed, validity = _needed_eyes(settings.eye), plausibility.Validity(points)
    kept: list[pl.DataFrame] = []
    served = not needed
    for rows in ahead:
        gaze = {side: points.of(rows, side) for side in points.keys}
        valid = {side: points.is_valid(rows, side, *xy) for side, xy in gaze.items()}
        served = served or bool(np.all([valid[side] for side in needed], axis=0).any())
        useful = np.any(list(valid.values()), axis=0)
        for side, keys in points.flags.items():
            if keys:
                validity.add(values(rows, keys[0]), is_point(*gaze[side]))
        space = SURVEY_SAMPLES - sum(map(len, kept))
        if not kept or (space and useful.any()):
            kept.append(rows[np.flatnonzero(useful)[:space]])
        if served and useful.sum() >= space:
            break
    if settings.valid_flag == "auto":
        validity.check()
    if not served:
        what = f"the {settings.eye} eye is never valid"
        what = "both eyes are never valid at once" if len(needed) > 1 else what
        raise UserError(f"--eye {settings.eye} cannot be used: {what}")
    head = pl.concat(kept)
    return {
        side: head.filter(points.is_valid(head, side, *points.of(head, side)))
        for side in points.keys
    }
