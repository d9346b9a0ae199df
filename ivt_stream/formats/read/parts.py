"""A pass over a table, as the parts of its recordings."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from ivt_stream.config import Settings
from ivt_stream.formats import runs
from ivt_stream.formats.read.columns import OWNERS
from ivt_stream.formats.read.faults import naming
from ivt_stream.formats.read.probe import probe_file
from ivt_stream.formats.read.rows import Owner, Part, Splitter, read_rows

T = TypeVar("T")


class Parts:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings = path, settings
        self.probe = probe_file(path, settings)
        self.header, self.columns = self.probe.layout.header, self.probe.columns
        self._text = self.probe.text_table()

    def parts(self, only_messages: bool = False) -> Iterator[Part]:
        """With `only_messages`, the rows lack their gaze, which is quicker."""
        columns, dialect, facts = self.columns, self.probe.dialect, self.probe.facts
        if only_messages:
            wanted = {"time", "event", "event_value", *OWNERS}
            columns = replace(
                columns, places={k: columns.places[k] for k in wanted if k in columns}
            )
        unpacked = self.path.with_suffix("") if self.path.suffix.lower() == ".gz" else self.path
        splitter = Splitter(runs.name_of(unpacked), Owner(facts.recording, facts.participant))
        chunks = one_ahead(self._text.chunks())
        parsed = one_ahead((chunk, read_rows(chunk, columns, dialect)) for chunk in chunks)
        # A bad line belongs to the file, whichever recording was looking ahead.
        with naming(self.path):
            for chunk, rows in parsed:
                yield from splitter.split(rows, chunk)

    def parts_of(self, name: str, only_messages: bool = False) -> Iterator[Part]:
        for found, parts in groupby(self.parts(only_messages), lambda part: part.recording):
            if found == name:
                yield from parts
                return


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Make the next item on another thread while the caller works on this one."""
    pool = ThreadPoolExecutor(1, "ivt-read")
    try:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
    finally:
        # The garbage collector may close an abandoned pass while `threading` holds a lock of
        # its own, and waiting for a thread would then never end.
        pool.shutdown(wait=False)
