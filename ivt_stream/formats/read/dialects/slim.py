"""Our own table, whose headers are the keys themselves. It takes what no other dialect does."""

from ivt_stream.formats.read.columns import NOTES_HEADER
from ivt_stream.formats.read.dialect import Dialect

_KEYS = (
    # The unit of `recording_timestamp` is found from the data.
    *("time_us", "time_ms", "time_s", "recording_timestamp", "device_time_us"),
    # `norm` is fractions of the screen. Without an ending, --gaze-unit gives the unit.
    *("gaze_{s}_{a}_mm", "gaze_{s}_{a}_px", "gaze_{s}_{a}_norm", "gaze_{s}_{a}"),
    *("gaze_{a}_mm", "gaze_{a}_px", "gaze_{a}_norm", "gaze_{a}"),
    *("eye_{s}_{a}_mm", "gaze_dir_{s}_{a}", "pupil_{s}_mm", "openness_{s}_mm"),
    # The Pro SDK's user coordinates, and its tuples in one cell.
    *("gaze_{s}_{a}_user", "eye_{s}_{a}_user", "gaze_{s}_norm", "gaze_{s}_user", "eye_{s}_user"),
    *("validity_{s}", "{s}_gaze_point_validity", "{s}_gaze_origin_validity"),
    *("width_px", "height_px", "mouse_x_px", "sensor", "event", "event_value"),
    *("recording", "participant", "gt_event_type", "filter_name", "stimulus"),
)

#: Keys that a dialect or the setting `columns` may use, and that no header has by itself.
OTHER_KEYS = ("session", "trial", "resolution", "accuracy_deg")

DIALECT = Dialect(
    name="a slim table",
    recognises=lambda names: True,
    headers={key: [key] for key in _KEYS}
    | {
        "time_us": ["time_us", "timestamp_us"],
        "time_ms": ["time_ms", "timestamp_ms"],
        "time_s": ["time_s", "timestamp_s"],
        # Taken only where there is no other time.
        "time": ["timestamp", "datetime", "time"],
        "pupil_{s}_mm": ["pupil_{s}_mm", "pupil_{s}"],
        "gt_event_type": ["gt_event_type", "gt_sample_type"],
        "notes": [NOTES_HEADER],
    },
    mixes=True,
    advice="name them as in the slim table, such as gaze_left_x_mm, or set `columns` in --config",
)
