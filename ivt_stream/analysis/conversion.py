"""Write a table of any supported kind in the slim format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, TypeAlias

import numpy as np
import polars as pl

from ivt_stream.errors import UserError
from ivt_stream.formats.read.annotations import is_calibration, lacks_stimulus
from ivt_stream.formats.read.cells import tidy
from ivt_stream.formats.read.columns import ANNOTATIONS
from ivt_stream.formats.read.reader import Block, Progress, Recording, Table
from ivt_stream.formats.write.output import frame_as_text, series_as_text
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.items import BeginTrial, EndTrial, Item, Mark
from ivt_stream.samples import Samples


@dataclass
class Counts:
    written: int = 0
    calibration: int = 0
    no_stimulus: int = 0


#: An item, and the cells of the text columns for its rows.
_Piece: TypeAlias = tuple[Item, pl.DataFrame]


def convert(
    table: Table, file: BinaryIO, keep_calibration: bool, keep_no_stimulus: bool, progress: Progress
) -> Counts:
    writer, counts = SlimWriter(file), Counts()

    def kept(recording: Recording) -> Iterator[Block]:
        for block in recording.blocks(progress):
            calibration = is_calibration(block.rows) & (not keep_calibration)
            no_stimulus = lacks_stimulus(block.rows) & (not keep_no_stimulus)
            block = block.only(~(calibration | no_stimulus))
            counts.calibration += int(calibration.sum())
            counts.no_stimulus += int(no_stimulus.sum())
            counts.written += len(block.samples)
            yield block

    for recording in table.recordings():
        for item, texts in _ending_with_a_sample(_pieces(recording, kept(recording))):
            writer.write(item, extra=texts.to_dict())
        writer.finish()
    if not counts.written:
        raise UserError(
            f"{table.path}: no row is left, as {counts.calibration:,} are calibration and "
            f"{counts.no_stimulus:,} have no stimulus; add --keep-calibration or --keep-no-stimulus"
        )
    return counts


def _pieces(recording: Recording, blocks: Iterable[Block]) -> Iterator[_Piece]:
    keys = [key for key in ANNOTATIONS if key in recording.table.columns]
    owner = {"recording": [recording.name], "participant": [recording.participant]}
    names = frame_as_text(pl.DataFrame(owner, dict.fromkeys(owner, pl.String)))
    beside_notes = names.with_columns(pl.lit(None, pl.String).alias(key) for key in keys)
    yield recording.setup, beside_notes
    for block in blocks:
        repeated = (name.new_from_index(0, len(block.samples)) for name in names)
        texts = pl.DataFrame([*repeated, *(series_as_text(tidy(block.rows[key])) for key in keys)])
        for item in block.items():
            if isinstance(item, np.ndarray):
                yield item, texts[: len(item)]
                texts = texts[len(item) :]
            else:
                yield item, beside_notes


def _ending_with_a_sample(pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    """Notes after the last sample go in its row, as other programs expect a time in each row.

    A recording without a sample gives nothing.
    """
    last: tuple[Samples, pl.DataFrame] | None = None
    notes: list[_Piece] = []
    for item, texts in pieces:
        if isinstance(item, np.ndarray):
            if last:
                yield last
            yield from notes
            last, notes = (item, texts), []
        else:
            notes.append((item, texts))
    if last:
        samples, texts = last
        yield samples[:-1], texts[:-1]
        # A trial's edge may not change places with a change of areas or a session's end.
        alone = all(isinstance(note, Mark | BeginTrial | EndTrial) for note, _ in notes)
        movable = (Mark, BeginTrial, EndTrial) if alone else Mark
        ending: list[_Piece] = [(samples[-1:], texts[-1:]), *notes]
        yield from sorted(ending, key=lambda piece: not isinstance(piece[0], movable))
