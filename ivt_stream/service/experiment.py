"""Turns the requests of an experiment script into items: markers, areas, trials and sessions."""

from typing import TYPE_CHECKING, Any

from ivt_stream.areas.shapes import Shapes
from ivt_stream.config.areas import as_tables
from ivt_stream.errors import UserError
from ivt_stream.items import (
    AreaChange,
    AreaTables,
    AreaUpdate,
    BeginSession,
    BeginTrial,
    EndSession,
    EndTrial,
    Mark,
    Note,
)
from ivt_stream.loop import in_thread
from ivt_stream.messages import control
from ivt_stream.outputs.quality import QualityMeter
from ivt_stream.service.flow import Flow
from ivt_stream.sources.base import Source, Steerable

if TYPE_CHECKING:
    from ivt_stream.outputs.recording import Recording

#: More areas than this are read on a thread, as they would hold up the samples.
_FEW_AREAS = 10
#: A trial's end may lie this much before its start, as a client's clock is corrected now and then.
_CLOCK_SLACK_US = 50_000


class Experiment:
    """Each call raises `UserError`, and changes nothing, if its request does not fit."""

    def __init__(
        self, flow: Flow, source: Source, meter: QualityMeter, recording: "Recording | None"
    ) -> None:
        self._flow, self._pipeline = flow, flow.pipeline
        self._source, self._meter, self._recording = source, meter, recording
        self._participant = source if isinstance(source, Steerable) else None
        #: Whether a script has set areas, and whether it has started a trial or a session.
        self.has_areas = self.has_trials = False
        self._trial_owner: str | None = None

    @property
    def owner(self) -> str | None:
        """The client that started the open trial."""
        return self._trial_owner if self._pipeline.trial else None

    def mark(self, request: control.MarkerRequest, time_us: int) -> None:
        self._feed(Mark(time_us, _not_blank(request.text, "a marker"), "client"))

    async def set_areas(self, request: control.AoisRequest, time_us: int) -> None:
        shapes = await self._read(request.aois)
        self._feed(AreaChange(_tables(shapes), time_us), shapes)
        self.has_areas = True

    async def move_areas(self, request: control.UpdateAoisRequest, time_us: int) -> None:
        areas = self._pipeline.areas
        shapes = await self._read(areas.completed(request.aois))
        # A recording's own change of areas may have come while they were read.
        self._feed(AreaUpdate(areas.completed(_tables(shapes)), time_us), shapes)
        self.has_areas = True

    async def start_trial(self, request: control.StartTrialRequest, time_us: int) -> None:
        name = _not_blank(request.name, "a trial's name")
        shapes = None if request.aois is None else await self._read(request.aois)
        self._take_over(time_us)
        tables = None if shapes is None else _tables(shapes)
        self._feed(BeginTrial(time_us, name, request.variables, tables), shapes)
        self._trial_owner = request.client_id

    def end_trial(self, request: control.EndTrialRequest, time_us: int) -> None:
        if trial := self._pipeline.trial:
            is_another = request.client_id and self.owner and request.client_id != self.owner
            if is_another or not self.has_trials:
                raise UserError(f"the open trial {trial.name!r} was not started by this script")
            if time_us < trial.time_us - _CLOCK_SLACK_US:
                raise UserError(f"time_us {time_us} lies before the trial's start, {trial.time_us}")
        self._feed(EndTrial(time_us, request.variables, request.completed))

    def abandon_trial(self, time_us: int) -> None:
        if self._pipeline.trial and not self._flow.finished:
            self._feed(EndTrial(time_us, completed=False))

    async def start_session(self, request: control.StartSessionRequest) -> dict[str, Any]:
        participant = _not_blank(request.participant, "a participant's name")
        if self._recording is None:
            raise UserError("a session is recorded, so start the service with --record FOLDER")
        if self._source.info.kind == "tobii" and not request.consent_confirmed:
            raise UserError(
                "Tobii's licence needs this participant's consent before gaze is recorded; once "
                "you have it, start the session with consent_confirmed"
            )
        if self.has_trials and (session := self._pipeline.session):
            raise UserError(f"the session of {session.participant!r} is still open; end it first")
        if self.has_trials and (trial := self._pipeline.trial):
            raise UserError(f"the trial {trial.name!r} is still open; end it first")
        if self._pipeline.calibrating:
            raise UserError("the tracker is being calibrated; finish that first")
        folder = await self._recording.prepare(participant, request.session)
        self._feed(BeginSession(self._source.now_us(), participant, request.session))
        self.has_trials = True
        return {"folder": str(folder.resolve())}

    async def end_session(self) -> dict[str, Any] | None:
        if self._pipeline.session is None:
            raise UserError("no session is open; start one first")
        folder = self._recording.folder if self._recording else None
        self._feed(EndSession(self._source.now_us()))
        self.has_trials = True
        if self._recording:
            await self._recording.written()
        return {"folder": str(folder.resolve())} if folder else None

    def _take_over(self, time_us: int) -> None:
        """From a script's first trial on, the trials of a replayed recording are left out."""
        if not self.has_trials:
            self.abandon_trial(time_us)
            self.has_trials = True

    async def _read(self, tables: AreaTables) -> Shapes:
        areas = self._pipeline.areas
        in_degrees = any("deg" in str(table.get("unit", "")).lower() for table in tables)
        needs_distance = in_degrees and not all("distance_mm" in table for table in tables)
        distance_mm = self._meter.distance_mm if needs_distance else None
        if len(tables) <= _FEW_AREAS:
            return areas.read(tables, distance_mm)
        return await in_thread(areas.read, tables, distance_mm)

    def _feed(self, note: Note, shapes: Shapes | None = None) -> None:
        areas = self._pipeline.areas
        before = areas.change
        self._flow.feed(note, shapes)
        if self._participant and areas.change is not before:
            # After a trial, the areas of the config file may be back, which no script has shown.
            shown = areas.shapes.by_name.values() if shapes is not None or self.has_areas else ()
            places = [(*shape.middle(), shape.area.dwell_ms) for shape in shown]
            self._participant.show_areas(places, areas.change.moved)


def _tables(shapes: Shapes) -> AreaTables:
    return as_tables(shape.area for shape in shapes.by_name.values())


def _not_blank(text: str, what: str) -> str:
    if not text.strip():
        raise UserError(f"{what} cannot be blank")
    return text
