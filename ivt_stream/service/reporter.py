"""Publishes `status`, `info` and `quality`."""

import asyncio
import time
from itertools import count
from math import isfinite
from typing import Any

from msgspec.structs import replace

from ivt_stream import __version__
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.quality import QualitySettings
from ivt_stream.messages.base import SCHEMA_VERSION
from ivt_stream.messages.state import Alarm, Clock, Info, Status
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.service.control import Control
from ivt_stream.service.pipeline import Pipeline
from ivt_stream.sources.base import Source

TICK_S, TICKS_PER_STATUS = 0.25, 4
#: `info` is sent again when its clock is off by more than this.
_DRIFT_US = 2000

# Named one by one, so that no path, address or secret can get out by being added to the settings.
_PUBLIC = {
    *FilterSettings.model_fields,
    *QualitySettings.model_fields,
    *AreaSettings.model_fields.keys() - {"aois"},
    "gaze_interval_ms",
    "history_events",
}


class Reporter:
    def __init__(
        self,
        settings: Settings,
        source: Source,
        pipeline: Pipeline,
        control: Control,
        publisher: Publisher,
        shared: bool,
    ) -> None:
        self._source, self._pipeline, self._control = source, pipeline, control
        self._publisher, self._shared = publisher, shared
        self._settings = settings.model_dump(mode="json", include=_PUBLIC)
        self._info: Info | None = None
        self._alarms: tuple[Alarm, ...] = ()
        self._quality_alarms: tuple[Alarm, ...] = ()
        #: When another service last spoke on this stream's topics.
        self.rival_s: float | None = None

    async def run(self) -> None:
        for tick in count(1):
            await asyncio.sleep(TICK_S)
            pipeline = self._pipeline
            if pipeline.state in ("streaming", "stalled"):
                pipeline.settle()
                quality = pipeline.meter.measure(pipeline.state == "stalled", self._lag_ms())
                self._quality_alarms = quality.alarms
                self._publisher.state(replace(quality, alarms=self._all_alarms()))
            if pipeline.recorder:
                pipeline.recorder.write_soon()
            if tick % TICKS_PER_STATUS == 0 or self._all_alarms() != self._alarms:
                self.report()

    def report(self) -> None:
        """The status, and the info if it has changed."""
        pipeline, publisher = self._pipeline, self._publisher
        self._alarms = self._all_alarms()
        counters = {
            **pipeline.engine.counters,
            "events": publisher.history.next_seq,
            "events_undelivered": publisher.undelivered,
            **publisher.counters,
            **self._control.counters,
            **self._source.counters,
        }
        recorder = pipeline.recorder
        recording = recorder is not None and not recorder.given_up and pipeline.state != "finished"
        # A run has not finished for its subscribers until its last event is on the way.
        waiting = pipeline.state == "finished" and publisher.sent_seq < publisher.history.next_seq
        publisher.state(
            Status(
                "streaming" if waiting else pipeline.state,
                pipeline.detail,
                publisher.sent_seq,
                recording,
                self._shared,
                self._alarms,
                counters,
            )
        )
        if (info := self._describe()) != self._info:
            self._info = info
            publisher.state(replace(info))

    def _all_alarms(self) -> tuple[Alarm, ...]:
        recorder = self._pipeline.recorder
        alarms = [*(recorder.alarms if recorder else ())]
        if self._pipeline.state != "finished":
            alarms += [*self._source.alarms, *self._quality_alarms]
        if lost := self._publisher.counters["events_lost"]:
            alarms.append(Alarm("events_lost", f"{lost} events were lost in an outage"))
        if self.rival_s is not None and time.monotonic() - self.rival_s < 3:
            alarms.append(Alarm("name_taken", "Another service uses this stream's name"))
        return tuple(alarms)

    def _lag_ms(self) -> float | None:
        """How old the newest sample was when it was classified."""
        now_us, speed = self._source.now_us(), self._source.speed
        if not speed:
            return None
        age_s = (now_us - self._pipeline.engine.now_us) / speed / 1e6
        return round(max(0, age_s - (time.perf_counter() - self._pipeline.fed_s)) * 1000, 2)

    def _clock(self) -> Clock:
        source, before = self._source, self._info.clock if self._info else None
        time_us, unix_us = source.now_us(), time.time_ns() // 1000
        if self._pipeline.state == "starting":
            return Clock(source.clock_name, None, None, source.speed)
        if before and before.time_us is not None and before.unix_us is not None:
            passed_us = (time_us - before.time_us) / source.speed if source.speed else None
            if passed_us is None or abs(passed_us - (unix_us - before.unix_us)) < _DRIFT_US:
                return before
        return Clock(source.clock_name, time_us, unix_us, source.speed)

    def _describe(self) -> Info:
        engine = self._pipeline.engine
        latency = engine.latency
        return Info(
            SCHEMA_VERSION,
            __version__,
            self._source.info,
            round(engine.rate_hz, 2),
            engine.setup.screen,
            "top_left",
            self._clock(),
            self._settings,
            engine.velocity_method,
            _finite(engine.settings.max_latency_ms),
            {stage: round(ms, 2) for stage, ms in latency.look_ahead_ms.items()},
            _finite(latency.merge_horizon_ms),
        )


def _finite(value: float) -> Any:
    return round(value, 2) if isfinite(value) else None
