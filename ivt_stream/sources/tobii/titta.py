"""TittaPy, the binding for Python 3.11 and later, and for the older trackers on every version.

Three of its habits shape this file. It keeps Python's lock through every call, so we never let it
wait. An object that has both gaze and eye openness holds gaze back until the openness comes, and
loses what it holds if that never happens, so a second object takes the openness. And an object that
is destroyed stops the error log of all others, so each is destroyed at a moment of our choosing.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from ivt_stream.sources.tobii.device import (
    OPERATION_FAILED,
    Collected,
    Corners,
    Found,
    Notice,
    Poll,
    Receiver,
    corners_of,
)
from ivt_stream.sources.tobii.titta_polling import Poller

#: Rows that a stream's buffer has room for at first. TittaPy's default reserves half an hour.
_FIRST_ROWS = 256


class TittaSdk:
    def __init__(self, titta: ModuleType) -> None:
        self._titta = titta

    def find(self, address: str | None) -> list[Found]:
        titta = self._titta
        if address:
            trackers = [titta.get_eye_tracker_from_address(address)]
        else:
            trackers = titta.find_all_eye_trackers()
        return [
            Found(t["serial_number"], t["model"], t["address"], titta.__name__) for t in trackers
        ]

    def connect(self, address: str) -> "TittaDevice":
        return TittaDevice(self._titta, address)

    def now_us(self) -> int:
        return int(self._titta.get_system_timestamp())


class TittaDevice:
    def __init__(self, titta: ModuleType, address: str) -> None:
        self._titta, self._address = titta, address
        self._tracker: Any = titta.EyeTracker(address)
        self._poller: Poller | None = None

    def serial(self) -> str:
        return str(self._tracker.serial_number)

    def rate_hz(self) -> float:
        return float(self._tracker.frequency)

    def rates_hz(self) -> Sequence[float]:
        return list(self._tracker.supported_frequencies)

    def set_rate(self, rate_hz: float) -> None:
        self._tracker.frequency = rate_hz

    def corners(self) -> Corners:
        return corners_of(self._tracker.display_area)

    def apply_licence(self, licence: bytes) -> list[str]:
        results = self._tracker.apply_licenses([list(licence)])
        return [result.name for result in results if result.name != "ok"]

    def start(self, receiver: Receiver) -> Poll:
        @contextmanager
        def optional(stream: str) -> Iterator[None]:
            try:
                yield
            except RuntimeError as error:  # Gaze is worth having without it.
                receiver.notice(Notice("stream_error", f"{stream}: {error}"))

        second = None
        if self._tracker.has_stream("eye_openness"):
            # Each new object subscribes to notifications, which only one of them may keep.
            self._tracker.stop("notification")
            with optional("eye_openness"):
                second = self._openness_object()
            self._tracker.start("notification")
        self._titta.get_log(True)
        self._titta.start_logging()  # Stream errors go only to the log.
        for stream in ("positioning", "external_signal"):
            if self._tracker.has_stream(stream):
                with optional(stream):
                    self._tracker.start(stream, _FIRST_ROWS)
        self._poller = Poller(self._titta, self._tracker, second, receiver)
        del second  # The traceback of a refusal would keep it alive.
        self._tracker.start("gaze", _FIRST_ROWS)
        return self._poller.poll

    def close(self) -> None:
        """Destroying an object ends its subscriptions."""
        if self._poller:
            self._poller.close()
        self._tracker = None

    def enter_calibration(self) -> None:
        self._tracker.enter_calibration_mode(False)
        try:
            self._result("enter")
        except RuntimeError:
            self._tracker.leave_calibration_mode(False)  # Its worker has started nonetheless.
            raise

    def collect(self, x: float, y: float) -> bool:
        self._tracker.calibration_collect_data([x, y])
        return self._result("collect_data", may_fail=True) is not None

    def discard(self, x: float, y: float) -> None:
        self._tracker.calibration_discard_data([x, y])
        self._result("discard_data")

    def compute_calibration(self) -> list[Collected] | None:
        self._tracker.calibration_compute_and_apply()
        result = self._result("compute", may_fail=True)
        if result is None or result["calibration_result"]["status"].name == "failure":
            return None
        return [_collected(point) for point in result["calibration_result"]["points"]]

    def leave_calibration(self) -> None:
        if self._tracker.is_in_calibration_mode():
            self._tracker.leave_calibration_mode(False)
            self._result("exit")
        else:
            self._tracker.leave_calibration_mode(True)  # A mode that this object did not enter.

    def save_calibration(self) -> bytes:
        with self._in_calibration_mode():
            self._tracker.calibration_get_data()
            result = self._result("get_calibration_data")
        return bytes(result.get("calibration_data", ()))

    def load_calibration(self, data: bytes) -> None:
        if not data:
            raise ValueError("it is empty")  # TittaPy would never answer.
        with self._in_calibration_mode():
            self._tracker.calibration_apply_data(list(data))
            self._result("apply_calibration_data")

    def _openness_object(self) -> Any:
        second = self._titta.EyeTracker(self._address)
        try:
            second.stop("notification")
            second.start("eye_openness", _FIRST_ROWS)
        except RuntimeError:
            del second
            raise
        return second

    @contextmanager
    def _in_calibration_mode(self) -> Iterator[None]:
        """TittaPy saves and loads only in that mode."""
        if self._tracker.is_in_calibration_mode():
            yield
            return
        self.enter_calibration()
        try:
            yield
        finally:
            self.leave_calibration()

    def _result(self, action: str, may_fail: bool = False) -> Any:
        """Waits for TittaPy's worker. With `may_fail`, a step without enough data gives None."""
        while True:
            result = self._tracker.calibration_retrieve_result()
            if result is None:
                time.sleep(0.005)
            elif result["work_item"]["action"].name == action:
                break
        if may_fail and result["status"] == OPERATION_FAILED:
            return None
        if result["status"]:
            raise RuntimeError(result["status_string"])
        return result


def _collected(point: dict[str, Any]) -> Collected:
    def used(side: str) -> list[tuple[float, float]]:
        xs, ys = (point[f"samples_{side}_position_on_display_area_{a}"].tolist() for a in "xy")
        samples = zip(xs, ys, point[f"samples_{side}_validity"], strict=True)
        return [(x, y) for x, y, validity in samples if validity.name == "valid_and_used"]

    x, y = (point[f"position_on_display_area_{axis}"] for axis in "xy")
    return Collected(x, y, used("left"), used("right"))
