"""The native module of `tobii-research`, rewritten over the stand-in. Its Python layer is real."""

import ctypes
import struct
from ctypes import byref, c_char_p, c_float, c_int32, c_int64, c_size_t, c_void_p, string_at
from functools import partial
from types import ModuleType

from tools.support.stand_in import records
from tools.support.stand_in.desk import (
    CAN_CALIBRATE,
    ERRORS,
    HAS_OPENNESS,
    HAS_TTL,
    NOTIFICATIONS,
    TrackerState,
)

NATIVE = "tobiiresearch.interop.python3.tobii_research_interop"

_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
_CAPABILITIES = {
    HAS_TTL: "capability_has_external_signal",
    HAS_OPENNESS: "capability_has_eye_openness_data",
    CAN_CALIBRATE: "capability_can_do_screen_based_calibration",
}


class _Refused(Exception):
    """Carries a status of the library."""


def _items(pointer, layout):
    """Of a list that the library returns."""
    address, count = struct.unpack("PN", string_at(pointer, 16))
    return list(struct.iter_unpack(layout, string_at(address, count * struct.calcsize(layout))))


def _as_dictionary(stream, packed):
    if stream == NOTIFICATIONS:
        return records.unpack_notification(packed)
    data = records.RECORDS[stream].unpack(packed)
    if stream in records.NAMED:
        key, prefix, names = records.NAMED[stream]
        data[key] = prefix + names[data[key]]
    if stream == ERRORS:
        data["message"] = string_at(data["message"]).decode()
    return data


class _Functions:
    """Each public method is a function of the native module. A tracker is its address in memory."""

    def __init__(self, library):
        self._library, self._callbacks, self._points = library, [], []
        calibration = partial(self._on_tracker, "screen_based_calibration_{}")
        self.calibration_enter_calibration_mode = partial(calibration, "enter_calibration_mode")
        self.calibration_leave_calibration_mode = partial(calibration, "leave_calibration_mode")
        self.screen_based_calibration_collect_data = partial(calibration, "collect_data")
        self.screen_based_calibration_discard_data = partial(calibration, "discard_data")
        self.set_gaze_output_frequency = partial(
            self._on_tracker, "set_{}", "gaze_output_frequency"
        )

    def _call(self, name, *arguments):
        prefix = "" if name.startswith("stand_in") else "tobii_research_"
        if status := self._library[prefix + name](*arguments):
            raise _Refused(status)

    def _on_tracker(self, pattern, name, tracker, *numbers):
        self._call(pattern.format(name), c_void_p(tracker), *map(c_float, numbers))

    def _get(self, name, kind, *arguments):
        self._call(name, *arguments, byref(result := kind()))
        return result

    def _describe(self, tracker):
        state = TrackerState.from_address(tracker)
        able = tuple(name for bit, name in _CAPABILITIES.items() if state.capabilities & bit)
        return {
            **dict.fromkeys(("device_name", "firmware_version", "runtime_version"), ""),
            "address": state.address.decode(),
            "serial_number": state.serial.decode(),
            "model": state.model.decode(),
            "device_capabilities": able,
            "core_eyetracker": tracker,
        }

    def terminate(self):
        pass

    def get_sdk_version(self):
        return ".".join(map(str, self._get("get_sdk_version", c_int32 * 4)))

    def get_system_time_stamp(self):
        return self._get("get_system_time_stamp", c_int64).value

    def find_all_eyetrackers(self):
        found = self._get("find_all_eyetrackers", c_void_p)
        return [self._describe(tracker) for (tracker,) in _items(found, "P")]

    def get_device(self, address):
        return self._describe(self._get("get_eyetracker", c_void_p, address.encode()).value)

    def get_gaze_output_frequency(self, tracker):
        return self._get("get_gaze_output_frequency", c_float, c_void_p(tracker)).value

    def get_all_gaze_output_frequencies(self, tracker):
        rates = self._get("get_all_gaze_output_frequencies", c_void_p, c_void_p(tracker))
        return [rate for (rate,) in _items(rates, "f")]

    def get_display_area(self, tracker):
        area = self._get("get_display_area", c_float * 14, c_void_p(tracker))
        return records.AREA.unpack(bytes(area))

    def apply_licenses(self, tracker, keys):
        key, size, result = c_char_p(keys[0]), c_size_t(len(keys[0])), c_int32()
        self._call("apply_licenses", c_void_p(tracker), *map(byref, (key, size, result)), 1)
        return [result.value]

    def subscribe_to(self, stream, tracker, sink):
        size = records.SIZES[stream]
        callback = _CALLBACK(lambda data, _: sink(_as_dictionary(stream, string_at(data, size))))
        self._callbacks.append(callback)
        self._call("stand_in_subscribe", c_void_p(tracker), stream, callback, None)

    def unsubscribe_from(self, stream, tracker):
        self._call("stand_in_unsubscribe", c_void_p(tracker), stream)

    def calibration_compute_and_apply(self, tracker):
        name = "screen_based_calibration_compute_and_apply"
        self._points = _items(self._get(name, c_void_p, c_void_p(tracker)), "2fPN")

    def screen_based_calibration_get_calibration_points(self, tracker):
        return [
            {
                "position": (x, y),
                "left_sample_position": sample[0:2],
                "left_validity": sample[2],
                "right_sample_position": sample[3:5],
                "right_validity": sample[5],
            }
            for x, y, samples, count in self._points
            for sample in struct.iter_unpack("2fi2fi", string_at(samples, 24 * count))
        ]

    def calibration_retrieve(self, tracker):
        data = self._get("retrieve_calibration_data", c_void_p, c_void_p(tracker))
        return bytes(byte for (byte,) in _items(data, "B")) or None

    def calibration_apply(self, tracker, data):
        described = struct.pack("PN", ctypes.cast(data, c_void_p).value, len(data))
        self._call("apply_calibration_data", c_void_p(tracker), described)


def native_module(library):
    functions = _Functions(library)

    def call_function(name, arguments, callback):
        try:
            callback((0, getattr(functions, name)(*arguments)))
        except _Refused as refusal:
            callback(refusal.args)
        return 0

    module = ModuleType(NATIVE)
    module.startup = module.cleanup = lambda: None
    module.call_function = call_function
    return module
