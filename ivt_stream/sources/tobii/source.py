"""The tracker as a source: its queue, its watchdog and its reconnection."""

import asyncio
import logging
import struct
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Any, TypeVar

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel, in_thread
from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import STALL_US, Break, Mark, Setup
from ivt_stream.sources.base import Sink
from ivt_stream.sources.tobii.connection import connect, display_area
from ivt_stream.sources.tobii.conversion import packed
from ivt_stream.sources.tobii.device import Device, Notice, Openness, Reading, Sdk

log = logging.getLogger(__name__)

#: Tobii's licence asks for this wherever its gaze is shown.
NOTICE = "Eye Tracking by Tobii"

#: Readings that wait for the event loop: at least 25 s at 1200 Hz. Later ones are counted.
MAX_WAITING = 60_000

#: A tracker that is silent for this long is connected to anew.
RECONNECT_S = 2.0
#: A call into the SDK is left behind after this long, but no more than so many at a time.
CALL_S, _MAX_STUCK = 30.0, 8
_ALARM_S = 10.0

T = TypeVar("T")


class Tracker:
    clock_name: ClockName = "system_time_stamp"
    speed: float | None = 1.0

    def __init__(self, sdk: Sdk, settings: Settings) -> None:
        self._sdk, self._settings = sdk, settings
        self.counters: dict[str, int] = Counter(
            tracker_reconnects=0, sdk_overflows=0, stream_errors=0, readings_dropped=0
        )
        self._waiting: deque[Reading] = deque()
        self._woken = False
        #: Identifies the subscription whose readings count. An earlier one may still call.
        self._current: object = None
        self._heard_s, self._silent = 0.0, False
        self._alarms: dict[str, tuple[str, float]] = {}
        self._calls: list[asyncio.Future[Any]] = []

    @property
    def alarms(self) -> list[Alarm]:
        now_s = time.perf_counter()
        return [Alarm(name, text) for name, (text, end_s) in self._alarms.items() if end_s > now_s]

    def now_us(self) -> int:
        return time.perf_counter_ns() // 1000 + self._connection.offset_us

    async def open(self) -> Setup:
        self._connection = await self._call(lambda: connect(self._sdk, self._settings))
        found = self._connection.device.found
        self.info = SourceInfo("tobii", f"{found.model} {found.serial}", NOTICE)
        log.info("%s at %g Hz. %s.", self.info.name, self._connection.rate_hz, NOTICE)
        self._setup = self._make_setup()
        return self._setup

    async def run(self, sink: Sink) -> None:
        self._sink, self._heard_s = sink, time.perf_counter()
        keeper = asyncio.create_task(self._stay_connected())
        try:
            while not keeper.done():
                # What is queued has arrived, even if this process was too busy to look.
                self._drain()
                left_s = self._heard_s + STALL_US / 1e6 - time.perf_counter()
                if left_s <= 0 and not self._silent:
                    self._silent = True
                    sink.feed(Break())
                await asyncio.sleep(left_s if left_s > 0 else 0.25)
            keeper.result()
        finally:
            self._current = None
            self._drain()
            await cancel(keeper)
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(in_thread(self._connection.device.stop), 1)

    async def _stay_connected(self) -> None:
        fresh = True
        while True:
            try:
                if not fresh:
                    await self._reconnect()
                await self._subscribe()
            except UserError as error:
                self._raise_alarm("tracker", f"The tracker is not connected: {error}", inf)
                await asyncio.sleep(RECONNECT_S / 2)
            else:
                self._alarms.pop("tracker", None)
                await asyncio.sleep(RECONNECT_S)
                while not self._silent or time.perf_counter() - self._heard_s < RECONNECT_S:
                    await asyncio.sleep(0.25)
            fresh = False

    async def _reconnect(self) -> None:
        self._current, old = None, self._connection.device
        self._drain()
        with suppress(UserError):
            await self._call(old.stop)
        self._connection = await self._call(lambda: connect(self._sdk, self._settings, old.found))
        self.counters["tracker_reconnects"] += 1
        self._alarms.pop("calibrating", None)
        self._update()

    async def _subscribe(self) -> None:
        loop, waiting = asyncio.get_running_loop(), self._waiting
        self._current = mine = object()

        def put(reading: Reading) -> None:
            """Runs in the SDK's callback, which holds a lock."""
            if self._current is not mine:
                return
            if len(waiting) >= MAX_WAITING:
                self.counters["readings_dropped"] += 1
                return
            waiting.append(reading)
            if not self._woken and not isinstance(reading, Openness):
                self._woken = True
                loop.call_soon_threadsafe(self._drain)

        def start(device: Device = self._connection.device) -> None:
            try:
                device.start(put)
            except Exception as error:  # The SDK's errors share no base class.
                raise UserError(f"it gives no gaze: {error}") from None

        await self._call(start)

    async def _call(self, function: Callable[[], T]) -> T:
        self._calls = [call for call in self._calls if not call.done()]
        if len(self._calls) < _MAX_STUCK:
            self._calls.append(call := asyncio.ensure_future(in_thread(function)))
            call.add_done_callback(lambda _: call.cancelled() or call.exception())
            await asyncio.wait([call], timeout=CALL_S)
            if call.done():
                return call.result()
        raise UserError("the Tobii SDK does not answer")

    def _drain(self) -> None:
        self._woken = False
        waiting, block = self._waiting, []
        for _ in range(len(waiting)):
            reading = waiting.popleft()
            if isinstance(reading, dict):
                try:
                    block.append(packed(reading, self._connection.area))
                except (KeyError, TypeError, struct.error) as error:
                    self._notice(Notice("stream_error", f"a sample is malformed: {error!r}"))
            elif isinstance(reading, Openness):
                self._sink.add_openness(*reading)
            else:
                self._feed(block)
                block = []
                self._notice(reading)
        self._feed(block)

    def _feed(self, block: list[bytes]) -> None:
        if block:
            self._sink.feed_packed(b"".join(block))
            self._heard_s, self._silent = time.perf_counter(), False

    def _notice(self, notice: Notice) -> None:
        kind, value = notice
        if kind == "ttl":
            self._sink.feed(Mark(value[0], f"TTL {value[1]}", "ttl"))
        elif kind == "connection_lost":
            log.warning("The connection to the tracker is lost.")
            self._silent = True
            self._sink.feed(Break("connection_lost"))
        elif kind == "gaze_output_frequency_changed":
            self._connection = self._connection._replace(rate_hz=float(value))
            self._update()
        elif kind == "display_area_changed":
            try:
                area = display_area((value["top_left"], value["top_right"], value["bottom_left"]))
            except UserError as error:
                self._raise_alarm("tracker", f"The display area was not taken over: {error}")
            else:
                self._connection = self._connection._replace(area=area)
                self._update()
        elif kind == "stream_buffer_overflow":
            self.counters["sdk_overflows"] += 1
            self._raise_alarm("sdk_overflow", "The Tobii SDK lost samples")
        elif kind == "stream_error":
            self.counters["stream_errors"] += 1
            self._raise_alarm("stream_error", f"The Tobii SDK reports {value}")
        elif kind in ("device_faults", "device_warnings") and value not in ("", "ok"):
            self._raise_alarm(kind, f"The tracker reports {value}", 60)
        elif kind == "calibration_mode_entered":
            self._raise_alarm("calibrating", "The tracker is being calibrated", inf)
        elif kind == "calibration_mode_left":
            self._alarms.pop("calibrating", None)

    def _raise_alarm(self, name: str, text: str, seconds: float = _ALARM_S) -> None:
        if all(alarm.name != name for alarm in self.alarms):
            log.warning("%s.", text)
        self._alarms[name] = text, time.perf_counter() + seconds

    def _make_setup(self) -> Setup:
        return Setup(self._connection.rate_hz, self._settings.screen(self._connection.area.screen))

    def _update(self) -> None:
        if (setup := self._make_setup()) != self._setup:
            self._setup = setup
            self._sink.feed(setup)
