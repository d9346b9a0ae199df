"""The tracker as a source: its items, its watchdog and its reconnection."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from math import inf
from time import perf_counter_ns

from msgspec.structs import replace

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.items import Mark, Outcome
from ivt_stream.loop import cancel, in_thread, within
from ivt_stream.messages.present import Head
from ivt_stream.messages.procedures import CalibrationPoint
from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import STALL_US, Break, Setup
from ivt_stream.sources.base import Sink
from ivt_stream.sources.tobii import discovery
from ivt_stream.sources.tobii.alarms import Alarms
from ivt_stream.sources.tobii.calibration import OtherCalibration, OwnCalibration
from ivt_stream.sources.tobii.connection import Calls, connect, display_area, read_licence
from ivt_stream.sources.tobii.conversion import packed
from ivt_stream.sources.tobii.device import Corners, Device, Found, Notice
from ivt_stream.sources.tobii.driver import Driver
from ivt_stream.sources.tobii.inbox import Inbox
from ivt_stream.sources.tobii.openness import Joined

log = logging.getLogger(__name__)

#: Tobii's licence asks for this wherever its gaze is shown.
NOTICE = "Eye Tracking by Tobii"

#: A tracker that is silent for this long is connected to anew. It gets longer for its first
#: sample, as its cameras have to wake, and in calibration mode, in which some send no gaze.
RECONNECT_S, FIRST_SAMPLE_S, CALIBRATION_S = 2.0, 30.0, 300.0
#: How often the watchdog looks.
WATCH_S = 0.1
_CLOSE_S = 3.0

_COUNTERS = (
    "tracker_reconnects",
    "sdk_overflows",
    "stream_errors",
    "readings_dropped",
    "openness_dropped",
)


class Tracker:
    """A `Source`, a `Calibrator` and a `HeadTracker`. Without `found`, it searches."""

    clock_name: ClockName = "system_time_stamp"
    speed: float | None = 1.0

    def __init__(self, settings: Settings, found: Found | None = None) -> None:
        self._settings, self._found = settings, found
        self.counters = dict.fromkeys(_COUNTERS, 0)
        #: When each sample of the block that was fed last came from the SDK, by `perf_counter`.
        self.arrivals_s: list[float] = []
        self._alarms, self._calls = Alarms(), Calls()
        self._own, self._other = OwnCalibration(self._calls, self.now_us), OtherCalibration()
        self._driver: Driver | None = None
        self._inbox = Inbox(lambda: None, self.counters)
        #: Whether the device may be called, and whether it has said that its connection is lost.
        self._connected, self._lost = False, False
        #: The time since the last sample or subscription. It is counted in the watchdog's looks,
        #: so that a moment in which this process could not run is not held against the tracker.
        self._silence_s = 0.0
        #: Whether this subscription has given a sample.
        self._flowing = False
        #: Whether a `Break` has been fed since the last sample.
        self._silent = False

    @property
    def alarms(self) -> list[Alarm]:
        return self._alarms.current()

    def now_us(self) -> int:
        return perf_counter_ns() // 1000 + self._connection.offset_us

    async def open(self) -> Setup:
        self._licence = read_licence(self._settings)
        found = self._found or await discovery.find_one(self._settings.tracker)
        await self._connect(found)
        self.info = SourceInfo("tobii", f"{found.model} {found.serial}", NOTICE)
        rate_hz = self._connection.rate_hz
        log.info("%s at %g Hz, through %s. %s.", self.info.name, rate_hz, found.binding, NOTICE)
        self._setup = self._make_setup()
        return self._setup

    async def run(self, sink: Sink) -> None:
        self._sink = sink
        keeper = asyncio.create_task(self._stay_connected())
        try:
            while not keeper.done():
                self._inbox.expire()
                self._drain()
                if not self._silent and self._silence_s > STALL_US / 1e6:
                    self._silent = True
                    sink.feed(Break())
                self._silence_s += WATCH_S
                await asyncio.sleep(WATCH_S)
            keeper.result()
        finally:
            await cancel(keeper)
            await self._disconnect()

    def head(self) -> Head | None:
        return self._inbox.newest_head()

    async def enter_calibration(self) -> None:
        await self._own.enter(self._device(), force=not self._other.open)
        self._feed_outcomes(self._other.end(self.now_us()))

    async def collect(self, x: float, y: float) -> bool:
        return await self._own.collect(x, y)

    async def discard(self, x: float, y: float) -> None:
        await self._own.discard(x, y)

    async def compute_calibration(self) -> tuple[CalibrationPoint, ...] | None:
        return await self._own.compute()

    async def leave_calibration(self) -> None:
        await self._own.leave()

    async def save_calibration(self) -> bytes:
        return await self._own.save(self._device())

    async def load_calibration(self, data: bytes) -> None:
        await self._own.load(self._device(), data)

    def _device(self) -> Device:
        if not self._connected:
            raise UserError("the tracker is not connected")
        return self._connection.device

    async def _stay_connected(self) -> None:
        while True:
            try:
                if not self._connected:
                    await self._reconnect()
                await self._subscribe()
            except UserError as error:
                self._alarms.add("tracker", f"The tracker is not connected: {error}", inf)
                await self._disconnect()
                await asyncio.sleep(RECONNECT_S / 2)
            else:
                self._alarms.clear("tracker")
                await self._until_silent()
                await self._disconnect()

    async def _until_silent(self) -> None:
        calibrating = False
        while True:
            await asyncio.sleep(WATCH_S)
            was_calibrating, calibrating = calibrating, self._own.open or self._other.open
            if was_calibrating and not calibrating:
                self._silence_s = 0.0
            if self._lost or (self._flowing and not calibrating):
                patience_s = RECONNECT_S
            else:
                patience_s = CALIBRATION_S if calibrating else FIRST_SAMPLE_S
            if self._silence_s > patience_s:
                return

    async def _connect(self, found: Found) -> None:
        job = partial(connect, found, self._settings, self._licence)
        self._connection = await self._calls.make("cannot use the tracker", job)
        self._connected = True

    async def _reconnect(self) -> None:
        await self._connect(
            await discovery.find_one(self._settings.tracker, self._connection.found)
        )
        self.counters["tracker_reconnects"] += 1
        await self._own.after_reconnecting(self._connection.device)
        self._update_setup()

    async def _subscribe(self) -> None:
        self._driver = Driver(self._drain)
        self._inbox = Inbox(self._driver.wake, self.counters)
        self._silence_s, self._flowing, self._lost = 0.0, False, False
        start = partial(self._device().start, self._inbox)
        if poll := await self._calls.make("it gives no gaze", start):
            self._driver.start_polling(poll)

    async def _disconnect(self) -> None:
        self._connected = False
        if self._driver:
            self._driver.stop()
        self._inbox.close()
        self._drain()
        self._feed_outcomes(self._other.end(self.now_us()))
        await self._own.before_closing()
        with suppress(asyncio.TimeoutError):
            await within(_CLOSE_S, in_thread(self._connection.device.close))

    def _drain(self) -> None:
        samples: list[Joined] = []
        for reading in self._inbox.take():
            if isinstance(reading, Notice):
                self._feed_samples(samples)
                self._hear(reading)
                samples = []
            else:
                samples.append(reading)
        self._feed_samples(samples)

    def _feed_samples(self, samples: list[Joined]) -> None:
        if not samples:
            return
        area, block, self.arrivals_s = self._connection.area, [], []
        for reading, left_mm, right_mm, arrived_s in samples:
            block.append(packed(reading, left_mm, right_mm, area))
            self.arrivals_s.append(arrived_s)
        self._sink.feed_packed(b"".join(block))
        self._silence_s, self._flowing = 0.0, True
        self._silent = self._lost = False

    def _feed_outcomes(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            self._sink.feed(outcome)
        if self._other.open:
            self._alarms.add("calibrating", "Another program is calibrating the tracker", inf)
        else:
            self._alarms.clear("calibrating")

    def _hear(self, notice: Notice) -> None:
        kind, value, time_us = notice
        if kind == "ttl":
            self._sink.feed(Mark(time_us, f"TTL {value}", "ttl"))
        elif kind == "connection_lost" and not self._lost:
            log.warning("The connection to the tracker is lost.")
            self._silent = self._lost = True
            self._sink.feed(Break("connection_lost"))
        elif kind == "gaze_output_frequency_changed":
            self._connection = self._connection._replace(rate_hz=float(value))
            self._update_setup()
        elif kind == "display_area_changed":
            self._take_area(value)
        elif kind == "stream_buffer_overflow":
            self.counters["sdk_overflows"] += 1
            self._alarms.add("sdk_overflow", "The Tobii SDK lost samples")
        elif kind == "stream_error":
            self.counters["stream_errors"] += 1
            self._alarms.add("stream_error", f"The Tobii SDK reports {value}")
        elif kind in ("device_faults", "device_warnings") and value not in ("", "ok"):
            self._alarms.add(kind, f"The tracker reports {value}", 60)
        elif kind.startswith("calibration_") and self._is_from_another_program(notice):
            self._feed_outcomes(self._other.hear(notice))

    def _is_from_another_program(self, notice: Notice) -> bool:
        if self._other.open:
            return True
        # The SDK may answer a subscription with the present calibration, which is no news.
        greeting = notice.kind == "calibration_changed" and not self._flowing
        return not greeting and not self._own.caused(notice)

    def _take_area(self, corners: Corners) -> None:
        try:
            self._connection = self._connection._replace(area=display_area(corners))
        except UserError as error:
            self._alarms.add("tracker", f"The display area was not taken over: {error}")
        self._update_setup()

    def _make_setup(self) -> Setup:
        """The size is always the tracker's, as its gaze and its calibration are based on that."""
        screen = self._connection.area.screen
        if pixels := self._settings.screen_px:
            screen = replace(screen, width_px=pixels[0], height_px=pixels[1])
        return Setup(self._connection.rate_hz, screen)

    def _update_setup(self) -> None:
        if (setup := self._make_setup()) != self._setup:
            self._setup = setup
            self._sink.feed(setup)
