import json

import numpy as np
import pytest

from ivt_stream.config import Settings
from ivt_stream.formats import notes, runs
from ivt_stream.formats.read import text
from ivt_stream.formats.read.reader import open_table
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.items import Mark
from ivt_stream.samples import Eye, Setup, make_samples


@pytest.mark.parametrize("chunk_chars", [200, 2**20])
def test_notes_beside_a_run_come_at_their_places(tmp_path, monkeypatch, chunk_chars):
    monkeypatch.setattr(text, "CHUNK_CHARS", chunk_chars)
    monkeypatch.setattr(runs, "RUN_VERSION", 2)
    samples = make_samples(np.arange(20) * 10_000, Eye(100.0, 100.0, 0.0, 0.0, 600.0))
    with (tmp_path / runs.SAMPLES).open("wb") as file:
        writer = SlimWriter(file)
        for item in (Setup(100), samples[:8], Setup(101), samples[8:]):
            writer.write(item)
    places = [0, 3, 3, 8, 19, 20, 25]
    lines = [notes.encode_line(place, Mark(i, "m")) for i, place in enumerate(places)]
    (tmp_path / runs.NOTES).write_bytes(b"".join(lines))
    (tmp_path / runs.FACTS).write_text(json.dumps({"format_version": 2}))

    found, count = [], 0
    for item in next(open_table(tmp_path, Settings()).recordings()).items():
        if isinstance(item, np.ndarray):
            count += len(item)
        else:
            found.append((count, item))
    marks = [(min(place, 20), Mark(i, "m")) for i, place in enumerate(places)]
    assert found == [(0, Setup(100)), *marks[:3], (8, Setup(101)), *marks[3:]]
