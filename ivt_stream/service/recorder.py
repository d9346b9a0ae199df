"""Writes a run's folder from a thread of its own, so that no disk can delay an event."""

import json
import logging
import os
import platform
import queue
import threading
import time
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgspec
import tomli_w

from ivt_stream import __version__
from ivt_stream.errors import UserError
from ivt_stream.formats import runs
from ivt_stream.formats.slim import SlimWriter
from ivt_stream.messages.state import Alarm, SourceInfo
from ivt_stream.samples import Item, Setup
from ivt_stream.service.openness import OpennessJoin

log = logging.getLogger(__name__)

#: What the disk does not take waits in memory up to this size: about 20 minutes at 1200 Hz.
MAX_UNWRITTEN_BYTES = 256 * 2**20
#: Batches that wait for the thread, should a disk hang instead of failing.
MAX_QUEUED = 5_000
_SYNC_S = 5.0


class _Spool:
    """A file that keeps what the disk refused, and so has no hole once there is room again."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("xb", buffering=0)
        self.unwritten = bytearray()

    def write(self, data: bytes) -> None:
        self.unwritten += data

    def flush(self, sync: bool) -> None:
        while self.unwritten:
            del self.unwritten[: self._file.write(self.unwritten)]
        if sync:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class Recorder:
    def __init__(
        self, folder: Path, setup: Setup, source: SourceInfo, settings: dict[str, Any], **facts: Any
    ) -> None:
        self.folder = folder
        facts = {
            "format_version": runs.RUN_VERSION,
            **facts,
            "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "source": source,
            "setup": setup,
            "versions": {
                "ivt-stream": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("numba", "numpy")},
            },
        }
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.mkdir(mode=0o700)
            text = json.dumps(msgspec.to_builtins(facts, enc_hook=lambda n: n.item()), indent=2)
            (folder / runs.FACTS).write_text(text + "\n", "utf-8")
            (folder / runs.SETTINGS).write_text(tomli_w.dumps(settings), "utf-8")
            self._samples, self._events = (
                _Spool(folder / runs.SAMPLES),
                _Spool(folder / runs.EVENTS),
            )
        except OSError as error:
            raise UserError(
                f"cannot record into {folder.parent}: {error.strerror}; check --record"
            ) from None
        self._writer = SlimWriter(cast(BinaryIO, self._samples))
        self._queue: queue.SimpleQueue[list[Item | bytes] | None] = queue.SimpleQueue()
        self._batch: list[Item | bytes] = [setup]
        self.openness = OpennessJoin()
        self._problem: str | None = None
        self.given_up = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def alarms(self) -> list[Alarm]:
        if self.given_up:
            return [Alarm("recording", f"Recording has stopped: {self._problem}")]
        if self._problem:
            return [Alarm("recording", f"The recording waits in memory: {self._problem}")]
        return []

    def put(self, item: Item | bytes) -> None:
        """An item for the samples' file, or an event as JSON."""
        self._batch.append(item)

    def write_soon(self, last: bool = False) -> None:
        batch, self._batch = self.openness.join(self._batch, last)
        if self._queue.qsize() >= MAX_QUEUED:
            self._give_up("the disk does not answer")
        if batch and not self.given_up:
            self._queue.put(batch)

    def close(self) -> None:
        """Blocks until all is written, and raises `UserError` if that failed."""
        self.write_soon(last=True)
        self._queue.put(None)
        self._thread.join()
        if self._problem:
            raise UserError(f"the recording in {self.folder} lacks its end: {self._problem}")

    def _work(self) -> None:
        synced_s = time.monotonic()
        try:
            while (batch := self._queue.get()) is not None:
                for item in batch:
                    if isinstance(item, bytes):
                        self._events.write(item + b"\n")
                    else:
                        self._writer.write(item)
                if sync := time.monotonic() - synced_s > _SYNC_S:
                    synced_s = time.monotonic()
                self._flush(sync)
            self._writer.finish()
            self._flush(sync=True)
        except Exception as error:
            self._give_up(repr(error))
            raise
        finally:
            self._samples.close()
            self._events.close()

    def _flush(self, sync: bool) -> None:
        try:
            self._samples.flush(sync)
            self._events.flush(sync)
        except OSError as error:
            if not self._problem:
                log.error("Cannot write the recording: %s. It waits in memory.", error.strerror)
            self._problem = error.strerror or str(error)
            if len(self._samples.unwritten) + len(self._events.unwritten) > MAX_UNWRITTEN_BYTES:
                self._give_up(self._problem)
        else:
            if self._problem and not self.given_up:
                log.info("The recording is being written again, and lacks nothing.")
                self._problem = None

    def _give_up(self, problem: str) -> None:
        if not self.given_up:
            log.error("Recording has stopped: %s. The stream goes on.", problem)
        self._problem, self.given_up = problem, True
