"""A stand-in for a tracker, below both bindings. Nothing here discovers or connects to anything.

`tobii_research` runs its real Python layer on `native_module`. TittaPy has no such seam, so
`titta_module` replaces all of it.
"""

import ast
import csv
import enum
import sys
import threading
import time
from collections import deque
from math import cos, nan, radians, sin
from types import ModuleType

import numpy as np

NATIVE = "tobiiresearch.interop.python3.tobii_research_interop"
GAZE, TTL, ERRORS, NOTIFICATIONS, OPENNESS = 1, 2, 4, 5, 8
_CONNECTION_FAILED, _NO_LICENCE, _EXPIRED = 204, 201, 4

#: The trackers that discovery finds.
PLUGGED_IN = []


def corners(width_mm=527.0, height_mm=296.0):
    """A screen above the tracker, which looks up at 20 degrees."""
    top = 15 + height_mm * cos(radians(20)), 5 + height_mm * sin(radians(20))
    half = width_mm / 2
    return {"top_left": (-half, *top), "top_right": (half, *top), "bottom_left": (-half, 15.0, 5.0)}


class Hardware:
    def __init__(self, serial="TPSP1-0001", rate_hz=120.0, area=None, extras=False):
        self.serial, self.model, self.address = serial, "Stand-in", f"stand-in://{serial}"
        self.rate_hz, self.rates_hz, self.area = rate_hz, (60.0, 120.0, 1200.0), area or corners()
        self.extras, self.sinks, self.subscriptions, self.threads = extras, {}, [], set()
        self.refusals, self.licences = 0, []
        PLUGGED_IN.append(self)

    def use(self):
        self.threads.add(threading.current_thread())
        if self not in PLUGGED_IN:
            raise ConnectionError

    def subscribe(self, stream, sink):
        self.use()
        self.subscriptions.append(stream)
        if stream == GAZE and self.refusals:
            self.refusals -= 1
            raise PermissionError
        self.sinks[stream] = sink

    def emit(self, stream, **data):
        self.sinks[stream]({"system_time_stamp": now_us(), **data})

    def notify(self, kind, **data):
        self.emit(NOTIFICATIONS, notification_type=f"eyetracker_notification_{kind}", **data)

    def unplug(self, notice=True):
        """No subscription survives it."""
        if notice:
            self.notify("connection_lost")
        PLUGGED_IN.remove(self)
        self.sinks.clear()

    def licence_result(self, licence):
        self.licences.append(bytes(licence))
        return _EXPIRED if b"expired" in bytes(licence) else 0

    def description(self):
        extras = ["capability_has_external_signal", "capability_has_eye_openness_data"]
        return {
            **dict.fromkeys(("device_name", "firmware_version", "runtime_version"), ""),
            "address": self.address,
            "serial_number": self.serial,
            "model": self.model,
            "device_capabilities": tuple(extras * self.extras),
            "core_eyetracker": self,
        }


def now_us():
    return time.perf_counter_ns() // 1000


def _at(address):
    for hardware in PLUGGED_IN:
        if hardware.address == address:
            return hardware
    raise ConnectionError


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


def native_module():
    def on_tracker(function):
        return lambda hardware, *given: hardware.use() or function(hardware, *given)

    functions = {
        "terminate": lambda: None,
        "get_sdk_version": lambda: "stand-in",
        "get_system_time_stamp": now_us,
        "find_all_eyetrackers": lambda: [hardware.description() for hardware in PLUGGED_IN],
        "get_device": lambda address: _at(address).description(),
        "subscribe_to": lambda stream, hardware, sink: hardware.subscribe(stream, sink),
        "unsubscribe_from": lambda stream, hw: hw.use() or hw.sinks.pop(stream, None),
        "get_gaze_output_frequency": on_tracker(lambda hardware: hardware.rate_hz),
        "get_all_gaze_output_frequencies": on_tracker(lambda hardware: hardware.rates_hz),
        "set_gaze_output_frequency": on_tracker(lambda hw, rate: setattr(hw, "rate_hz", rate)),
        "get_display_area": on_tracker(lambda hardware: hardware.area),
        "apply_licenses": on_tracker(lambda hw, keys: [hw.licence_result(key) for key in keys]),
    }

    def call_function(name, arguments, callback):
        try:
            callback((0, functions[name](*arguments)))
        except OSError as error:
            callback((_NO_LICENCE if isinstance(error, PermissionError) else _CONNECTION_FAILED,))
        return 0

    module = ModuleType(NATIVE)
    module.startup = module.cleanup = lambda: None
    module.call_function = call_function
    return module


