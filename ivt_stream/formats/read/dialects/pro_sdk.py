"""The dictionaries of the Tobii Pro SDK's gaze callback, as a lab's own script saves them."""

from ivt_stream.formats.read.dialect import Dialect


def _recognises(names: list[str]) -> bool:
    if set(names) & {"leftgazepointvalidity", "rightgazepointvalidity"}:
        return True
    # Validity under the slim table's headers has the slim table's meaning.
    has_slim_flags = bool(set(names) & {"validityleft", "validityright"})
    return not has_slim_flags and any("gazepointondisplayarea" in name for name in names)


DIALECT = Dialect(
    name="a Tobii Pro SDK dump",
    recognises=_recognises,
    headers={
        "time_us": ["system_time_stamp"],
        "device_time_us": ["device_time_stamp"],
        "gaze_{s}_{a}_norm": ["{s}_gaze_point_on_display_area_{a}"],
        "gaze_{s}_{a}_user": ["{s}_gaze_point_in_user_coordinate_system_{a}"],
        "eye_{s}_{a}_user": ["{s}_gaze_origin_in_user_coordinate_system_{a}"],
        "gaze_{s}_norm": ["{s}_gaze_point_on_display_area"],
        "gaze_{s}_user": ["{s}_gaze_point_in_user_coordinate_system"],
        "eye_{s}_user": ["{s}_gaze_origin_in_user_coordinate_system"],
        "pupil_{s}_mm": ["{s}_pupil_diameter"],
        "openness_{s}_mm": ["{s}_eye_openness_value"],
    },
    mixes=True,
    advice="save left_gaze_point_on_display_area and right_gaze_point_on_display_area too",
    valid_digits=(1,),
    origin="top_left",
)
