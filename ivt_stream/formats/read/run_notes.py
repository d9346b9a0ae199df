"""The notes of a recorded run, which lie beside its samples from format 2 on."""

import logging
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.formats import notes, runs
from ivt_stream.items import Note

log = logging.getLogger(__name__)


def run_notes(path: Path) -> Iterator[tuple[int, Note]]:
    """Each note in order, with the number of samples before it. Any other file has none."""
    if (folder := runs.run_folder(path)) is None or runs.version_of(folder) < 2:
        return
    if not (file := folder / runs.NOTES).is_file():
        raise UserError(
            f"the {runs.NOTES} beside it is missing, and with it the markers, areas and trials; "
            f"move {runs.FACTS} away to read the samples alone"
        )
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                yield from notes.decode_line(line) if line.strip() else ()
            except (msgspec.DecodeError, UnicodeDecodeError, UserError) as error:
                if line.endswith(b"\n"):
                    raise UserError(f"line {number} of {file.name} is damaged ({error})") from None
                log.warning("%s: the last line is cut short and is left out", file)
