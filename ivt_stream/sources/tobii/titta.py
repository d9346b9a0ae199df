"""TittaPy, the binding for Python 3.11 and later. It has no callbacks, so a thread polls it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from math import inf, nan
from typing import Any

import TittaPy_v2 as titta

from ivt_stream.sources.tobii.device import Corners, Found, Notice, Openness, Reading

#: How often it is asked for a sample that is due, and for everything else.
_GAZE_POLL_S, _REST_POLL_S = 0.0003, 0.01

_CARRIED = {
    "gaze_output_frequency_changed": "output_frequency",
    "display_area_changed": "display_area",
    "device_faults": "errors_or_warnings",
    "device_warnings": "errors_or_warnings",
}

# The SDK's keys, and TittaPy's for the same.
_PARTS = [f"{side}_gaze_{part}" for side in ("left", "right") for part in ("point", "origin")]
_POINTS = {
    f"{part}_in_user_coordinate_system": [f"{part}_in_user_coordinates_{axis}" for axis in "xyz"]
    for part in _PARTS
}
_NUMBERS = {
    **{key: key for key in ("system_time_stamp", "device_time_stamp")},
    **{key: key for key in ("left_pupil_diameter", "right_pupil_diameter")},
    **{f"{part}_validity": f"{part}_valid" for part in (*_PARTS, "left_pupil", "right_pupil")},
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
        pace, rest_due_s = _Pace(), 0.0
        try:
            while not self._stopped.is_set():
                now_s = time.perf_counter()
                columns = self._tracker.consume_N("gaze")
                if len(times_us := columns["system_time_stamp"]):
                    for reading in _samples(columns):
                        put(reading)
                    pace.note(times_us.tolist(), now_s)
                if now_s >= rest_due_s:
                    rest_due_s = now_s + _REST_POLL_S
                    for notice in self._notices():
                        put(notice)
                time.sleep(pace.pause_s(time.perf_counter()))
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


class _Pace:
    """Spares the polls that must come back empty: no sample arrives before it is captured."""

    def __init__(self) -> None:
        self._times_s: deque[float] = deque(maxlen=3)
        self._delay_s, self._due_s = inf, -inf

    def note(self, times_us: list[int], now_s: float) -> None:
        self._times_s.extend(time_us / 1e6 for time_us in times_us[-3:])
        newest_s = self._times_s[-1]
        # The shortest way from capture to here, which may slowly get longer.
        self._delay_s = min(self._delay_s + 1e-6, now_s - newest_s)
        step_s = min((b - a for a, b in pairwise(self._times_s)), default=0)
        self._due_s = newest_s + step_s + self._delay_s

    def pause_s(self, now_s: float) -> float:
        left_s = self._due_s - now_s
        return _REST_POLL_S if left_s < -1 else min(max(left_s, _GAZE_POLL_S), _REST_POLL_S)


def _samples(columns: dict[str, Any]) -> Iterator[Reading]:
    """Rows in the form of the SDK's own callback."""
    for at in range(len(columns["system_time_stamp"])):
        if not columns["left_gaze_point_available"].item(at):
            continue  # A row with eye openness alone.
        row = {ours: columns[theirs].item(at) for ours, theirs in _NUMBERS.items()}
        for ours, (x, y, z) in _POINTS.items():
            row[ours] = columns[x].item(at), columns[y].item(at), columns[z].item(at)
        yield row
        if columns["left_eye_openness_available"].item(at):
            left, right = (
                columns[f"{eye}_diameter"].item(at) if columns[f"{eye}_valid"].item(at) else nan
                for eye in ("left_eye_openness", "right_eye_openness")
            )
            yield Openness(row["device_time_stamp"], left, right)
