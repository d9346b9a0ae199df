"""From the SDK's sample to ours."""

import struct
from math import isfinite, nan

from ivt_stream.formats.read.display_area import DisplayArea
from ivt_stream.samples import LOST_EYE, SAMPLE_FORMAT
from ivt_stream.sources.tobii.device import EyeReading, GazeReading

_pack = struct.Struct(SAMPLE_FORMAT).pack
#: Openness is the last field, and is measured while a closed eye gives no gaze.
_LOST = LOST_EYE[:-1]


def packed(reading: GazeReading, left_mm: float, right_mm: float, area: DisplayArea) -> bytes:
    """One `SAMPLE`, with the openness of its eyes."""
    time_us, device_us, left, right = reading
    return _pack(time_us, device_us, *_eye(left, area), left_mm, *_eye(right, area), right_mm)


def _eye(reading: EyeReading, area: DisplayArea) -> tuple[float, ...]:
    """An eye counts only if its flags say so and its numbers agree."""
    has_point, has_origin, point, origin, has_pupil, pupil_mm = reading
    if has_point and has_origin:
        x, y, _ = area.to_display(*point)
        eye_x, eye_y, eye_z = area.to_display(*origin)
        if isfinite(x + y + eye_z) and eye_z > 0:
            pupil_mm = pupil_mm if has_pupil and pupil_mm > 0 else nan
            return x, y, eye_x, eye_y, eye_z, nan, nan, nan, pupil_mm
    return _LOST
