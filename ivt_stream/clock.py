"""The wall clock, fine enough to place a marker by."""

import secrets
import time
from collections.abc import Callable

#: On Windows before Python 3.13, the wall clock moves in ticks of 15.6 ms.
_TICK_NS = round(time.get_clock_info("time").resolution * 1e9)
_FINE_ENOUGH_NS = 100_000


class _CoarseWallClock:
    """Counts on from the edge of a tick with `perf_counter`, which is fine on every system."""

    def __init__(self) -> None:
        self._offset_ns = _offset_at_next_tick()

    def __call__(self) -> int:
        wall_before_ns = time.time_ns()
        now_ns = time.perf_counter_ns() + self._offset_ns
        if now_ns < wall_before_ns:
            # A ticking clock is never ahead of the true time, so we have fallen behind it.
            self._offset_ns += wall_before_ns - now_ns
            return wall_before_ns
        if now_ns > time.time_ns() + 3 * _TICK_NS:
            self._offset_ns = _offset_at_next_tick()  # Someone has set the clock back.
            return time.perf_counter_ns() + self._offset_ns
        return now_ns


def _offset_at_next_tick() -> int:
    before_ns = time.time_ns()
    while (wall_ns := time.time_ns()) == before_ns:
        pass
    return wall_ns - time.perf_counter_ns()


_unix_ns = time.time_ns if _TICK_NS <= _FINE_ENOUGH_NS else _CoarseWallClock()


def unix_us() -> int:
    return _unix_ns() // 1000


def read_together(now_us: Callable[[], int]) -> tuple[int, int]:
    """Another clock's time and the Unix time at one moment. The best of a few tries is taken, as
    the system may interrupt any one of them."""
    tries = [(unix_us(), now_us(), unix_us()) for _ in range(3)]
    before_us, time_us, after_us = min(tries, key=lambda times: abs(times[2] - times[0]))
    return time_us, (before_us + after_us) // 2


def sortable_id() -> str:
    """A name for what begins now, such as a run. Names sort by the time at which they were made."""
    seconds, rest_us = divmod(unix_us(), 1_000_000)
    stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
    return f"{stamp}{rest_us // 1000:03}Z-{secrets.token_hex(2)}"
