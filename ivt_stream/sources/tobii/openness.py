"""Eye openness is a stream of its own. It joins the gaze samples here, by the device's time.

A value that comes before its sample waits for it. A sample waits for its value only while the two
streams are in step, which means that the last few values each came in time. One value that does not
ends that state, so a stream that falls silent delays gaze once, and one that never began does not.
"""

from collections import deque
from collections.abc import Callable
from math import nan
from typing import TypeAlias

from ivt_stream.sources.tobii.device import GazeReading

#: A value is in time if it comes this soon after its sample.
HOLD_S = 0.01
#: After so many values in a row that came in time, the streams are in step.
_IN_STEP = 3
#: Values that wait for their samples. Beyond that the oldest is dropped and counted.
MAX_EARLY = 60_000

#: A reading, the openness of its left and right eye, and its arrival by `perf_counter`.
Joined: TypeAlias = tuple[GazeReading, float, float, float]


class OpennessJoin:
    def __init__(self, emit: Callable[[Joined], None], counters: dict[str, int]) -> None:
        self._emit, self._counters = emit, counters
        self._early: deque[tuple[int, float, float]] = deque()
        #: Samples whose value is still to come, each with its arrival. In step they are held back.
        #: Otherwise they have been passed on, and are here to tell whether their value is in time.
        self._expecting: deque[tuple[GazeReading, float]] = deque()
        self._in_time = 0

    def add_gaze(self, reading: GazeReading, now_s: float) -> None:
        self.expire(now_s)
        device_us, early = reading[1], self._early
        while early and early[0][0] < device_us:
            self._drop_oldest()
        if early and early[0][0] == device_us:
            _, left_mm, right_mm = early.popleft()
            if self._expecting:
                self.release()
            self._in_time += 1
            self._emit((reading, left_mm, right_mm, now_s))
            return
        if self._in_time < _IN_STEP:
            self._emit((reading, nan, nan, now_s))
        self._expecting.append((reading, now_s))
        if early:
            self.release()  # A later value has come, so this sample has none.

    def add_openness(self, device_us: int, left_mm: float, right_mm: float, now_s: float) -> None:
        expecting, early = self._expecting, self._early
        while expecting and expecting[0][0][1] < device_us:
            self._miss_oldest()
        if expecting and expecting[0][0][1] == device_us:
            reading, arrived_s = expecting.popleft()
            if self._in_time >= _IN_STEP:
                self._emit((reading, left_mm, right_mm, arrived_s))
            else:
                self._counters["openness_dropped"] += 1
                self._in_time = self._in_time + 1 if now_s - arrived_s <= HOLD_S else 0
                if self._in_time == _IN_STEP:
                    expecting.clear()  # They have been passed on, and must not be again.
            return
        # A value that is not newer than one that waits means that the device's clock restarted.
        while early and (early[-1][0] >= device_us or len(early) >= MAX_EARLY):
            self._drop_oldest()
        early.append((device_us, left_mm, right_mm))

    def expire(self, now_s: float) -> None:
        while self._expecting and now_s - self._expecting[0][1] > HOLD_S:
            self._miss_oldest()

    def release(self) -> None:
        """Pass on every sample that is held back."""
        while self._expecting:
            self._miss_oldest()

    def _miss_oldest(self) -> None:
        if self._in_time >= _IN_STEP:
            for reading, arrived_s in self._expecting:
                self._emit((reading, nan, nan, arrived_s))
        self._in_time = 0
        self._expecting.popleft()

    def _drop_oldest(self) -> None:
        self._early.popleft()
        self._counters["openness_dropped"] += 1
