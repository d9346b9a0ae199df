"""The way from the SDK's threads to the event loop."""

import threading
from collections.abc import Callable
from math import inf, isfinite
from time import perf_counter

from ivt_stream.messages.present import Head
from ivt_stream.sources.tobii.device import GazeReading, Notice, Point
from ivt_stream.sources.tobii.openness import Joined, OpennessJoin

#: Readings that wait for the event loop: 50 s at 1200 Hz. Later ones are dropped and counted.
MAX_WAITING = 60_000
#: The head's position is no longer known after this long.
HEAD_S = 0.5


class Inbox:
    """A `Receiver` for one connection. The SDK holds a lock while it calls, so this only queues.

    `wake` is called when there is something to `take`, and not again until it has been taken.
    """

    def __init__(self, wake: Callable[[], object], counters: dict[str, int]) -> None:
        self._wake, self._counters = wake, counters
        self._lock = threading.Lock()
        self._waiting: list[Joined | Notice] = []
        self._join = OpennessJoin(self._put, counters)
        self._head: tuple[Point | None, Point | None, float] = None, None, -inf
        self._open = True

    def gaze(self, reading: GazeReading) -> None:
        with self._lock:
            self._join.add_gaze(reading, perf_counter())

    def openness(self, device_us: int, left_mm: float, right_mm: float) -> None:
        with self._lock:
            self._join.add_openness(device_us, left_mm, right_mm, perf_counter())

    def head(self, left: Point | None, right: Point | None) -> None:
        self._head = left, right, perf_counter()

    def notice(self, notice: Notice) -> None:
        with self._lock:
            # A marker has a time of its own. All else takes effect between two samples.
            if notice.kind != "ttl":
                self._join.release()
            self._put(notice)

    def take(self) -> list[Joined | Notice]:
        with self._lock:
            taken, self._waiting = self._waiting, []
        return taken

    def expire(self) -> None:
        """For a sample that is held back when both streams stop."""
        with self._lock:
            self._join.expire(perf_counter())

    def newest_head(self) -> Head | None:
        left, right, heard_s = self._head
        return Head(_rounded(left), _rounded(right)) if perf_counter() - heard_s < HEAD_S else None

    def close(self) -> None:
        """What has come can still be taken. A subscription that goes on calling is not heard."""
        with self._lock:
            self._join.release()
            self._open = False

    def _put(self, reading: Joined | Notice) -> None:
        if not self._open:
            return
        if len(self._waiting) >= MAX_WAITING:
            self._counters["readings_dropped"] += 1
            return
        self._waiting.append(reading)
        if len(self._waiting) == 1:
            self._wake()


def _rounded(point: Point | None) -> Point | None:
    if point is None or not isfinite(sum(point)):
        return None
    return round(point[0], 3), round(point[1], 3), round(point[2], 3)
