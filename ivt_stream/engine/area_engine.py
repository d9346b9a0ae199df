"""The engine with areas of interest: what the service and `classify` both run."""

from collections import deque

from msgspec.structs import replace

from ivt_stream.areas.shapes import Shapes
from ivt_stream.areas.visits import Rest, Visits
from ivt_stream.config import FilterSettings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.load import validate
from ivt_stream.engine.engine import Engine
from ivt_stream.engine.output import Events, Look
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import End, FixationEnd, Timeline
from ivt_stream.samples import NO_TIME, AreaChange, Break, Samples, Setup

#: How often gaze is tested against the areas.
LOOK_US = 5_000

#: A fixation ends before it is decided, and lists the areas that were in force at its end.
_SETS_KEPT = 16


class _WithAreas(Events):
    __slots__ = ("_items",)

    def __init__(self, events: Events, items: list[Event | Look]) -> None:
        super().__init__(events._data, events._screen)
        self._items = items

    def __bool__(self) -> bool:
        return bool(self._items)

    def with_looks(self) -> list[Event | Look]:
        return self._items

    def ends(self) -> list[End]:
        return [item for item in self._items if isinstance(item, End)]


class AreaEngine(Engine):
    """`feed` and `flush` also give `aoi_*` events. Without areas it looks every `look_us`."""

    def __init__(
        self,
        setup: Setup,
        settings: FilterSettings | None = None,
        trace: bool = False,
        look_us: int = 0,
    ) -> None:
        super().__init__(setup, settings, trace)
        self._options = settings if isinstance(settings, AreaSettings) else AreaSettings()
        self._idle_look_us = look_us
        self._sets: deque[Visits] = deque(maxlen=_SETS_KEPT)
        self.set_areas(Shapes(self._options.aois, setup.screen))

    def feed(self, item: Samples | Setup | Break | AreaChange) -> Events:
        if isinstance(item, AreaChange):
            areas = validate(AreaSettings, {"aois": item.aois}).aois
            return self.set_areas(Shapes(areas, self.setup.screen))
        if isinstance(item, Setup) and item.screen != self.setup.screen:
            visits = self._sets[-1]
            visits.shapes = Shapes(list(visits.shapes.areas.values()), item.screen)
        return self.with_areas(super().feed(item))

    def flush(self) -> Events:
        events = super().flush()
        if not self._in_use:
            return events
        items = self.with_areas(events).with_looks()
        return _WithAreas(events, [*items, *self._sets[-1].close(self.now_us, "finished")])

    def set_areas(self, shapes: Shapes) -> Events:
        """Replace the areas. Open visits end, and every dwell starts anew."""
        exits = self._sets[-1].close(self.now_us, "replaced") if self._sets else []
        since_us = self.now_us if self.counters["samples"] else NO_TIME
        self._sets.append(Visits(shapes, self._options, since_us))
        self._in_use = any(visits.shapes.areas for visits in self._sets)
        self.look_every(LOOK_US if shapes.areas else self._idle_look_us)
        return _WithAreas(self._nothing, [*exits])

    def with_areas(self, events: Events) -> Events:
        """Add the areas to what `push` or `push_block` gave."""
        if not (self._in_use and events):
            return events
        items: list[Event | Look] = []
        visits = self._sets[-1]
        for item in events.with_looks():
            if isinstance(item, Look):
                items += _visit(visits, item)
            elif isinstance(item, FixationEnd) and item.x_mm is not None and item.y_mm is not None:
                then = next((v for v in reversed(self._sets) if v.since_us < item.end_us), visits)
                item = replace(item, aois=then.shapes.containing(item.x_mm, item.y_mm))
            elif isinstance(item, Timeline):
                items += visits.close(item.previous_end_us, "lost")
                visits = Visits(visits.shapes, self._options, NO_TIME)
                self._sets.append(visits)
            items.append(item)
        return _WithAreas(events, items)


def _visit(visits: Visits, look: Look) -> list[Event]:
    if look.gaze == "resting":
        where = look.recent_x_mm, look.recent_y_mm
        return visits.rest(Rest(look.time_us, look.fixation_id, look.start_us, *where))
    if look.gaze == "stopped":
        return visits.close(look.time_us, "lost")
    return visits.away(look.time_us, "lost" if look.gaze == "lost" else "left")
