"""Writes one recording's folder from a thread of its own, so that no disk can delay an event."""

import json
import logging
import os
import queue
import shutil
import threading
from pathlib import Path
from time import perf_counter
from typing import Any, BinaryIO, cast

import msgspec
import tomli_w

from ivt_stream.errors import UserError
from ivt_stream.formats import runs
from ivt_stream.formats.write.run import Entry, RunWriter
from ivt_stream.messages.state import Alarm

log = logging.getLogger(__name__)

#: What the disk does not take waits in memory up to this size: about 20 minutes at 1200 Hz.
MAX_UNWRITTEN_BYTES = 256 * 2**20
#: Batches that wait for the thread, should a disk hang instead of failing.
MAX_QUEUED = 5_000
_SYNC_S = 5.0


class NotWholeError(UserError):
    """`cause` names no path, so that it can be published."""

    def __init__(self, text: str, cause: str) -> None:
        super().__init__(f"{text}: {cause}")
        self.cause = cause


class _Spool:
    """A file that keeps what the disk refused, and so has no hole once there is room again."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("xb", buffering=0)
        self.unwritten = bytearray()
        self._synced = True

    def write(self, data: bytes) -> None:
        self.unwritten += data

    def flush(self, sync: bool) -> None:
        while self.unwritten:
            del self.unwritten[: self._file.write(self.unwritten)]
            self._synced = False
        if sync and not self._synced:
            os.fsync(self._file.fileno())
            self._synced = True

    def is_deleted(self) -> bool:
        return os.fstat(self._file.fileno()).st_nlink == 0 and not self._path.exists()

    def close(self) -> None:
        self._file.close()


class Recorder:
    def __init__(self, folder: Path, facts: dict[str, Any], settings: dict[str, Any]) -> None:
        """Raises `UserError` if the folder cannot be made."""
        self.folder = folder
        self._files: dict[str, _Spool] = {}
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.mkdir(mode=0o700)
        except OSError as error:
            raise _cannot_record(folder, error) from None
        try:
            plain = msgspec.to_builtins(facts, enc_hook=lambda number: number.item())
            (folder / runs.FACTS).write_text(json.dumps(plain, indent=2) + "\n", "utf-8")
            (folder / runs.SETTINGS).write_text(tomli_w.dumps(settings), "utf-8")
            for name in runs.GROWING_FILES:
                self._files[name] = _Spool(folder / name)
        except OSError as error:
            self._close_files()
            shutil.rmtree(folder, ignore_errors=True)
            raise _cannot_record(folder, error) from None
        self._queue: queue.SimpleQueue[list[Entry] | None] = queue.SimpleQueue()
        self._problem: str | None = None
        self._moved = False
        self.given_up = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def alarms(self) -> list[Alarm]:
        if self.given_up:
            return [Alarm("recording", f"Recording has stopped: {self._problem}")]
        if self._problem:
            return [Alarm("recording", f"The recording waits in memory: {self._problem}")]
        if self._moved:
            return [Alarm("recording", "The recording's folder has been moved; put it back")]
        return []

    @property
    def backlog(self) -> int:
        return self._queue.qsize()

    def write_soon(self, entries: list[Entry]) -> None:
        if self.backlog >= MAX_QUEUED:
            self._give_up("the disk does not answer")
        if not self.given_up:
            self._queue.put(entries)

    def close(self) -> None:
        """Blocks until all is written, and raises `UserError` if that failed."""
        self._queue.put(None)
        self._thread.join()
        if self._problem:
            raise NotWholeError(f"the recording in {self.folder} lacks its end", self._problem)
        if self._moved:
            raise NotWholeError(
                f"the recording is no longer in {self.folder}",
                "it was moved, perhaps to the wastebasket, and was written to its end there",
            )

    def discard(self) -> None:
        """For a recording into which nothing has come."""
        self._queue.put(None)
        self._thread.join()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _work(self) -> None:
        synced_s = perf_counter()
        try:
            writer = RunWriter(cast(dict[str, BinaryIO], self._files))
            while (entries := self._queue.get()) is not None:
                writer.write(entries)
                if sync := perf_counter() - synced_s > _SYNC_S:
                    synced_s = perf_counter()
                self._flush(sync)
            writer.finish()
            self._flush(sync=True)
        except Exception as error:
            self._give_up(f"an error in ivt-stream ({type(error).__name__})")
            raise
        finally:
            self._close_files()

    def _flush(self, sync: bool) -> None:
        files = self._files.values()
        try:
            for file in files:
                file.flush(sync)
            if any(file.is_deleted() for file in (files if sync else [self._files[runs.SAMPLES]])):
                self._give_up("its files have been deleted")
            self._moved = not self.folder.exists()
        except OSError as error:
            if self.given_up:
                return
            if not self._problem:
                log.error("Cannot write the recording: %s. It waits in memory.", error.strerror)
            self._problem = error.strerror or str(error)
            if sum(len(file.unwritten) for file in files) > MAX_UNWRITTEN_BYTES:
                self._give_up(self._problem)
        else:
            if self._problem and not self.given_up:
                log.info("The recording is being written again, and lacks nothing.")
                self._problem = None

    def _give_up(self, problem: str) -> None:
        if not self.given_up:
            log.error("Recording has stopped: %s. The stream goes on.", problem)
            self._problem, self.given_up = problem, True

    def _close_files(self) -> None:
        for file in self._files.values():
            file.close()


def _cannot_record(folder: Path, error: OSError) -> NotWholeError:
    return NotWholeError(f"cannot record into {folder.parent}", f"{error.strerror}; check --record")
