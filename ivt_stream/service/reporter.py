"""Reads how things stand, and publishes `status`, `info`, `quality`, `study` and `head`."""

import asyncio
from collections.abc import Sequence
from itertools import count
from math import inf, isfinite
from time import perf_counter
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from ivt_stream import __version__
from ivt_stream.clock import read_together
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.quality import QualitySettings
from ivt_stream.items import AreaUpdate, Mark, Note
from ivt_stream.messages.base import SCHEMA_VERSION, Event
from ivt_stream.messages.events import RateChange, Timeline
from ivt_stream.messages.present import Study
from ivt_stream.messages.state import Alarm, Clock, Info, Status
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.outputs.base import Output
from ivt_stream.outputs.quality import QualityMeter
from ivt_stream.pipeline import Pipeline
from ivt_stream.samples import Break
from ivt_stream.service.control import Control
from ivt_stream.service.orders import Orders
from ivt_stream.sources.base import HeadTracker, Source

if TYPE_CHECKING:
    from ivt_stream.outputs.recording import Recording

TICK_S, TICKS_PER_STATUS = 0.25, 4
#: `info` is sent again when its clock is off by more than this.
_DRIFT_US = 500
_HEAD_S, _RIVAL_ALARM_S = 0.1, 3.0

_STALLS = {"stalled": "no samples", "connection_lost": "connection lost"}

# Named one by one, so that no path, address or secret can get out by being added to the settings.
_PUBLIC = {
    *FilterSettings.model_fields,
    *QualitySettings.model_fields,
    *AreaSettings.model_fields.keys() - {"aois"},
    "gaze_interval_ms",
    "history_events",
}


class Parts(NamedTuple):
    """What the reporter reads."""

    source: Source
    pipeline: Pipeline
    outputs: Sequence[Output]
    meter: QualityMeter
    recording: "Recording | None"
    control: Control
    orders: Orders


