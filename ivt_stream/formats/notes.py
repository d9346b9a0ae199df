"""The items between samples, as the JSON in the notes column of our own slim files."""

import json
from collections.abc import Iterable

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.samples import MAX_RATE_HZ, MIN_RATE_HZ, AreaChange, Break, Mark, Setup

Note = Setup | Break | Mark | AreaChange

#: How every whole cell of notes ends.
ENDING = "}]"


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    setup: Setup | None = None
    pause: Break | None = msgspec.field(default=None, name="break")
    mark: Mark | None = None
    areachange: AreaChange | None = None


def encode(notes: Iterable[Note]) -> str:
    """ASCII on one line, so that no marker's text can break a row."""
    entries = [{type(note).__name__.lower(): note} for note in notes]
    return json.dumps(
        msgspec.to_builtins(entries, enc_hook=lambda n: n.item()), separators=(",", ":")
    )


def decode(cell: str, line: int) -> list[Note]:
    try:
        entries = msgspec.json.decode(cell, type=list[_Entry])
    except msgspec.DecodeError as error:
        raise UserError(f"line {line}: its notes are damaged ({error})") from None
    notes = [note for e in entries for note in msgspec.structs.astuple(e) if note is not None]
    if any(isinstance(n, Setup) and not MIN_RATE_HZ <= n.rate_hz <= MAX_RATE_HZ for n in notes):
        raise UserError(
            f"line {line}: its rate is outside the limits of {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz"
        )
    return notes
