"""Titta's table of gaze, saved as text. Its other headers are the Pro SDK's."""

from ivt_stream.formats.read.dialect import Dialect

_OWN_ENDINGS = ("gazepointvalid", "inusercoordinatesx", "inusercoordsx")

DIALECT = Dialect(
    name="a Titta table",
    recognises=lambda names: any(name.endswith(_OWN_ENDINGS) for name in names),
    headers={
        # The shorter spellings are the names of the fields in Titta for MATLAB.
        "gaze_{s}_{a}_user": [
            "{s}_gaze_point_in_user_coordinates_{a}",
            "{s}_gazePoint_inUserCoords_{a}",
        ],
        "eye_{s}_{a}_user": [
            "{s}_gaze_origin_in_user_coordinates_{a}",
            "{s}_gazeOrigin_inUserCoords_{a}",
        ],
        "{s}_gaze_point_validity": ["{s}_gaze_point_valid"],
        "{s}_gaze_origin_validity": ["{s}_gaze_origin_valid"],
        "openness_{s}_mm": ["{s}_eye_openness_diameter"],
        "event": ["msg"],
    },
    mixes=True,
    advice="save the whole of Titta's table `gaze`",
    valid_digits=(1,),
    origin="top_left",
    messages_beside_samples=True,
    # Titta keeps messages in a table of their own, which users append to that of the gaze.
    messages_last=True,
)
