"""TittaPy has no callbacks, so it is asked for what has come."""

from collections.abc import Iterator
from math import inf, nan
from operator import itemgetter
from types import ModuleType
from typing import Any

from ivt_stream.sources.tobii.device import GazeReading, Notice, Point, Receiver, corners_of
from ivt_stream.sources.tobii.openness import HOLD_S
from ivt_stream.sources.tobii.pace import LONGEST_PAUSE_S, Pace

_SIDES = "left", "right"
_EYE_KEYS = (
    "gaze_point_valid",
    "gaze_origin_valid",
    *(f"gaze_{part}_in_user_coordinates_{axis}" for part in ("point", "origin") for axis in "xyz"),
    "pupil_valid",
    "pupil_diameter",
)
_gaze_columns = itemgetter(
    "system_time_stamp",
    "device_time_stamp",
    *(f"{side}_{key}" for side in _SIDES for key in _EYE_KEYS),
)
_openness_columns = itemgetter(
    "system_time_stamp",
    "device_time_stamp",
    *(f"{side}_eye_openness_{key}" for side in _SIDES for key in ("valid", "diameter")),
)
_CARRIED = {
    "gaze_output_frequency_changed": "output_frequency",
    "device_faults": "errors_or_warnings",
    "device_warnings": "errors_or_warnings",
}


class Poller:
    """`tracker` has every stream but eye openness, which `second` has if there is any."""

    def __init__(self, titta: ModuleType, tracker: Any, second: Any, receiver: Receiver) -> None:
        self._titta, self._tracker, self._second, self._receiver = titta, tracker, second, receiver
        self._pace = Pace(tracker.frequency)
        self._rest_due_s = -inf
        #: The system's time of the newest gaze sample, and of the newest openness value.
        self._gaze_s = self._openness_s = -inf

    def poll(self, now_s: float) -> float:
        """The streams without samples are read only now and then."""
        if all_streams := now_s >= self._rest_due_s:
            self._rest_due_s = now_s + LONGEST_PAUSE_S
        try:
            due_s = self._poll_samples(now_s, all_streams)
            if all_streams:
                self._poll_rest()
        except Exception as error:  # One stream's trouble must not end the others.
            self._receiver.notice(Notice("stream_error", repr(error)))
            return now_s + LONGEST_PAUSE_S
        return due_s

    def close(self) -> None:
        self._tracker = self._second = None

    def _poll_samples(self, now_s: float, all_streams: bool) -> float:
        """Gaze is passed on last, so that its openness is there already."""
        readings = list(map(_gaze_reading, _rows(_gaze_columns(self._tracker.consume_N("gaze")))))
        if readings:
            self._gaze_s = readings[-1][0] / 1e6
        if self._second is not None and (
            readings or all_streams or self._openness_s < self._gaze_s
        ):
            rows = _rows(_openness_columns(self._second.consume_N("eye_openness")))
            for time_us, device_us, has_left, left_mm, has_right, right_mm in rows:
                self._openness_s = time_us / 1e6
                self._receiver.openness(
                    device_us, left_mm if has_left else nan, right_mm if has_right else nan
                )
        # A sample whose openness is about to come is not complete yet.
        lag_s, step_s = self._gaze_s - self._openness_s, self._pace.interval_s
        complete_s = self._openness_s if step_s / 2 < lag_s < step_s + HOLD_S else self._gaze_s
        due_s = self._pace.next_poll_s(complete_s, now_s)
        for reading in readings:
            self._receiver.gaze(reading)
        return due_s

    def _poll_rest(self) -> None:
        for notice in (*self._errors(), *self._notifications(), *self._ttl()):
            self._receiver.notice(notice)
        columns = self._tracker.consume_N("positioning")
        if len(columns["left_user_position_valid"]):
            self._receiver.head(_newest_place(columns, "left"), _newest_place(columns, "right"))

    def _errors(self) -> Iterator[Notice]:
        for entry in self._titta.get_log(True):
            if "error" in entry and entry["error"].name == "connection_lost":
                yield Notice("connection_lost")
            elif "error" in entry:
                yield Notice("stream_error", f"{entry['error'].name}: {entry['message']}")

    def _notifications(self) -> Iterator[Notice]:
        # TittaPy raises for a change of the display area, and loses all that was read with it.
        while True:
            try:
                columns = self._tracker.consume_N("notification", 1)
            except SystemError:
                yield self._area_notice()
                continue
            if not columns["notification_type"]:
                return
            kind = columns["notification_type"][0].name
            value: Any = columns[_CARRIED[kind]][0] if kind in _CARRIED else None
            if kind == "gaze_output_frequency_changed":
                self._pace = Pace(value)
            if kind == "display_area_changed":
                yield self._area_notice()
            else:
                yield Notice(kind, value, columns["system_time_stamp"].item(0))

    def _area_notice(self) -> Notice:
        try:
            return Notice("display_area_changed", corners_of(self._tracker.display_area))
        except RuntimeError as error:
            return Notice("stream_error", str(error))

    def _ttl(self) -> Iterator[Notice]:
        columns = self._tracker.consume_N("external_signal")
        for at, change in enumerate(columns["change_type"]):
            if change.name == "value_changed":
                yield Notice(
                    "ttl", columns["value"].item(at), columns["system_time_stamp"].item(at)
                )


def _rows(columns: tuple[Any, ...]) -> list[Any]:
    if len(columns[0]) == 0:
        return []
    return list(zip(*[column.tolist() for column in columns], strict=True))


def _gaze_reading(row: Any) -> GazeReading:
    left = row[2], row[3], row[4:7], row[7:10], row[10], row[11]
    right = row[12], row[13], row[14:17], row[17:20], row[20], row[21]
    return row[0], row[1], left, right


def _newest_place(columns: dict[str, Any], side: str) -> Point | None:
    if not columns[f"{side}_user_position_valid"][-1]:
        return None
    x, y, z = (columns[f"{side}_user_position_{axis}"].item(-1) for axis in "xyz")
    return x, y, z