class Reporter(Output):
    """As the last of the outputs, it also reports a change the moment that it happens."""

    def __init__(
        self, settings: Settings, publisher: Publisher, parts: Parts, shared: bool
    ) -> None:
        self._publisher, self._parts, self._shared = publisher, parts, shared
        self._settings = settings.model_dump(mode="json", include=_PUBLIC)
        self._own_broker = settings.broker is None
        self._state: Literal["starting", "streaming", "stalled", "finished"] = "starting"
        self._detail: str | None = None
        self._stall = ""
        self._ended = False
        #: When the newest sample came, by `perf_counter`.
        self._fed_s = -inf
        self._status: Status | None = None
        self._info: Info | None = None
        self._study: Study | None = None

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if isinstance(item, bytes):
            self._fed_s = perf_counter()
            if self._state != "streaming":
                self._state, self._detail, self._stall = "streaming", None, ""
                self.report()
            elif events and any(isinstance(event, RateChange | Timeline) for event in events):
                self._report_changes()
        elif not isinstance(item, Mark | AreaUpdate):
            self._ended = item is None
            if isinstance(item, Break) and item.reason in _STALLS:
                # A lost connection is also silent, and remains the better explanation.
                self._stall = self._stall if self._stall == "connection_lost" else item.reason
                self._state, self._detail = "stalled", _STALLS[self._stall]
            self._report_changes()

    async def run(self) -> None:
        for tick in count(1):
            await asyncio.sleep(TICK_S)
            if self._state != "starting" and not self._ended:
                quality = self._parts.meter.measure(
                    self._state == "stalled", self._lag_ms(), self._parts.pipeline.rest.state
                )
                self._publisher.state(replace(quality, alarms=self._all_alarms()))
            if tick % TICKS_PER_STATUS == 0:
                self.report()
            else:
                self._report_changes()

    async def report_head(self) -> None:
        source = self._parts.source
        while isinstance(source, HeadTracker) and not self._ended:
            if head := source.head():
                self._publisher.state(head)
            await asyncio.sleep(_HEAD_S)

    def finish(self, trouble: str | None) -> None:
        """From now on the status says `finished`, with the `trouble` if the end was bad."""
        self._state, self._detail = "finished", trouble
        self.report()

    def report(self) -> None:
        """The heartbeat."""
        self._status = self._study = None
        self._report_changes()

    def _report_changes(self) -> None:
        publisher = self._publisher
        # Before the status, so that a client which sees the stream run also has its clock.
        if self._info is not None:
            self._report_info()
        if (status := self._describe_status()) != self._status:
            self._status = status
            publisher.status(replace(status, counters=self._all_counters()))
        if self._info is None:
            self._report_info()
        if (study := self._describe_study()) != self._study:
            self._study = study
            publisher.state(replace(study))

    def _report_info(self) -> None:
        if (info := self._describe_stream()) != self._info:
            self._info = info
            self._publisher.state(replace(info))

    def _describe_status(self) -> Status:
        recording = self._parts.recording is not None and self._parts.recording.active
        shared = self._shared or self._parts.orders.shared
        return Status(self._state, self._detail, None, recording, shared, self._all_alarms(), {})

    def _describe_study(self) -> Study:
        parts, pipeline = self._parts, self._parts.pipeline
        return Study(
            pipeline.session,
            pipeline.trial,
            pipeline.validation,
            pipeline.calibrating,
            parts.recording is not None,
            parts.source.info.kind == "tobii",
        )

    def _all_counters(self) -> dict[str, int]:
        parts, publisher = self._parts, self._publisher
        return {
            **parts.pipeline.engine.counters,
            "events": publisher.history.next_seq,
            "events_undelivered": publisher.undelivered,
            **publisher.counters,
            **parts.control.counters,
            **parts.source.counters,
            **{name: n for output in parts.outputs for name, n in output.counters.items()},
        }

    def _all_alarms(self) -> tuple[Alarm, ...]:
        publisher = self._publisher
        alarms = [] if self._ended else list(self._parts.source.alarms)
        alarms += [alarm for output in self._parts.outputs for alarm in output.alarms]
        if lost := publisher.counters["events_lost"]:
            alarms.append(Alarm("events_lost", f"{lost} events were lost in an outage"))
        if publisher.rival_s is not None and perf_counter() - publisher.rival_s < _RIVAL_ALARM_S:
            alarms.append(Alarm("name_taken", "Another service uses this stream's name"))
        return tuple(alarm for alarm in alarms if alarm.text != self._detail)

    def _lag_ms(self) -> float | None:
        """How old the newest sample was when it was classified."""
        source = self._parts.source
        if not source.speed or (newest_us := self._parts.pipeline.now_us) is None:
            return None
        age_s = (source.now_us() - newest_us) / source.speed / 1e6
        return round(max(0, age_s - (perf_counter() - self._fed_s)) * 1000, 2)

    def _clock(self) -> Clock:
        source, before = self._parts.source, self._info.clock if self._info else None
        if self._state == "starting":
            return Clock(source.clock_name, None, None, source.speed)
        time_us, now_us = read_together(source.now_us)
        if before and before.time_us is not None and before.unix_us is not None:
            passed_us = (time_us - before.time_us) / source.speed if source.speed else None
            if passed_us is None or abs(passed_us - (now_us - before.unix_us)) < _DRIFT_US:
                return before
        return Clock(source.clock_name, time_us, now_us, source.speed)

    def _describe_stream(self) -> Info:
        engine = self._parts.pipeline.engine
        latency = engine.latency
        return Info(
            SCHEMA_VERSION,
            __version__,
            self._parts.source.info,
            round(engine.rate_hz, 2),
            engine.setup.screen,
            "top_left",
            self._clock(),
            self._settings,
            engine.velocity_method,
            _finite(engine.settings.max_latency_ms),
            {stage: round(ms, 2) for stage, ms in latency.look_ahead_ms.items()},
            _finite(latency.merge_horizon_ms),
            self._own_broker,
        )


def _finite(value: float) -> float | None:
    return round(value, 2) if isfinite(value) else None
