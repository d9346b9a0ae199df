"""TittaPy, the binding for Python 3.11 and later. It has no callbacks, so a thread polls it."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import nan
from typing import Any

import TittaPy_v2 as titta

from ivt_stream.sources.tobii.device import Corners, Found, Notice, Openness, Reading

#: How often it is asked for gaze, and for everything else.
_GAZE_POLL_S, _REST_POLL_S = 0.0005, 0.01

_CARRIED = {
    "gaze_output_frequency_changed": "output_frequency",
    "display_area_changed": "display_area",
    "device_faults": "errors_or_warnings",
    "device_warnings": "errors_or_warnings",
}


def find() -> list[Found]:
    trackers = titta.find_all_eye_trackers()
    return [Found(t["serial_number"], t["model"], t["address"]) for t in trackers]


def connect(address: str) -> "TittaDevice":
    titta.start_logging()  # Stream errors go only to the log.
    return TittaDevice(titta.EyeTracker(address))


def now_us() -> int:
    return int(titta.get_system_timestamp())


class TittaDevice:
    def __init__(self, tracker: Any) -> None:
        self._tracker = tracker
        self.found = Found(tracker.serial_number, tracker.model, tracker.address)
        self._streams: list[str] = []
        self._stopped = threading.Event()

    def rate_hz(self) -> float:
        return float(self._tracker.frequency)

    def rates_hz(self) -> Sequence[float]:
        return list(self._tracker.supported_frequencies)

    def set_rate(self, rate_hz: float) -> None:
        self._tracker.frequency = rate_hz

    def corners(self) -> Corners:
        area = self._tracker.display_area
        return area["top_left"], area["top_right"], area["bottom_left"]

    def apply_licence(self, licence: bytes) -> list[str]:
        results = self._tracker.apply_licenses([list(licence)])
        return [result.name for result in results if result.name != "ok"]

    def start(self, put: Callable[[Reading], None]) -> None:
        tracker = self._tracker
        if tracker.has_stream("eye_openness"):
            tracker.set_include_eye_openness_in_gaze(True)
        for stream in ("notification", "gaze", "external_signal"):
            if tracker.has_stream(stream):
                self._streams.append(stream)
                if not tracker.start(stream) and stream == "gaze":
                    raise RuntimeError("the gaze stream did not start")
        threading.Thread(target=self._poll, args=[put], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        while self._streams:
            with suppress(RuntimeError):
                self._tracker.stop(self._streams.pop(), True)

    def _poll(self, put: Callable[[Reading], None]) -> None:
        rest_due_s = seen_s = 0.0
        try:
            while not self._stopped.is_set():
                now_s = time.perf_counter()
                if len((columns := self._tracker.consume_N("gaze"))["system_time_stamp"]):
                    seen_s = now_s
                    for reading in _samples(columns):
                        put(reading)
                if now_s >= rest_due_s:
                    rest_due_s = now_s + _REST_POLL_S
                    for notice in self._notices():
                        put(notice)
                time.sleep(_GAZE_POLL_S if now_s - seen_s < 1 else _REST_POLL_S)
        except Exception as error:  # The watchdog then connects anew.
            put(Notice("stream_error", repr(error)))

    def _notices(self) -> Iterator[Notice]:
        for entry in titta.get_log(True):
            if "error" in entry and entry["error"].name == "connection_lost":
                yield Notice("connection_lost")
            elif "error" in entry:
                yield Notice("stream_error", f"{entry['error'].name}: {entry['message']}")
        notes = self._tracker.consume_N("notification")
        for at, kind in enumerate(notes["notification_type"]):
            yield Notice(kind.name, notes[key][at] if (key := _CARRIED.get(kind.name)) else None)
        if "external_signal" in self._streams:
            ttl = self._tracker.consume_N("external_signal")
            for at, change in enumerate(ttl["change_type"]):
                if change.name == "value_changed":
                    yield Notice("ttl", (int(ttl["system_time_stamp"][at]), int(ttl["value"][at])))


def _samples(columns: dict[str, Any]) -> Iterator[Reading]:
    """Rows in the form of the SDK's own callback."""
    for at in range(len(columns["system_time_stamp"])):
        if not columns["left_gaze_point_available"][at]:
            continue  # A row with eye openness alone.
        row = {key: columns[key].item(at) for key in ("system_time_stamp", "device_time_stamp")}
        openness = []
        for side in ("left", "right"):
            for part in (f"{side}_gaze_point", f"{side}_gaze_origin"):
                point = [columns[f"{part}_in_user_coordinates_{axis}"].item(at) for axis in "xyz"]
                row[f"{part}_in_user_coordinate_system"] = point
                row[f"{part}_validity"] = columns[f"{part}_valid"].item(at)
            row[f"{side}_pupil_diameter"] = columns[f"{side}_pupil_diameter"].item(at)
            row[f"{side}_pupil_validity"] = columns[f"{side}_pupil_valid"].item(at)
            is_valid = columns[f"{side}_eye_openness_valid"].item(at)
            openness.append(columns[f"{side}_eye_openness_diameter"].item(at) if is_valid else nan)
        yield row
        if columns["left_eye_openness_available"][at]:
            yield Openness(row["device_time_stamp"], *openness)