TITTA_ENUMS = {
    "notification_type": "connection_lost connection_restored calibration_mode_entered "
    "calibration_mode_left display_area_changed gaze_output_frequency_changed device_faults "
    "device_warnings stream_buffer_overflow",
    "external_signal_change_type": "value_changed initial_value",
    "stream_error": "connection_lost insufficient_license",
    "license_validation_result": "ok expired",
}
TITTA_STREAMS = {"gaze": GAZE, "external_signal": TTL, "notification": NOTIFICATIONS}
_enums = {name: enum.Enum(name, members) for name, members in TITTA_ENUMS.items()}
_log = deque()


def _titta_row(stream, data):
    row = {key: value for key, value in data.items() if key.endswith("time_stamp")}
    if stream == "notification":
        kind = data["notification_type"].removeprefix("eyetracker_notification_")
        return row | {
            "notification_type": _enums["notification_type"][kind],
            "output_frequency": data.get("gaze_output_frequency"),
            "display_area": data.get("display_area"),
            "errors_or_warnings": data.get("faults") or data.get("warnings"),
        }
    if stream == "external_signal":
        change = data["change_type"].removeprefix("external_signal_change_type_")
        return row | {
            "value": data["value"],
            "change_type": _enums["external_signal_change_type"][change],
        }
    for side in ("left", "right"):
        for part in (f"{side}_gaze_point", f"{side}_gaze_origin"):
            for axis, number in zip("xyz", data[f"{part}_in_user_coordinate_system"], strict=True):
                row[f"{part}_in_user_coordinates_{axis}"] = number
            row[f"{part}_valid"], row[f"{part}_available"] = bool(data[f"{part}_validity"]), True
        row[f"{side}_pupil_diameter"] = data[f"{side}_pupil_diameter"]
        row[f"{side}_pupil_valid"] = bool(data[f"{side}_pupil_validity"])
        has_openness = f"{side}_eye_openness_value" in data
        row[f"{side}_eye_openness_diameter"] = data.get(f"{side}_eye_openness_value", nan)
        row[f"{side}_eye_openness_valid"] = bool(data.get(f"{side}_eye_validity"))
        row[f"{side}_eye_openness_available"] = has_openness
    return row


class EyeTracker:
    """TittaPy's class of this name, as far as we use it."""

    def __init__(self, address):
        self._hardware = hardware = _at(address)
        self.address, self.serial_number, self.model = address, hardware.serial, hardware.model
        self.supported_frequencies, self.display_area = hardware.rates_hz, hardware.area
        self._buffers = {stream: deque() for stream in TITTA_STREAMS}
        self._with_openness, self._halves = False, {}
        hardware.subscribe(ERRORS, _log.append)

    @property
    def frequency(self):
        return self._hardware.rate_hz

    @frequency.setter
    def frequency(self, rate_hz):
        self._hardware.rate_hz = rate_hz

    def apply_licenses(self, licenses):
        results = _enums["license_validation_result"]
        return [
            results.expired if self._hardware.licence_result(k) else results.ok for k in licenses
        ]

    def has_stream(self, stream):
        return stream in ("gaze", "notification") or self._hardware.extras

    def set_include_eye_openness_in_gaze(self, include):
        self._with_openness = include

    def start(self, stream):
        sink = self._buffers[stream].append
        if stream == "gaze" and self._with_openness:
            self._hardware.subscribe(OPENNESS, sink := self._join)
        try:
            self._hardware.subscribe(TITTA_STREAMS[stream], sink)
        except OSError as error:
            raise RuntimeError(f"cannot start {stream}: {error!r}") from None
        return True

    def stop(self, stream, clear_buffer=None):
        self._hardware.sinks.pop(TITTA_STREAMS[stream], None)

    def consume_N(self, stream):
        buffer = self._buffers[stream]
        rows = [_titta_row(stream, buffer.popleft()) for _ in range(len(buffer))]
        if not rows:
            return {"system_time_stamp": [], "notification_type": [], "change_type": []}
        column = np.array if stream == "gaze" else list
        return {key: column([row[key] for row in rows]) for key in rows[0]}

    def _join(self, data):
        if other := self._halves.pop(data["device_time_stamp"], None):
            self._buffers["gaze"].append(other | data)
        else:
            self._halves[data["device_time_stamp"]] = data


def titta_module():
    def get_log(clear_log):
        errors = [_log.popleft() for _ in range(len(_log))]
        kinds = _enums["stream_error"]
        return [e | {"error": kinds[e["error"].removeprefix("stream_error_")]} for e in errors]

    module = ModuleType("TittaPy_v2")
    module.EyeTracker, module.get_log, module.get_system_timestamp = EyeTracker, get_log, now_us
    module.start_logging = lambda: True
    module.find_all_eye_trackers = lambda: [hardware.description() for hardware in PLUGGED_IN]
    return module


def install():
    """Before either binding is imported, so that the real native code never is."""
    if NATIVE not in sys.modules:
        sys.modules[NATIVE], sys.modules["TittaPy_v2"] = native_module(), titta_module()
    assert not hasattr(sys.modules[NATIVE], "__file__")
