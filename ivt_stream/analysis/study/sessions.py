"""From a recording to its sessions, each with its trials measured."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec
import numpy as np

from ivt_stream.analysis.driving import advice, pipeline_for
from ivt_stream.analysis.logbook import Logbook
from ivt_stream.analysis.study.gaze import SessionGaze
from ivt_stream.analysis.study.measures import Measured, measure
from ivt_stream.analysis.study.trial_areas import TrialAreas
from ivt_stream.analysis.study.trials import find_trials, whole_recording
from ivt_stream.config import Settings
from ivt_stream.engine import Fragmentation
from ivt_stream.formats import runs
from ivt_stream.formats.read.reader import Progress, Recording, naming
from ivt_stream.items import Item
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import SaccadeEnd, SessionEnd, SessionStart, Validation
from ivt_stream.messages.state import SourceInfo
from ivt_stream.pipeline import Pipeline
from ivt_stream.precision import Tally
from ivt_stream.samples import Setup

#: Beyond this, the samples of a session wait in a temporary file that has no name.
_IN_MEMORY_BYTES = 64 * 2**20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Facts:
    """What there is to say about a session as a whole. `quality` is that of its trials."""

    participant: str
    session: str | None
    source: str
    #: As a recorded run names it.
    tracker: str | None
    setup: Setup
    settings: Settings
    quality: Tally
    duration_ms: float
    trial_count: int
    incomplete_count: int
    #: False where the whole recording stands in for the trials that it lacks.
    has_trials: bool
    validations: list[Validation]
    #: For each trial that has one, the accuracy of the latest validation before it.
    accuracies_deg: list[float]
    first_markers: list[str]
    used_trial_aois: set[int]


@dataclass(frozen=True)
class Session:
    facts: Facts
    trials: list[Measured]


def sessions_of(recording: Recording, name: str, progress: Progress) -> Iterator[Session]:
    """`name` is the participant's, unless the recording tells who that was."""
    settings = _settings(recording)
    pipeline = pipeline_for(recording, settings)
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as file, naming(recording.place):
        current = _Collector(recording, name, settings, pipeline, file)

        def items() -> Iterator[Item]:
            for block in recording.blocks(progress):
                current.book.add_stimuli(block)
                yield from block.items()

        for item, events in pipeline.run(items()):
            current.add_item(item)
            for event in events:
                if isinstance(event, SessionStart | SessionEnd):
                    yield from current.finish()
                    current = _Collector(recording, name, settings, pipeline, file)
                current.add_event(event)
        yield from current.finish()


def _settings(recording: Recording) -> Settings:
    """The latency bound serves a live stream. Pro Lab has none, and now and then merges two
    fixations that the bound keeps apart. So its exports are classified without one."""
    table = recording.table
    is_export = "stimulus" in table.columns or "filter_name" in table.columns
    if is_export and "max_latency_ms" not in table.settings.model_fields_set:
        return table.settings.model_copy(update={"max_latency_ms": inf})
    return table.settings


class _Collector:
    """Takes one session's items and events."""

    def __init__(
        self,
        recording: Recording,
        name: str,
        settings: Settings,
        pipeline: Pipeline,
        file: IO[bytes],
    ) -> None:
        self._recording, self._pipeline = recording, pipeline
        self._settings, rate_hz = settings, pipeline.engine.setup.rate_hz
        self._start: SessionStart | None = None
        self._name, self._noise = name, Fragmentation()
        self.book = Logbook(rate_hz)
        self.book.add_areas(pipeline.areas)
        self._gaze = SessionGaze(file, self.book.axis, rate_hz, self._settings.eye)

    def add_item(self, item: Item | None) -> None:
        self.book.add_item(item)
        if isinstance(item, np.ndarray):
            self._gaze.add_samples(item)
            return
        self.book.add_areas(self._pipeline.areas)
        if isinstance(item, Setup):
            self._gaze.add_rate(self.book.axis.newest_us or 0, item.rate_hz)

    def add_event(self, event: Event) -> None:
        if isinstance(event, SaccadeEnd):
            self._noise.add([event])
        elif isinstance(event, SessionStart):
            self._start = event
        self.book.add_event(event)
        self._gaze.add_event(event)

    def finish(self) -> Iterator[Session]:
        """What lies before a session's start or after its end is mostly nothing."""
        book, settings, engine = self.book, self._settings, self._pipeline.engine
        if not (book.axis.sample_count or book.trials or self._start):
            return
        if text := advice(self._noise, settings):
            log.warning("%s: %s", self._recording.place, text)
        found = find_trials(book, settings)
        trials = found if found or settings.trial_start else whole_recording(book)
        areas = TrialAreas(book, settings, engine.setup.screen)
        calibrations = book.calibration_spans()
        measured = [
            measure(
                number,
                trial,
                areas.layout(trial),
                self._gaze,
                calibrations,
                self._accuracy_deg(trial.span.start_us if found else trial.span.end_us),
            )
            for number, trial in enumerate(trials, 1)
        ]
        rows = [each.row for each in measured]
        facts = Facts(
            *self._names(),
            source=self._recording.place,
            tracker=_tracker(self._recording.table.path),
            setup=engine.setup,
            settings=settings,
            quality=sum((each.quality for each in measured), Tally()),
            duration_ms=sum(row.duration_ms for row in rows),
            trial_count=len(rows),
            incomplete_count=sum(not row.completed for row in rows),
            has_trials=bool(found),
            validations=[validation for _, validation in book.validations],
            accuracies_deg=[row.accuracy_deg for row in rows if row.accuracy_deg is not None],
            first_markers=[text for _, text in book.markers[:5]],
            used_trial_aois=areas.used,
        )
        yield Session(facts, measured)

    def _names(self) -> tuple[str, str | None]:
        recording = self._recording
        if self._start:
            return self._start.participant, self._start.session
        if recording.participant:
            name = recording.name if "recording" in recording.table.columns else None
            return recording.participant, recording.session or name
        return self._name, recording.session

    def _accuracy_deg(self, time_us: int) -> float | None:
        """A validation says nothing about the gaze after a new calibration."""
        book = self.book
        known = [
            (book.time_of(moment), validation.accuracy_deg)
            for moment, validation in book.validations
            if validation.kind == "validation"
        ]
        known += [
            (book.time_of(moment), None)
            for moment, calibration in book.calibrations
            if calibration.state in ("applied", "loaded")
        ]
        earlier = [pair for pair in known if pair[0] <= time_us]
        before_all = 0, self._recording.accuracy_deg
        return max(reversed(earlier), key=lambda pair: pair[0], default=before_all)[1]


class _RunFacts(msgspec.Struct):
    source: SourceInfo


def _tracker(path: Path) -> str | None:
    if (folder := runs.run_folder(path)) is None:
        return None
    try:
        source = msgspec.json.decode((folder / runs.FACTS).read_bytes(), type=_RunFacts).source
    except msgspec.DecodeError:
        return None
    # A tracker's name ends with its serial number. A replay does not know what made its file.
    model = source.name.rsplit(" ", 1)[0]
    return {"tobii": f"a {model}", "simulation": "a simulated tracker"}.get(source.kind)
