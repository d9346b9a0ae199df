"""Trackers for tests and benchmarks, on the stand-in library, and samples for them to send."""

import ast
import csv
import ctypes
import time
from math import cos, nan, radians, sin

import numpy as np

from tools.support.stand_in import gates, records
from tools.support.stand_in.desk import (
    CAN_CALIBRATE,
    GAZE,
    HAS_GAZE,
    HAS_OPENNESS,
    HAS_TTL,
    NOTIFICATIONS,
    desk,
)


def corners(width_mm=527.0, height_mm=296.0):
    """A screen above the tracker, which looks up at 20 degrees."""
    top = 15 + height_mm * cos(radians(20)), 5 + height_mm * sin(radians(20))
    half = width_mm / 2
    return {"top_left": (-half, *top), "top_right": (half, *top), "bottom_left": (-half, 15.0, 5.0)}


def now_us():
    return time.perf_counter_ns() // 1000


def clear_desk():
    gates.install()
    for name in gates.installed():
        for state in desk().trackers:
            gates.library(name).stand_in_forget(ctypes.byref(state))
    ctypes.memset(ctypes.byref(desk()), 0, ctypes.sizeof(desk()))


class Hardware:
    """A tracker that only `binding` finds. With `extras` it has eye openness and TTL input.

    `state` is shared with other processes, but only subscribers in this one get what it sends.
    """

    def __init__(self, binding, serial="TPSP1-0001", rate_hz=120.0, area=None, extras=False):
        gates.install()
        self._library, self._old_sdk = gates.library(binding), binding == "TittaPy_v1"
        self._records = records.RECORDS | ({GAZE: records.OLD_GAZE} if self._old_sdk else {})
        self.state = state = next(state for state in desk().trackers if not state.serial)
        self._pointer = ctypes.byref(state)
        state.serial, state.model = serial.encode(), b"Stand-in"
        state.address = f"stand-in://{serial}".encode()
        state.rate_hz, state.bindings = rate_hz, gates.BITS[binding]
        state.capabilities = HAS_GAZE | CAN_CALIBRATE | (HAS_TTL | HAS_OPENNESS) * extras
        self.set_area(area or corners())
        state.plugged = True

    def set_area(self, area):
        ctypes.memmove(self.state.area, packed := records.pack_area(area), len(packed))

    def subscribed(self, stream):
        return bool(self._library.stand_in_subscribed(self._pointer, stream))

    def emit(self, stream, **data):
        """With the keys of `tobii-research`, but a name such as "value_changed" has no prefix."""
        data = {"system_time_stamp": now_us(), "device_time_stamp": 0, "source": 0, **data}
        if stream in records.NAMED:
            key, _, names = records.NAMED[stream]
            data[key] = names.index(data[key])
        text = ctypes.create_string_buffer(data.get("message", "").encode())
        packed = self._records[stream].pack(data | {"message": ctypes.addressof(text)})
        self._library.stand_in_emit(self._pointer, stream, packed)

    def notify(self, kind, value="", time_us=None):
        packed = records.pack_notification(time_us or now_us(), kind, value, self._old_sdk)
        self._library.stand_in_emit(self._pointer, NOTIFICATIONS, packed)

    def play(self, rows, seconds):
        """Sends the rows again and again, paced and stamped in C, without Python's lock."""
        packed = [self._records[GAZE].pack(row) for row in rows]
        sizes = len(packed[0]), len(packed), round(seconds * self.state.rate_hz)
        block = ctypes.create_string_buffer(b"".join(packed))
        self._library.stand_in_play(self._pointer, block, *map(ctypes.c_size_t, sizes))

    def unplug(self, notice=True):
        """No subscription survives it."""
        if notice:
            self.notify("connection_lost")
        self.state.plugged = False
        self._library.stand_in_forget(self._pointer)


def readings(samples, area=None):
    """Our samples as the SDK's callback gives them."""
    origin, right, down = (np.array(c) for c in (area or corners()).values())
    ex, ey = ((edge - origin) / np.linalg.norm(edge - origin) for edge in (right, down))
    axes = np.array([ex, ey, np.cross(ey, ex)])
    times = samples["time_us"].tolist()
    columns = {"system_time_stamp": times, "device_time_stamp": [t + 7_000_000 for t in times]}
    for side in ("left", "right"):
        eye = samples[side]
        valid = np.isfinite(eye["gaze_x_mm"]).astype(int).tolist()
        point = [eye["gaze_x_mm"], eye["gaze_y_mm"], np.zeros(len(eye))]
        for part, xyz in (("point", point), ("origin", [eye[f"eye_{a}_mm"] for a in "xyz"])):
            in_user = (origin + np.array(xyz).T @ axes).tolist()
            columns[f"{side}_gaze_{part}_in_user_coordinate_system"] = list(map(tuple, in_user))
            columns[f"{side}_gaze_{part}_validity"] = valid
        columns[f"{side}_gaze_point_on_display_area"] = [(nan, nan)] * len(eye)
        columns[f"{side}_pupil_diameter"] = eye["pupil_mm"].tolist()
        columns[f"{side}_pupil_validity"] = valid
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def dump(path):
    """A real callback dump's samples, and the display area that they imply."""

    def value(cell):
        parsed = ast.literal_eval(cell.replace("nan", "None"))
        numbers = parsed if isinstance(parsed, tuple) else (parsed,)
        known = tuple(nan if number is None else number for number in numbers)
        return known if isinstance(parsed, tuple) else known[0]

    with path.open(encoding="utf-8") as file:
        rows = [{k: value(v) for k, v in r.items()} for r in csv.DictReader(file, delimiter=";")]
    seen = [
        (r, side) for side in ("left", "right") for r in rows if r[f"{side}_gaze_point_validity"]
    ]
    fractions = [(1, *r[f"{side}_gaze_point_on_display_area"]) for r, side in seen]
    points = [r[f"{side}_gaze_point_in_user_coordinate_system"] for r, side in seen]
    corner, across, down = np.linalg.lstsq(fractions, points, rcond=None)[0]
    area = (tuple(map(float, point)) for point in (corner, corner + across, corner + down))
    return rows, dict(zip(corners(), area, strict=True))
