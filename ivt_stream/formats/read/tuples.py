"""A quick way through cells such as "(0.4, 0.5)": make each of their parts a cell of its own."""

import re
from dataclasses import replace

from ivt_stream.formats.read.columns import TUPLES, Columns
from ivt_stream.formats.read.text import Chunk

_TUPLE = re.compile(rb'("?)\((,+)\)\1|')


def flattened(chunk: Chunk, columns: Columns) -> tuple[Chunk, Columns] | None:
    """None unless every row has its brackets, commas and quotes just where the first one has."""
    separator = chunk.separator.encode()
    marks = b'(),"\t' + separator
    skeleton = chunk.data.translate(None, bytes(set(range(256)) - {*marks, ord("\n")}))
    first = skeleton[: skeleton.find(b"\n") + 1]
    if separator == b" " or not first or skeleton != first * len(chunk.lines):
        return None
    # Every mark becomes a separator, so a mark's place in the skeleton is that of a new cell.
    starts, sizes, at = [], [], 0
    for _ in chunk.header:
        cell = _TUPLE.match(first, at)
        if cell is None or first[cell.end() : cell.end() + 1] not in (separator, b"\n"):
            return None
        starts.append(cell.start(2) if cell[0] else at)
        sizes.append(len(cell[2]) + 1 if cell[0] else 1)
        at = cell.end() + 1
    places: dict[str, int] = {}
    for key, place in columns.places.items():
        parts = TUPLES.get(key, [key])
        if sizes[place] != len(parts):
            return None
        places |= {part: starts[place] + offset for offset, part in enumerate(parts)}
    data = chunk.data.translate(bytes.maketrans(marks, b"\t" * len(marks)))
    flat = replace(chunk, data=data, header=[""] * len(first), separator="\t")
    return flat, replace(columns, places=places)
