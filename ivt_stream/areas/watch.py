"""The areas in force, and everything that gaze does to them."""

from collections.abc import Iterable
from math import isnan
from typing import NamedTuple

from msgspec.structs import replace

from ivt_stream.areas.crossings import Crossings
from ivt_stream.areas.history import AreaHistory
from ivt_stream.areas.shapes import Shapes, place
from ivt_stream.areas.visits import Reason, Visits
from ivt_stream.config.areas import Area, AreaSettings, as_tables
from ivt_stream.config.load import validate
from ivt_stream.config.section import fold
from ivt_stream.errors import UserError
from ivt_stream.items import AreaTables
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import AoiCross, AoiDwell, End, FixationEnd, Timeline
from ivt_stream.samples import NO_TIME, GazeState, RawGaze
from ivt_stream.screen import Screen

#: The history can be asked about this much time before the newest final event.
REMEMBERED_US = 15_000_000


class Change(NamedTuple):
    """The latest change of areas. `shapes` are all areas, or if they `moved`, only those."""

    time_us: int | None
    shapes: Shapes
    moved: bool


class AreaWatch:
    _visits: Visits
    _crossings: Crossings

    def __init__(self, settings: AreaSettings, screen: Screen, distance_mm: float | None) -> None:
        self._settings, self._screen, self._distance_mm = settings, screen, distance_mm
        shapes = place(settings.aois, screen, distance_mm)
        self.change = Change(None, shapes, moved=False)
        self.history = AreaHistory(shapes)
        self._watch_anew(NO_TIME)

    @property
    def shapes(self) -> Shapes:
        return self.history.shapes

    @property
    def areas(self) -> list[Area]:
        return [shape.area for shape in self.shapes.by_name.values()]

    @property
    def has_boundaries(self) -> bool:
        return bool(self._crossings.shapes)

    def dwells(self) -> tuple[AoiDwell, ...]:
        return self._visits.dwells()

    def place(self, areas: Iterable[Area]) -> Shapes:
        return place(areas, self._screen, self._distance_mm)

    def read(self, tables: AreaTables, measured_mm: float | None = None) -> Shapes:
        """Raises `UserError` for bad areas. It changes nothing, so any thread may call it.

        `measured_mm` is the eyes' distance, for areas in degrees if no other distance is given.
        """
        areas = validate(AreaSettings, {"aois": tables}).aois
        return place(areas, self._screen, self._distance_mm or measured_mm)

    def completed(self, changes: AreaTables) -> AreaTables:
        """Whole areas, from entries that have a name and the keys that change."""
        tables = []
        for entry in changes:
            entry = {fold(key): value for key, value in entry.items()}
            name = entry.get("name")
            if not isinstance(name, str) or name not in self.shapes.by_name:
                raise UserError(f"there is no area named {name!r} to move; set it first")
            (before,) = as_tables([self.shapes.by_name[name].area])
            if entry.get("shape", before["shape"]) != before["shape"]:
                sizes = ("x", "y", "width", "height", "radius", "points")
                before = {key: value for key, value in before.items() if key not in sizes}
            tables.append(before | entry)
        return tables

    def replace(self, shapes: Shapes, time_us: int, now_us: int) -> list[Event]:
        """Open visits end, and every dwell starts anew."""
        exits = self._visits.close(now_us, "replaced")
        self.history.replace(shapes, time_us)
        self.change = Change(None if time_us == NO_TIME else time_us, shapes, moved=False)
        self._watch_anew(now_us)
        return exits

    def move(self, moved: Shapes, time_us: int) -> None:
        """Open visits go on, in the areas' new places."""
        self.history.move(moved, time_us)
        self.change = Change(time_us, moved, moved=True)
        if self.has_boundaries or any(shape.area.on_cross for shape in moved.by_name.values()):
            self._crossings = self._crossings.moved(self.shapes)

    def fit(self, screen: Screen, now_us: int) -> None:
        if screen != self._screen:
            moved = place(self.areas, screen, self._distance_mm)
            self._screen = screen
            self.move(moved, now_us)

    def close(self, now_us: int, reason: Reason) -> list[Event]:
        """The timeline ends here, and with it all visits."""
        exits = self._visits.close(now_us, reason)
        self._visits = Visits(self.shapes, self._settings, NO_TIME)
        return exits

    def forget(self) -> None:
        """After `close`: go on as a new watch would that begins with the present areas."""
        self.history = AreaHistory(self.shapes)
        self._watch_anew(NO_TIME)

    def follow(self, decided: Iterable[Event | GazeState]) -> list[Event | GazeState]:
        """What the engine decided, with the areas' own events and each fixation's `aois`."""
        result: list[Event | GazeState] = []
        before_us = None
        for item in decided:
            if isinstance(item, GazeState):
                result += self._visits.follow(item)
            elif isinstance(item, Timeline):
                result += self.close(item.previous_end_us, "lost")
                self.history = AreaHistory(self.shapes)
                before_us = None
            elif isinstance(item, End):
                before_us = item.start_us if before_us is None else before_us
                item = self._with_areas(item) if isinstance(item, FixationEnd) else item
            result.append(item)
        if before_us is not None:
            self.history.forget_before(before_us - REMEMBERED_US)
        return result

    def crossed(self, gaze: RawGaze) -> list[Event]:
        if isnan(gaze.x_mm) or not (names := self._crossings.entered(gaze.x_mm, gaze.y_mm)):
            return []
        position = self._screen.position(gaze.x_mm, gaze.y_mm)
        return [AoiCross(name, gaze.time_us, *position, decided_us=gaze.time_us) for name in names]

    def _watch_anew(self, since_us: int) -> None:
        self._visits = Visits(self.shapes, self._settings, since_us)
        self._crossings = Crossings(self.shapes, self._settings.aoi_margin_mm)

    def _with_areas(self, end: FixationEnd) -> FixationEnd:
        if end.x_mm is None or end.y_mm is None:
            return end
        names = self.history.holding(end.x_mm, end.y_mm, end.start_us, end.end_us)
        return replace(end, aois=names) if names else end
