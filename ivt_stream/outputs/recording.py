"""Decides what goes into which recording: the run's own, a participant's, or none."""

import asyncio
import logging
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from importlib.metadata import version
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from ivt_stream import __version__
from ivt_stream.areas.watch import Change
from ivt_stream.clock import read_together, sortable_id
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings, as_tables
from ivt_stream.errors import UserError
from ivt_stream.formats import runs
from ivt_stream.formats.write.run import AreasPlaced, ClockTie, Entry
from ivt_stream.items import AreaChange, BeginSession, EndSession, Mark, Note
from ivt_stream.loop import in_thread
from ivt_stream.messages.base import Event
from ivt_stream.messages.state import Alarm, SourceInfo
from ivt_stream.outputs.base import Output
from ivt_stream.outputs.recorder import NotWholeError, Recorder
from ivt_stream.pipeline import Pipeline
from ivt_stream.samples import SAMPLE, Setup

log = logging.getLogger(__name__)

_WRITE_S, _CLOCK_TIE_S = 0.5, 5.0
#: An unpaced replay waits while more batches than this wait for the disk.
_PATIENT_BACKLOG = 2
#: A batch is handed over early at this size, or a fast replay would gather minutes of gaze in one.
BATCH_BYTES = 4 * 2**20
_NAME_BYTES = 60


