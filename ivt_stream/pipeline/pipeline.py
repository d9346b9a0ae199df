"""The one object that the service and all file commands put their items through."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import force_setattr, replace

from ivt_stream.areas.shapes import Shapes
from ivt_stream.config import FilterSettings
from ivt_stream.config.areas import Area
from ivt_stream.engine.area_engine import AreaEngine, AreaEvents
from ivt_stream.items import (
    AreaChange,
    AreaUpdate,
    BeginSession,
    BeginTrial,
    EndSession,
    EndTrial,
    Item,
    Mark,
    Note,
    Outcome,
)
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import (
    AoiDwell,
    BlinkStart,
    Calibration,
    FixationStart,
    Marker,
    Retract,
    SessionEnd,
    SessionStart,
    Start,
    TrialStart,
    Validation,
)
from ivt_stream.pipeline.rest import Rest
from ivt_stream.pipeline.trials import Trials
from ivt_stream.samples import NO_TIME, Break, Setup

#: How often the open fixation is brought up to date while there are no areas.
FIXATION_INTERVAL_US = 50_000

_PROVISIONAL = (Start, BlinkStart, Retract)


class Pipeline:
    """Turns items into events, and numbers those from 0.

    `trace` and `labels` are the engine's. With `finals_only` there are no starts, retracts or
    `aoi_*` events. An item that is refused raises `UserError`, and changes nothing.
    """

    def __init__(
        self,
        setup: Setup,
        settings: FilterSettings,
        trace: bool = False,
        labels: bool = False,
        finals_only: bool = False,
    ) -> None:
        self._finder = AreaEngine(
            setup, settings, trace, labels, not finals_only, FIXATION_INTERVAL_US
        )
        self.engine, self.areas, self.rest = self._finder.engine, self._finder.areas, Rest()
        self.next_seq = 0
        self.session: SessionStart | None = None
        #: The latest full validation of this participant, unless a calibration came after it.
        self.validation: Validation | None = None
        self.calibrating = False
        self._finals_only = finals_only
        self._trials = Trials()
        #: The areas that hold again when the open trial, which has its own, ends.
        self._areas_after_trial: list[Area] | None = None

    @property
    def trial(self) -> TrialStart | None:
        return self._trials.open

    @property
    def now_us(self) -> int | None:
        """The time of the newest sample, or None before the first of a run or a session."""
        return None if (now_us := self._finder.now_us) == NO_TIME else now_us

    def run(self, items: Iterable[Item]) -> Iterator[tuple[Item | None, list[Event]]]:
        """Each item with its events, and at the end None with the last events."""
        for item in items:
            yield item, self.feed(item)
        yield None, self.finish()

    def feed(self, item: Item, shapes: Shapes | None = None) -> list[Event]:
        """`shapes` are the item's areas, if the caller has had `areas.read` them already."""
        if isinstance(item, np.ndarray):
            return self._number(self._events(self._finder.push_block(item)))
        return self._number(self._feed_note(item, shapes))

    def feed_packed(self, samples: bytes) -> list[Event]:
        """The bytes of samples, which is quicker for one at a time."""
        decided = self._finder.push_packed(samples)
        return self._number(self._events(decided)) if decided.with_gaze_states() else []

    def finish(self) -> list[Event]:
        """The end of the input closes everything that is open."""
        opened = [event.time_us for event in (self.session, self.trial) if event]
        return self._number(self._close(max([self._finder.now_us, *opened])))

    def looking(self) -> tuple[FixationStart | None, tuple[AoiDwell, ...]]:
        """The fixation that gaze rests in now, and the dwells of the areas that it rests in."""
        fixation = self.rest.fixation(self.engine.setup.screen)
        return fixation, self.areas.dwells() if fixation else ()

    def _feed_note(self, note: Note, shapes: Shapes | None) -> list[Event]:
        match note:
            case Break(reason="loop"):
                ended = self._abandon_trial(self._finder.now_us)
                return ended + self._events(self._finder.feed(note))
            case Setup() | Break():
                return self._events(self._finder.feed(note))
            case Mark(time_us, text, origin):
                return [Marker(time_us, text, origin, decided_us=self._decided_us(time_us))]
            case AreaChange(tables, time_us):
                exits = self._finder.set_areas(shapes or self.areas.read(tables), time_us)
                self._areas_after_trial = None
                return exits
            case AreaUpdate(tables, time_us):
                self.areas.move(shapes or self.areas.read(self.areas.completed(tables)), time_us)
                return []
            case BeginTrial():
                return self._begin_trial(note, shapes)
            case EndTrial():
                return self._end_trial(note)
            case BeginSession():
                return self._begin_session(note)
            case EndSession(time_us):
                return self._end_session(time_us)
            case Outcome(event):
                return [self._note_outcome(event)]

    def _begin_trial(self, item: BeginTrial, shapes: Shapes | None) -> list[Event]:
        if item.aois is None:
            return [self._trials.begin(item, self._decided_us(item.time_us))]
        shapes = shapes or self.areas.read(item.aois)
        start = self._trials.begin(item, self._decided_us(item.time_us))
        self._areas_after_trial = self.areas.areas
        return [*self._finder.set_areas(shapes, item.time_us), start]

    def _end_trial(self, item: EndTrial) -> list[Event]:
        end = self._trials.end(item, self._decided_us(item.time_us))
        areas, self._areas_after_trial = self._areas_after_trial, None
        if areas is None:
            return [end]
        return [*self._finder.set_areas(self.areas.place(areas), end.time_us), end]

    def _abandon_trial(self, time_us: int) -> list[Event]:
        return self._end_trial(EndTrial(time_us, completed=False)) if self.trial else []

    def _begin_session(self, item: BeginSession) -> list[Event]:
        events = self._end_session(item.time_us, item.first_id)
        self.areas.forget()
        self.session = SessionStart(
            item.time_us, item.participant, item.session, decided_us=item.time_us
        )
        return [*events, self.session]

    def _end_session(self, time_us: int, first_id: int = 0) -> list[Event]:
        """Nothing of one participant, such as their noise or their validation, serves the next."""
        events = self._close(time_us)
        self._finder.restart(max(first_id, self.engine.next_id))
        self._trials, self.validation = Trials(), None
        return events

    def _close(self, time_us: int) -> list[Event]:
        events = self._abandon_trial(time_us) + self._events(self._finder.flush())
        if start := self.session:
            decided_us = self._decided_us(time_us)
            events += [SessionEnd(time_us, start.participant, start.session, decided_us=decided_us)]
        self.session, self.rest = None, Rest()
        return events

    def _note_outcome(self, event: Validation | Calibration) -> Event:
        event = replace(event, decided_us=self._decided_us(event.time_us))
        if isinstance(event, Calibration):
            self.calibrating = event.state == "started"
            if event.state in ("applied", "loaded"):
                self.validation = None
        elif event.kind == "validation":
            self.validation = event
        return event

    def _decided_us(self, own_us: int) -> int:
        """The time of the newest sample or, before the first one, the item's own."""
        return own_us if (now_us := self.now_us) is None else now_us

    def _events(self, decided: AreaEvents) -> list[Event]:
        if self._finals_only:
            return [event for event in decided if not isinstance(event, _PROVISIONAL)]
        self.rest.follow(decided.with_gaze_states())
        return list(decided)

    def _number(self, events: list[Event]) -> list[Event]:
        # In place, as each event is new and a copy would cost the live path.
        for seq, event in enumerate(events, self.next_seq):
            force_setattr(event, "seq", seq)
        self.next_seq += len(events)
        return events
