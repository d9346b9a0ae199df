"""Notes as JSON: in the notes column of our own slim files, and in a run's `notes.jsonl`."""

import json
from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.items import Note as Note
from ivt_stream.samples import MAX_RATE_HZ, MIN_RATE_HZ, Setup

#: How every whole cell of notes ends.
ENDING = "}]"

#: Files hold these names, so a class that is renamed needs its old name here.
_KINDS: dict[str, type[Note]] = {kind.__name__.lower(): kind for kind in get_args(Note)}


class _Line(msgspec.Struct):
    #: How many of the run's samples came before the note.
    samples_before: int
    note: dict[str, msgspec.Raw]


def encode(notes: Iterable[Note]) -> str:
    """ASCII on one line, so that no marker's text can break a row."""
    return _as_json([_entry(note) for note in notes])


def decode(cell: str, line: int) -> list[Note]:
    try:
        entries = msgspec.json.decode(cell, type=list[dict[str, msgspec.Raw]])
        return [note for entry in entries for note in _notes(entry)]
    except msgspec.DecodeError as error:
        raise UserError(f"line {line}: its notes are damaged ({error})") from None
    except UserError as error:
        raise UserError(f"line {line}: {error}") from None


def encode_line(samples_before: int, note: Note) -> bytes:
    return (_as_json({"samples_before": samples_before, "note": _entry(note)}) + "\n").encode()


def decode_line(text: bytes) -> list[tuple[int, Note]]:
    """Raises `msgspec.DecodeError` or `UserError`."""
    line = msgspec.json.decode(text, type=_Line)
    return [(line.samples_before, note) for note in _notes(line.note)]


def _entry(note: Note) -> dict[str, Note]:
    return {type(note).__name__.lower(): note}


def _as_json(value: Any) -> str:
    plain = msgspec.to_builtins(value, enc_hook=lambda number: number.item())
    return json.dumps(plain, separators=(",", ":"))


def _notes(entry: dict[str, msgspec.Raw]) -> list[Note]:
    if unknown := entry.keys() - _KINDS.keys():
        raise msgspec.DecodeError(f"{unknown.pop()[:40]!r} is no kind of note")
    notes = [msgspec.json.decode(text, type=_KINDS[kind]) for kind, text in entry.items()]
    if any(isinstance(n, Setup) and not MIN_RATE_HZ <= n.rate_hz <= MAX_RATE_HZ for n in notes):
        raise UserError(f"its rate is outside the limits of {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g} Hz")
    return notes
