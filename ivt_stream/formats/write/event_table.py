"""Write final events as a table, and the engine's messages as JSON Lines."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import msgspec
import polars as pl

from ivt_stream.formats.write.output import dtype_of, frame_as_text, write_rows
from ivt_stream.messages import events
from ivt_stream.messages.base import Event
from ivt_stream.samples import Label

LABELS: dict[type[events.End], Label] = {
    events.FixationEnd: Label.Fixation,
    events.SaccadeEnd: Label.Saccade,
    events.GapEnd: Label.EyesNotFound,
    events.UnclassifiedEnd: Label.Unclassified,
}

#: Events are packed in batches, as a table's fixed cost is that of some hundred rows.
_BATCH = 4096


_FIELDS = {
    kind: {
        field.name: dtype_of(field.type)
        for field in msgspec.structs.fields(kind)
        if field.name not in Event.__struct_fields__ or field.name == "decided_us"
    }
    for kind in LABELS
}
_NAMES = [name for fields in _FIELDS.values() for name in fields if name != "decided_us"]
COLUMNS = list(dict.fromkeys(["recording", "id", "type", *_NAMES, "decided_us"]))


class EventTable:
    """One recording's final events. They wait as compact rows until their context is known."""

    def __init__(self) -> None:
        self._waiting: list[events.End] = []
        self._batches: list[pl.DataFrame] = []

    def add(self, end: events.End) -> None:
        self._waiting.append(end)
        if len(self._waiting) >= _BATCH:
            self._pack()

    def write(self, file: BinaryIO, context: pl.DataFrame) -> None:
        """`context` has a row for each event, with `recording` and any columns after the usual."""
        self._pack()
        for batch in self._batches:
            rows, context = batch.hstack(context[: len(batch)]), context[len(batch) :]
            rows = rows.select(*dict.fromkeys([*COLUMNS, *context.columns]))
            write_rows(frame_as_text(rows), file, include_header=file.tell() == 0)

    def _pack(self) -> None:
        kinds = pl.concat([self._rows(kind) for kind in LABELS], how="diagonal")
        self._batches.append(kinds.sort("place"))
        self._waiting = []

    def _rows(self, kind: type[events.End]) -> pl.DataFrame:
        places = [place for place, end in enumerate(self._waiting) if type(end) is kind]
        rows = [msgspec.structs.astuple(self._waiting[place]) for place in places]
        values = dict(zip(kind.__struct_fields__, zip(*rows, strict=True), strict=False))
        columns: dict[str, Sequence[Any]] = {name: values.get(name, ()) for name in _FIELDS[kind]}
        if "aois" in columns:
            columns["aois"] = [";".join(names) or None for names in columns["aois"]]
        return pl.DataFrame(columns, _FIELDS[kind]).with_columns(
            type=pl.lit(LABELS[kind].name),
            place=pl.Series(places, dtype=pl.Int64),
        )


def write_messages(messages: Iterable[Event], run_id: str, file: BinaryIO) -> None:
    stamped = [msgspec.structs.replace(message, run_id=run_id) for message in messages]
    file.write(msgspec.json.Encoder().encode_lines(stamped))
