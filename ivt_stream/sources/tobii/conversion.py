"""From the SDK's sample to ours."""

import struct
from math import isfinite, nan
from operator import itemgetter

from ivt_stream.formats.display_area import DisplayArea
from ivt_stream.samples import LOST_EYE, SAMPLE_FORMAT
from ivt_stream.sources.tobii.device import GazeReading

_pack = struct.Struct(SAMPLE_FORMAT).pack
_KEYS = (
    "gaze_point_validity",
    "gaze_origin_validity",
    "gaze_point_in_user_coordinate_system",
    "gaze_origin_in_user_coordinate_system",
    "pupil_validity",
    "pupil_diameter",
)
_EYES = [itemgetter(*(f"{side}_{key}" for key in _KEYS)) for side in ("left", "right")]


def packed(reading: GazeReading, area: DisplayArea) -> bytes:
    """One `SAMPLE`. An eye counts only if its flags say so and its numbers agree."""
    fields = [reading["system_time_stamp"], reading["device_time_stamp"]]
    for eye_of in _EYES:
        has_point, has_origin, point, origin, has_pupil, pupil_mm = eye_of(reading)
        if has_point and has_origin:
            x, y, _ = area.to_display(*point)
            eye_x, eye_y, eye_z = area.to_display(*origin)
            if isfinite(x + y + eye_z) and eye_z > 0:
                pupil_mm = pupil_mm if has_pupil and pupil_mm > 0 else nan
                fields += (x, y, eye_x, eye_y, eye_z, nan, nan, nan, pupil_mm, nan)
                continue
        fields += LOST_EYE
    return _pack(*fields)
