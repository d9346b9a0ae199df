"""The path from a sample to its messages. Events go out first; all else is batched behind them."""

import asyncio
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from ivt_stream.areas.shapes import Shapes
from ivt_stream.config import Settings
from ivt_stream.engine import AreaEngine, Events
from ivt_stream.engine.output import Look
from ivt_stream.messages.base import Event
from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import Marker, RateChange, Timeline
from ivt_stream.messages.state import OpenFixation
from ivt_stream.mqtt.publisher import WINDOW, Publisher
from ivt_stream.samples import SAMPLE, AreaChange, Break, Item, Mark, Setup
from ivt_stream.service.gaze import gaze_message
from ivt_stream.service.quality import QualityMeter

if TYPE_CHECKING:
    from ivt_stream.service.recorder import Recorder

FIXATION_US = 50_000
#: A replay that is faster than real time sends the open fixation no more often than this.
_FIXATION_PAUSE_S = 0.02
_TRACE_S = 0.1


class Pipeline:
    def __init__(self, setup: Setup, settings: Settings, publisher: Publisher) -> None:
        self.engine = AreaEngine(setup, settings, trace=True, look_us=FIXATION_US)
        self.meter = QualityMeter(settings, setup)
        self.recorder: Recorder | None = None
        self.state: Literal["starting", "streaming", "stalled", "finished"] = "starting"
        self.detail: str | None = None
        #: When the newest sample was fed, by `perf_counter`.
        self.fed_s = 0.0
        #: Called when `status` or `info` is out of date.
        self.changed: Callable[[], None] = lambda: None
        self._settings, self._publisher = settings, publisher
        self._loop = asyncio.get_running_loop()
        self._raw = bytearray()
        self._labels: list[NDArray[np.int8]] = []
        self._trace_timer: asyncio.TimerHandle | None = None
        self._fixation_slot, self._fixation_s = 0, 0.0

    def feed(self, item: Item) -> None:
        if isinstance(item, np.ndarray):
            self.feed_packed(item.tobytes())
        else:
            self._feed_note(item)

    def feed_packed(self, samples: bytes) -> None:
        if events := self.engine.push_packed(samples):
            self._publish(self.engine.with_areas(events))
        self._raw += samples
        self.fed_s = perf_counter()
        if self._trace_timer is None:
            interval_s = self._settings.gaze_interval_ms / 1000 or _TRACE_S
            self._trace_timer = self._loop.call_later(interval_s, self._take_trace)
        if self.state != "streaming":
            self._enter("streaming")

    async def room(self, hurried: bool) -> None:
        publisher = self._publisher
        close_behind = hurried and publisher.connected
        await publisher.room(WINDOW if close_behind else self._settings.history_events // 2)

    def mark(self, time_us: int, text: str, origin: Literal["client", "recording", "ttl"]) -> None:
        self._send(Marker(time_us, text, origin, decided_us=self.engine.now_us))
        self._record(Mark(time_us, text, "ttl" if origin == "ttl" else "recording"))

    def set_areas(self, shapes: Shapes, change: AreaChange) -> None:
        self._areas_changed(self.engine.set_areas(shapes), change)

    def settle(self) -> None:
        """Hand the samples since the last call to the quality meter and the recorder."""
        samples, self._raw = np.frombuffer(self._raw, SAMPLE), bytearray()
        labels, self._labels = self._labels, []
        if len(samples) or labels:
            self.meter.add(samples, labels)
        if self.recorder and len(samples):
            self.recorder.put(samples)

    def add_openness(self, device_us: int, left_mm: float, right_mm: float) -> None:
        if self.recorder:
            self.recorder.openness.add(device_us, left_mm, right_mm)

    def finish(self) -> None:
        self._publish(self.engine.flush())
        self._take_trace()
        self.settle()

    def _feed_note(self, item: Setup | Break | Mark | AreaChange) -> None:
        if isinstance(item, Mark):
            self.mark(item.time_us, item.text, item.origin)
        elif isinstance(item, AreaChange):
            self._areas_changed(self.engine.feed(item), item)
        else:
            self._publish(self.engine.feed(item))
            self._take_trace()
            self._record(item)
            if isinstance(item, Setup):
                self.meter.setup = item
                self.changed()
            elif item.reason != "loop" and self.detail != "connection lost":
                self._enter(
                    "stalled", "no samples" if item.reason == "stalled" else "connection lost"
                )

    def _areas_changed(self, exits: Events, change: AreaChange) -> None:
        self._publish(exits)
        self._publisher.state(Aois(change.aois))
        self._record(change)

    def _record(self, note: Item) -> None:
        if self.recorder:
            self.settle()
            self.recorder.put(note)

    def _enter(self, state: Literal["streaming", "stalled"], detail: str | None = None) -> None:
        self.state, self.detail = state, detail
        self.changed()

    def _publish(self, events: Events) -> None:
        look = None
        for item in events.with_looks():
            if isinstance(item, Look):
                look = item
            else:
                self._send(item)
        if look and look.gaze == "resting":
            self._show_fixation(look)

    def _send(self, event: Event) -> None:
        payload = self._publisher.event(event)
        if self.recorder:
            self.recorder.put(payload)
        if isinstance(event, RateChange | Timeline):
            self._loop.call_soon(self.changed)

    def _show_fixation(self, look: Look) -> None:
        slot, now_s = look.time_us // FIXATION_US, perf_counter()
        if slot != self._fixation_slot and now_s - self._fixation_s >= _FIXATION_PAUSE_S:
            self._fixation_slot, self._fixation_s = slot, now_s
            position = self.engine.setup.screen.position(look.x_mm, look.y_mm)
            duration_us = look.time_us - look.start_us
            self._publisher.state(
                OpenFixation(look.fixation_id, look.start_us, duration_us, *position)
            )

    def _take_trace(self) -> None:
        if self._trace_timer:
            self._trace_timer.cancel()
        self._trace_timer = None
        trace = self.engine.take_trace()
        self._labels.append(trace["label"])
        if self._settings.gaze_interval_ms and (
            gaze := gaze_message(trace, self.engine.setup.screen)
        ):
            self._publisher.state(gaze)
