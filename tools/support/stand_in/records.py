"""The records that the native library passes, to and from the dictionaries of `tobii-research`."""

import struct
from math import dist

from tools.support.stand_in.desk import ERRORS, GAZE, NOTIFICATIONS, OPENNESS, POSITION, TTL

_SIDES = "left", "right"
_TIMES = [("device_time_stamp", "q"), ("system_time_stamp", "q")]
_NOTIFICATIONS = [
    *("connection_lost", "connection_restored", "calibration_mode_entered"),
    *("calibration_mode_left", "calibration_changed", "display_area_changed"),
    *("gaze_output_frequency_changed", "eye_tracking_mode_changed", "device_faults"),
    *("device_warnings", "stream_buffer_overflow"),
]
_CHANGES = ["value_changed", "initial_value"]
_ERRORS = ["connection_lost", "insufficient_license"]


def _eyes(*fields):
    return [(f"{side}_{name}", code) for side in _SIDES for name, code in fields]


def _gaze(origin_extra):
    point = [
        ("gaze_point_on_display_area", "2f"),
        ("gaze_point_in_user_coordinate_system", "3f"),
        ("gaze_point_validity", "i"),
    ]
    pupil = [("pupil_diameter", "f"), ("pupil_validity", "i")]
    origin = [
        ("gaze_origin_in_user_coordinate_system", f"3f{origin_extra}"),
        ("gaze_origin_validity", "i"),
    ]
    return _eyes(*point, *pupil, *origin) + _TIMES


class Record:
    def __init__(self, fields):
        self.struct = struct.Struct("=" + "".join(code for _, code in fields))
        self._places, at = {}, 0
        for name, code in fields:
            count = int(code[0]) if code[0].isdigit() else 1
            self._places[name] = slice(at, at + count) if count > 1 else at
            at += count

    def pack(self, data):
        values = []
        for name, place in self._places.items():
            values += data[name] if isinstance(place, slice) else [data[name]]
        return self.struct.pack(*values)

    def unpack(self, packed):
        values = self.struct.unpack(packed)
        return {name: values[place] for name, place in self._places.items()}


RECORDS = {
    GAZE: Record(_gaze("")),
    OPENNESS: Record(_TIMES + _eyes(("eye_validity", "i"), ("eye_openness_value", "f"))),
    POSITION: Record(_eyes(("user_position", "3f"), ("user_position_validity", "i"))),
    TTL: Record([*_TIMES, ("value", "I"), ("change_type", "i")]),
    ERRORS: Record([("system_time_stamp", "q"), ("error", "i"), ("source", "i"), ("message", "Q")]),
}
#: SDK 1 also gives each eye's place in the track box.
OLD_GAZE = Record(_gaze("12x"))
AREA = Record(
    [
        *(("bottom_left", "3f"), ("bottom_right", "3f"), ("height", "f")),
        *(("top_left", "3f"), ("top_right", "3f"), ("width", "f")),
    ]
)
NOTIFICATION = struct.Struct("=qi512s4x")
#: The fields that hold a number in C and a name in Python, with the names' prefix.
NAMED = {
    TTL: ("change_type", "external_signal_change_type_", _CHANGES),
    ERRORS: ("error", "stream_error_", _ERRORS),
}
SIZES = {stream: record.struct.size for stream, record in RECORDS.items()}
SIZES[NOTIFICATIONS] = NOTIFICATION.size


def pack_area(corners):
    top_left, top_right, bottom_left = corners.values()
    last = [b + c - a for a, b, c in zip(*corners.values(), strict=True)]
    size = {"width": dist(top_left, top_right), "height": dist(top_left, bottom_left)}
    return AREA.pack({**corners, "bottom_right": last, **size})


def pack_notification(time_us, kind, value, old_sdk):
    number = _NOTIFICATIONS.index(kind)
    # SDK 1 has one more kind in the middle of the list, for the track box.
    number += old_sdk and number >= _NOTIFICATIONS.index("display_area_changed")
    packers = {dict: pack_area, float: struct.Struct("f").pack, str: str.encode}
    return NOTIFICATION.pack(time_us, number, packers[type(value)](value))


def unpack_notification(packed):
    time_us, number, value = NOTIFICATION.unpack(packed)
    kind, text = _NOTIFICATIONS[number], value.rstrip(b"\0").decode("latin-1")
    carried = {
        "display_area_changed": {"display_area": AREA.unpack(value[: AREA.struct.size])},
        "gaze_output_frequency_changed": {
            "gaze_output_frequency": struct.unpack_from("f", value)[0]
        },
        "device_faults": {"faults": text},
        "device_warnings": {"warnings": text},
    }
    named = {"notification_type": f"eyetracker_notification_{kind}"}
    return {"system_time_stamp": time_us, **named, **carried.get(kind, {})}
