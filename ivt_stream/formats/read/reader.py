"""Open any supported table, and stream its recordings in constant memory.

`probe` finds out what a file is, `text` cuts it into chunks, `rows` parses them, and `recording`
makes samples and notes of the rows, which `plausibility` checks on their way.
"""

from collections import deque
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats import runs
from ivt_stream.formats.read.columns import OWNERS
from ivt_stream.formats.read.faults import naming, reading
from ivt_stream.formats.read.parts import Parts, one_ahead
from ivt_stream.formats.read.recording import Block, Progress, Recording

__all__ = ["Block", "Progress", "Recording", "Table", "naming", "one_ahead", "open_table"]


def open_table(path: Path, settings: Settings) -> "Table":
    """Reads only the header. This and all later reading raise `UserError` for a bad file.

    A recorded run's folder stands for its samples.
    """
    path = runs.samples_of(path)
    with reading(path):
        runs.check_version(path)
        return Table(path, settings)


class Table(Parts):
    """A file of one or more recordings."""

    def _all(self) -> Iterator[Recording]:
        groups = groupby(self.parts(), lambda part: part.recording)
        while True:
            with reading(self.path):
                name, parts = next(groups, ("", iter(())))
                if not name:
                    return
                # Events alone make no recording.
                opening = []
                for part in parts:
                    opening.append(part)
                    if part.rows["is_sample"].any():
                        break
                else:
                    continue
            recording = Recording(self, deque(opening), parts)
            del opening, part
            yield recording
            recording.detach()

    def recording_names(self) -> list[str]:
        """All of them, whatever `settings.recording` says."""
        if self.probe.dialect.has_asides or self.columns.places.keys() & {*OWNERS, "event"}:
            return [recording.name for recording in self._all()]
        return [recording.name for recording in islice(self._all(), 1)]

    def recordings(self) -> Iterator[Recording]:
        """In file order. Reading each before asking for the next takes one pass over the file."""
        wanted, names = self.settings.recording, []
        for recording in self._all():
            names.append(recording.name)
            if wanted is None:
                yield recording
            elif recording.name == wanted.strip():
                yield recording
                return
        if not names:
            raise UserError(f"{self.path}: it has a header but no gaze samples")
        if wanted is not None:
            raise UserError(f"{self.path}: it has no recording {wanted!r}, only {', '.join(names)}")
