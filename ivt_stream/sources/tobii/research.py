"""Tobii's own binding, `tobii-research`, which exists for Python 3.10 only."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import nan
from typing import Any

import tobii_research as tobii

from ivt_stream.sources.tobii.device import Corners, Found, Notice, Openness, Reading

#: Each notification, and the key of what it carries.
_NOTIFICATIONS = {
    "connection_lost": None,
    "connection_restored": None,
    "calibration_mode_entered": None,
    "calibration_mode_left": None,
    "stream_buffer_overflow": None,
    "gaze_output_frequency_changed": "gaze_output_frequency",
    "display_area_changed": "display_area",
    "device_faults": "faults",
    "device_warnings": "warnings",
}


def find() -> list[Found]:
    return [_found(tracker) for tracker in tobii.find_all_eyetrackers()]


def connect(address: str) -> "ResearchDevice":
    return ResearchDevice(tobii.EyeTracker(address))


def now_us() -> int:
    return int(tobii.get_system_time_stamp())


def _found(tracker: Any) -> Found:
    return Found(tracker.serial_number, tracker.model, tracker.address)


class ResearchDevice:
    def __init__(self, tracker: Any) -> None:
        self._tracker, self.found = tracker, _found(tracker)
        self._subscribed: list[str] = []

    def rate_hz(self) -> float:
        return float(self._tracker.get_gaze_output_frequency())

    def rates_hz(self) -> Sequence[float]:
        return list(self._tracker.get_all_gaze_output_frequencies())

    def set_rate(self, rate_hz: float) -> None:
        self._tracker.set_gaze_output_frequency(rate_hz)

    def corners(self) -> Corners:
        area = self._tracker.get_display_area()
        return area.top_left, area.top_right, area.bottom_left

    def apply_licence(self, licence: bytes) -> list[str]:
        return [failed.validation_result for failed in self._tracker.apply_licenses(licence)]

    def start(self, put: Callable[[Reading], None]) -> None:
        def subscribe(stream: str, callback: Callable[[Any], None]) -> None:
            # Listed first, as a subscription that fails stays registered until it is undone.
            self._subscribed.append(stream)
            self._tracker.subscribe_to(stream, callback, as_dictionary=True)

        def reading(convert: Callable[[Any], Reading | None]) -> Callable[[Any], None]:
            def callback(data: Any) -> None:
                try:
                    converted = convert(data)
                except Exception as error:  # The SDK would lose it without a word.
                    converted = Notice("stream_error", repr(error))
                if converted:
                    put(converted)

            return callback

        # First, as other subscriptions may report their failure there.
        subscribe(tobii.EYETRACKER_STREAM_ERRORS, reading(_stream_error))
        for kind in _NOTIFICATIONS:
            name = getattr(tobii, f"EYETRACKER_NOTIFICATION_{kind.upper()}")
            subscribe(name, reading(_notification))
        subscribe(tobii.EYETRACKER_GAZE_DATA, put)
        extras = [
            (tobii.CAPABILITY_HAS_EYE_OPENNESS_DATA, tobii.EYETRACKER_EYE_OPENNESS_DATA, _openness),
            (tobii.CAPABILITY_HAS_EXTERNAL_SIGNAL, tobii.EYETRACKER_EXTERNAL_SIGNAL, _ttl),
        ]
        for capability, stream, convert in extras:
            try:
                if capability in self._tracker.device_capabilities:
                    subscribe(stream, reading(convert))
            except Exception as error:  # Gaze is worth having without it.
                put(Notice("stream_error", f"{stream}: {error}"))

    def stop(self) -> None:
        while self._subscribed:
            # The SDK's errors share no base class, and a lost tracker raises several of them.
            with suppress(Exception):
                self._tracker.unsubscribe_from(self._subscribed.pop())


def _stream_error(data: Any) -> Notice:
    if data["error"] == tobii.STREAM_ERROR_CONNECTION_LOST:
        return Notice("connection_lost")
    return Notice("stream_error", f"{data['error']}: {data['message']}")


def _notification(data: Any) -> Notice:
    kind = data["notification_type"].removeprefix("eyetracker_notification_")
    return Notice(kind, data[key] if (key := _NOTIFICATIONS[kind]) else None)


def _openness(data: Any) -> Openness:
    left, right = (
        data[f"{side}_eye_openness_value"] if data[f"{side}_eye_validity"] else nan
        for side in ("left", "right")
    )
    return Openness(data["device_time_stamp"], left, right)


def _ttl(data: Any) -> Notice | None:
    if data["change_type"] != tobii.EXTERNAL_SIGNAL_CHANGE_TYPE_VALUE_CHANGED:
        return None
    return Notice("ttl", (data["system_time_stamp"], data["value"]))