class Recording(Output):
    """`now_us` reads the stream's clock, and is None for a replay that is not paced."""

    def __init__(
        self,
        settings: Settings,
        pipeline: Pipeline,
        source: SourceInfo,
        run_id: str,
        now_us: Callable[[], int] | None,
    ) -> None:
        assert settings.record is not None
        self._parent, self._stream = settings.record.expanduser(), settings.stream
        self._pipeline, self._source, self._run_id, self._now_us = pipeline, source, run_id, now_us
        kept = {*FilterSettings.model_fields, *AreaSettings.model_fields}
        self._settings = settings.model_dump(include=kept, exclude_none=True)
        self._first_areas = pipeline.areas.areas
        self._settings["aois"] = as_tables(self._first_areas)
        self._recorder: Recorder | None = None
        #: Made ahead for the session that is about to begin.
        self._next: Recorder | None = None
        self._closing: list[asyncio.Future[None]] = []
        self._failures: list[NotWholeError] = []
        self._entries: list[Entry] = []
        self._samples = bytearray()
        self._batch_bytes = 0
        self._is_empty = True
        self._areas: Change | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._tied_s, self._has_untied = -inf, False
        if settings.wait_for_session:
            self._make_recorder(run_id).discard()  # A folder that cannot serve fails now.
            log.info("Nothing is recorded until a session starts.")
        else:
            self._begin(self._make_recorder(run_id))

    @property
    def active(self) -> bool:
        return self._recorder is not None and not self._recorder.given_up

    @property
    def alarms(self) -> Sequence[Alarm]:
        if self._recorder and self._recorder.alarms:
            return self._recorder.alarms
        return [Alarm("recording", f"A recording failed: {f.cause}") for f in self._failures[-1:]]

    async def prepare(self, participant: str, session: str | None) -> Path:
        """Make the session's folder, so that a session that cannot be recorded does not begin."""
        self._next = await in_thread(self._make_session_recorder, participant, session)
        return self._next.folder

    @property
    def folder(self) -> Path | None:
        return self._recorder.folder if self._recorder else None

    async def written(self) -> None:
        """Wait for the recordings that have ended. Raises `UserError` if one is not whole."""
        before = len(self._failures)
        await self._wait_for_closing()
        if len(self._failures) > before:
            log.error("ivt-stream: %s", failure := self._failures[-1])
            raise UserError(f"the session has ended, but its recording failed: {failure.cause}")

    async def room(self) -> None:
        while self.active and self._recorder and self._recorder.backlog > _PATIENT_BACKLOG:
            await asyncio.sleep(0.01)
        await self._wait_for_closing()

    async def close(self) -> None:
        if self._next:
            await in_thread(self._next.discard)
        self._end()
        await self._wait_for_closing()
        if self._failures:
            raise UserError("; ".join(map(str, self._failures)))

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if isinstance(item, BeginSession):
            self._switch(item, events)
        elif self._recorder is None:
            return
        elif isinstance(item, bytes):
            self._samples += item
            self._batch_bytes += len(item)
            self._entries += events
            self._is_empty = False
        else:
            self._note(item, events)
        if isinstance(item, EndSession):
            self._end()
        elif self._batch_bytes >= BATCH_BYTES:
            self._write_soon()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_WRITE_S, self._write_soon)

    def _switch(self, item: BeginSession, events: Sequence[Event]) -> None:
        *closing, start = events
        self._entries += closing
        self._end()
        recorder, self._next = self._next, None
        try:
            self._begin(recorder or self._make_session_recorder(item.participant, item.session))
        except NotWholeError as error:
            log.error("ivt-stream: %s", error)
            self._failures.append(error)
            return
        pipeline = self._pipeline
        self._note(pipeline.engine.setup, ())
        self._note(replace(item, first_id=pipeline.engine.next_id), [start])
        if pipeline.areas.areas != self._first_areas:
            self._note(AreaChange(as_tables(pipeline.areas.areas)), ())

    def _note(self, note: Note | None, events: Sequence[Event]) -> None:
        self._take_samples()
        if isinstance(note, Mark) and note.origin == "client":
            note = replace(note, origin="recording")
        self._entries += events if note is None else [note, *events]
        self._is_empty = self._is_empty and isinstance(note, Setup | None)
        if (change := self._pipeline.areas.change) is not self._areas:
            self._areas, shapes = change, list(change.shapes.by_name.values())
            self._entries.append(AreasPlaced(change.time_us, shapes, change.moved))

    def _take_samples(self) -> None:
        if self._samples:
            self._entries.append(np.frombuffer(self._samples, SAMPLE))
            self._samples, self._has_untied = bytearray(), True

    def _write_soon(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        self._take_samples()
        # Only while samples come is the stream's clock sure to run.
        if self._has_untied and self._now_us and perf_counter() - self._tied_s >= _CLOCK_TIE_S:
            self._tied_s, self._has_untied = perf_counter(), False
            self._entries.append(ClockTie(*read_together(self._now_us)))
        entries, self._entries, self._batch_bytes = self._entries, [], 0
        if self._recorder:
            self._recorder.write_soon(entries)

    def _begin(self, recorder: Recorder) -> None:
        log.info("Recording into %s", recorder.folder)
        areas = self._pipeline.areas
        self._recorder, self._is_empty, self._areas = recorder, True, areas.change
        self._entries = [AreasPlaced(None, list(areas.shapes.by_name.values()), moved=False)]
        self._tied_s = -inf

    def _end(self) -> None:
        self._tied_s = -inf
        self._write_soon()
        recorder, self._recorder = self._recorder, None
        if recorder:
            self._closing.append(asyncio.ensure_future(self._close(recorder, self._is_empty)))

    async def _wait_for_closing(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing)
        self._closing = [closing for closing in self._closing if not closing.done()]

    async def _close(self, recorder: Recorder, is_empty: bool) -> None:
        try:
            await in_thread(recorder.discard if is_empty else recorder.close)
        except NotWholeError as error:
            self._failures.append(error)

    def _make_session_recorder(self, participant: str, session: str | None) -> Recorder:
        names = [_as_file_name(name) for name in (participant, session) if name]
        name = "-".join([*names, sortable_id()])
        return self._make_recorder(name, participant=participant, session=session)

    def _make_recorder(self, name: str, **more: Any) -> Recorder:
        facts = {
            "format_version": runs.RUN_VERSION,
            "stream": self._stream,
            "run_id": self._run_id,
            **more,
            "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "source": self._source,
            "setup": self._pipeline.engine.setup,
            "versions": {
                "ivt-stream": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("numba", "numpy")},
            },
        }
        return Recorder(self._parent / f"{self._stream}-{name}", facts, self._settings)


def _as_file_name(text: str) -> str:
    """Whatever means more in a path on any system becomes an underscore."""
    return re.sub(r"[^\w-]", "_", text).encode()[:_NAME_BYTES].decode(errors="ignore")
