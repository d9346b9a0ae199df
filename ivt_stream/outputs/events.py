"""The events, and the areas in force, over MQTT."""

import asyncio
from collections.abc import Sequence
from math import inf
from time import perf_counter

from ivt_stream.areas.watch import AreaWatch, Change
from ivt_stream.config.areas import as_tables
from ivt_stream.items import Note
from ivt_stream.messages.base import Event
from ivt_stream.messages.control import Aois
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.outputs.base import Output

#: Areas that move on every frame are published no more often than this, and many areas less often.
_MOVES_PAUSE_S, _PAUSE_PER_AREA_S = 0.05, 0.001


class EventOutput(Output):
    def __init__(self, publisher: Publisher, areas: AreaWatch) -> None:
        self._publisher, self._areas = publisher, areas
        self._published: Change | None = None
        self._published_s = -inf
        self._timer: asyncio.TimerHandle | None = None

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        for event in events:
            self._publisher.event(event)
        if (change := self._areas.change) is self._published:
            return
        if not change.moved or item is None:
            self._publish_areas()
        elif self._timer is None:
            pause_s = max(_MOVES_PAUSE_S, _PAUSE_PER_AREA_S * len(self._areas.shapes))
            wait_s = max(0, self._published_s + pause_s - perf_counter())
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._publish_areas)

    def _publish_areas(self) -> None:
        if self._timer:
            self._timer.cancel()
        areas, self._timer = self._areas, None
        self._published, self._published_s = areas.change, perf_counter()
        outlines = [shape.outline() for shape in areas.shapes.by_name.values()]
        self._publisher.state(Aois(as_tables(areas.areas), outlines, areas.change.time_us))
