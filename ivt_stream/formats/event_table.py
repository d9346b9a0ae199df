"""Write final events as a table, and the engine's messages as JSON Lines."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO, get_args

import msgspec
import polars as pl

from ivt_stream.formats.output import as_text, write_rows
from ivt_stream.messages import events
from ivt_stream.messages.base import Event
from ivt_stream.samples import Label

LABELS: dict[type[events.End], Label] = {
    events.FixationEnd: Label.Fixation,
    events.SaccadeEnd: Label.Saccade,
    events.GapEnd: Label.EyesNotFound,
    events.UnclassifiedEnd: Label.Unclassified,
}

#: Events are written in batches, as a table's fixed cost is that of some hundred rows.
_BATCH = 4096


def _dtype(annotation: Any) -> type[pl.DataType]:
    kinds = (annotation, *get_args(annotation))
    known = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
    return next((dtype for kind, dtype in known.items() if kind in kinds), pl.String)


_FIELDS = {
    kind: {
        field.name: _dtype(field.type)
        for field in msgspec.structs.fields(kind)
        if field.name not in Event.__struct_fields__ or field.name == "decided_us"
    }
    for kind in LABELS
}
_NAMES = [name for fields in _FIELDS.values() for name in fields if name != "decided_us"]
COLUMNS = list(dict.fromkeys(["recording", "id", "type", *_NAMES, "decided_us"]))


class EventWriter:
    """One recording's rows. `texts` holds `recording` and any columns after the usual ones."""

    def __init__(self, file: BinaryIO, texts: Mapping[str, str]) -> None:
        self._file, self._texts = file, texts
        self._waiting: list[events.End] = []

    def write(self, ends: Sequence[events.End]) -> None:
        self._waiting += ends
        if len(self._waiting) >= _BATCH:
            self.finish()

    def finish(self) -> None:
        texts = [as_text(pl.lit(text)).alias(name) for name, text in self._texts.items()]
        rows = pl.concat([self._rows(kind) for kind in LABELS], how="diagonal").sort("place")
        rows = rows.with_columns(texts).select(*dict.fromkeys([*COLUMNS, *self._texts]))
        write_rows(rows, self._file, include_header=self._file.tell() == 0)
        self._waiting = []

    def _rows(self, kind: type[events.End]) -> pl.DataFrame:
        places = [place for place, end in enumerate(self._waiting) if type(end) is kind]
        rows = [msgspec.structs.astuple(self._waiting[place]) for place in places]
        values = dict(zip(kind.__struct_fields__, zip(*rows, strict=True), strict=False))
        columns: dict[str, Sequence[Any]] = {name: values.get(name, ()) for name in _FIELDS[kind]}
        if "aois" in columns:
            columns["aois"] = [";".join(names) or None for names in columns["aois"]]
        return pl.DataFrame(columns, _FIELDS[kind]).with_columns(
            *([as_text(pl.col("aois")).alias("aois")] if "aois" in columns else []),
            type=pl.lit(LABELS[kind].name),
            place=pl.Series(places, dtype=pl.Int64),
        )


class MessageWriter:
    """One recording's messages. It is a run of its own, so `seq` counts from 0."""

    def __init__(self, file: BinaryIO, run_id: str) -> None:
        self._file, self._run_id, self._seq = file, run_id, 0
        self._encoder = msgspec.json.Encoder()

    def write(self, messages: Iterable[Event]) -> None:
        stamped = [
            msgspec.structs.replace(message, run_id=self._run_id, seq=seq)
            for seq, message in enumerate(messages, self._seq)
        ]
        self._seq += len(stamped)
        self._file.write(self._encoder.encode_lines(stamped))
