"""Tobii's own binding, `tobii-research`, which exists for Python 3.10 only."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import nan
from operator import itemgetter
from typing import Any

import tobii_research as tobii

from ivt_stream.sources.tobii.device import Collected, Corners, Found, Notice, Receiver, corners_of

#: Each notification, and how to get what it carries.
_NOTIFICATIONS: dict[str, Callable[[Any], Any] | None] = {
    "connection_lost": None,
    "calibration_mode_entered": None,
    "calibration_mode_left": None,
    "calibration_changed": None,
    "stream_buffer_overflow": None,
    "gaze_output_frequency_changed": itemgetter("gaze_output_frequency"),
    "display_area_changed": lambda data: corners_of(data["display_area"]),
    "device_faults": itemgetter("faults"),
    "device_warnings": itemgetter("warnings"),
}

_EYE_KEYS = (
    "gaze_point_validity",
    "gaze_origin_validity",
    "gaze_point_in_user_coordinate_system",
    "gaze_origin_in_user_coordinate_system",
    "pupil_validity",
    "pupil_diameter",
)
_left_eye = itemgetter(*(f"left_{key}" for key in _EYE_KEYS))
_right_eye = itemgetter(*(f"right_{key}" for key in _EYE_KEYS))


class ResearchSdk:
    def find(self, address: str | None) -> list[Found]:
        trackers = [tobii.EyeTracker(address)] if address else tobii.find_all_eyetrackers()
        return [Found(t.serial_number, t.model, t.address, "tobii_research") for t in trackers]

    def connect(self, address: str) -> "ResearchDevice":
        return ResearchDevice(tobii.EyeTracker(address))

    def now_us(self) -> int:
        return int(tobii.get_system_time_stamp())


class ResearchDevice:
    def __init__(self, tracker: Any) -> None:
        self._tracker = tracker
        self._subscribed: list[str] = []

    def serial(self) -> str:
        return str(self._tracker.serial_number)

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

    def start(self, receiver: Receiver) -> None:
        def subscribe(stream: str, pass_on: Callable[[Any, Receiver], None]) -> None:
            def callback(data: Any) -> None:
                try:
                    pass_on(data, receiver)
                except Exception as error:  # The SDK would lose it without a word.
                    receiver.notice(Notice("stream_error", repr(error)))

            # Listed first, as a subscription that fails stays registered until it is undone.
            self._subscribed.append(stream)
            self._tracker.subscribe_to(stream, callback, as_dictionary=True)

        # First, as other subscriptions may report their failure there.
        subscribe(tobii.EYETRACKER_STREAM_ERRORS, _stream_error)
        for kind in _NOTIFICATIONS:
            subscribe(getattr(tobii, f"EYETRACKER_NOTIFICATION_{kind.upper()}"), _notification)
        extras = {tobii.EYETRACKER_USER_POSITION_GUIDE: _head}
        if tobii.CAPABILITY_HAS_EYE_OPENNESS_DATA in self._tracker.device_capabilities:
            extras[tobii.EYETRACKER_EYE_OPENNESS_DATA] = _openness
        if tobii.CAPABILITY_HAS_EXTERNAL_SIGNAL in self._tracker.device_capabilities:
            extras[tobii.EYETRACKER_EXTERNAL_SIGNAL] = _ttl
        for stream, pass_on in extras.items():
            try:
                subscribe(stream, pass_on)
            except Exception as error:  # Gaze is worth having without it.
                receiver.notice(Notice("stream_error", f"{stream}: {error}"))
        subscribe(tobii.EYETRACKER_GAZE_DATA, _gaze)

    def close(self) -> None:
        while self._subscribed:
            with suppress(Exception):
                self._tracker.unsubscribe_from(self._subscribed.pop())

    def enter_calibration(self) -> None:
        self._calibration().enter_calibration_mode()

    def collect(self, x: float, y: float) -> bool:
        return bool(self._calibration().collect_data(x, y) == tobii.CALIBRATION_STATUS_SUCCESS)

    def discard(self, x: float, y: float) -> None:
        self._calibration().discard_data(x, y)

    def compute_calibration(self) -> list[Collected] | None:
        result = self._calibration().compute_and_apply()
        if result.status == tobii.CALIBRATION_STATUS_FAILURE:
            return None
        return [
            _collected(point) for point in result.calibration_points if point.calibration_samples
        ]

    def leave_calibration(self) -> None:
        self._calibration().leave_calibration_mode()

    def save_calibration(self) -> bytes:
        return self._tracker.retrieve_calibration_data() or b""

    def load_calibration(self, data: bytes) -> None:
        self._tracker.apply_calibration_data(data)

    def _calibration(self) -> Any:
        """It has no state of its own."""
        return tobii.ScreenBasedCalibration(self._tracker)


def _gaze(data: Any, receiver: Receiver) -> None:
    time_us, device_us = data["system_time_stamp"], data["device_time_stamp"]
    receiver.gaze((time_us, device_us, _left_eye(data), _right_eye(data)))


def _openness(data: Any, receiver: Receiver) -> None:
    receiver.openness(
        data["device_time_stamp"],
        data["left_eye_openness_value"] if data["left_eye_validity"] else nan,
        data["right_eye_openness_value"] if data["right_eye_validity"] else nan,
    )


def _head(data: Any, receiver: Receiver) -> None:
    receiver.head(
        data["left_user_position"] if data["left_user_position_validity"] else None,
        data["right_user_position"] if data["right_user_position_validity"] else None,
    )


def _ttl(data: Any, receiver: Receiver) -> None:
    if data["change_type"] == tobii.EXTERNAL_SIGNAL_CHANGE_TYPE_VALUE_CHANGED:
        receiver.notice(Notice("ttl", data["value"], data["system_time_stamp"]))


def _stream_error(data: Any, receiver: Receiver) -> None:
    if data["error"] == tobii.STREAM_ERROR_CONNECTION_LOST:
        receiver.notice(Notice("connection_lost"))
    else:
        receiver.notice(Notice("stream_error", f"{data['error']}: {data['message']}"))


def _notification(data: Any, receiver: Receiver) -> None:
    kind = data["notification_type"].removeprefix("eyetracker_notification_")
    carried = _NOTIFICATIONS[kind]
    receiver.notice(Notice(kind, carried(data) if carried else None, data["system_time_stamp"]))


def _collected(point: Any) -> Collected:
    def used(eyes: list[Any]) -> list[tuple[float, float]]:
        wanted = tobii.VALIDITY_VALID_AND_USED
        return [eye.position_on_display_area for eye in eyes if eye.validity == wanted]

    x, y = point.position_on_display_area
    left = used([sample.left_eye for sample in point.calibration_samples])
    right = used([sample.right_eye for sample in point.calibration_samples])
    return Collected(x, y, left, right)
