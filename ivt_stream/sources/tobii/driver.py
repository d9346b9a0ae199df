"""Has the event loop take each sample as soon as it has come, with as few wake-ups as possible.

A binding with callbacks only needs `wake`. One without is polled, at times that are finer than the
event loop's own timers. Linux has a timer that the loop can watch. Elsewhere a thread sleeps and
polls, which costs a second wake-up for each sample.
"""

import asyncio
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from time import perf_counter, sleep

from ivt_stream.sources.tobii.device import Poll

HAS_FINE_TIMER = sys.platform == "linux"


class Driver:
    """`drain` is called on the event loop's thread."""

    def __init__(self, drain: Callable[[], None]) -> None:
        self._loop, self._drain = asyncio.get_running_loop(), drain
        self._timer: _FineTimer | None = None
        self._thread: threading.Thread | None = None
        self._stopped = False

    def wake(self) -> None:
        """From any thread. A poll on the loop itself is followed by `drain` anyway."""
        if self._timer is None:
            self._loop.call_soon_threadsafe(self._drain)

    def start_polling(self, poll: Poll) -> None:
        if HAS_FINE_TIMER:
            self._timer = timer = _FineTimer()
            self._loop.add_reader(timer.descriptor, self._poll_on_loop, poll, timer)
            timer.ring_in(0)
            return
        if sys.platform == "win32":
            # Before Python 3.11, the shortest sleep on Windows is otherwise 15.6 ms.
            ctypes.windll.winmm.timeBeginPeriod(1)
        self._thread = threading.Thread(target=self._poll_in_thread, args=[poll], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        if self._thread:
            self._thread.join()
        if self._timer:
            self._loop.remove_reader(self._timer.descriptor)
            os.close(self._timer.descriptor)
            self._timer = None

    def _poll_on_loop(self, poll: Poll, timer: "_FineTimer") -> None:
        due_s = poll(perf_counter())
        self._drain()
        timer.ring_in(due_s - perf_counter())

    def _poll_in_thread(self, poll: Poll) -> None:
        while not self._stopped:
            due_s = poll(perf_counter())
            sleep(max(due_s - perf_counter(), 0))


class _FineTimer:
    """Linux's `timerfd`, which Python offers only from 3.13 on."""

    _MONOTONIC_CLOCK = 1

    def __init__(self) -> None:
        # Unlike `CDLL`, this keeps Python's lock, which another thread would be slow to give back.
        library = ctypes.PyDLL(None, use_errno=True)
        self._set = library.timerfd_settime
        #: Seconds and nanoseconds: of an interval, which stays 0, and until it rings.
        self._times = (ctypes.c_long * 4)()
        self.descriptor: int = library.timerfd_create(self._MONOTONIC_CLOCK, 0)
        if self.descriptor < 0:
            raise OSError(number := ctypes.get_errno(), os.strerror(number))
        os.set_inheritable(self.descriptor, False)

    def ring_in(self, seconds: float) -> None:
        """Under one second. This also ends the ringing before. A time of 0 would switch it off."""
        self._times[3] = max(int(seconds * 1e9), 1)
        self._set(self.descriptor, 0, self._times, None)
