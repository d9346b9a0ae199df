import json

import numpy as np
import pytest

from ivt_stream.errors import UserError
from ivt_stream.items import AreaChange, Mark
from ivt_stream.samples import Break, Setup
from ivt_stream.sources.simulation import simulate
from tools.support.tables import read_items, write_items

AREA = {"name": "face", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.2}


def flat(items):
    """Samples one by one, so that their cutting into blocks does not matter."""
    return [
        each
        for item in items
        for each in (
            [str(sample) for sample in item.tolist()] if isinstance(item, np.ndarray) else [item]
        )
    ]


def test_every_kind_of_item_reads_back_in_its_place(tmp_path):
    made = simulate(3, 300, seed=1, start_us=10**15)
    items = [
        made.setup,
        AreaChange([AREA]),
        made.samples[:100],
        Mark(5, 'a\t"b"\n=ü', "ttl"),
        AreaChange([]),
        made.samples[100:101],
        Break("connection_lost"),
        Setup(60.0, made.setup.screen),
        made.samples[101:],
        AreaChange([AREA]),
        Break(),
        Mark(7, "last"),
    ]
    assert flat(read_items(write_items(tmp_path / "a.tsv", items))) == flat(items)


@pytest.mark.slow
@pytest.mark.parametrize("empty_row", [b"", b"\n"])
def test_a_mebibyte_of_areas_reads_back(tmp_path, empty_row):
    points = [[0.1234, n / 100] for n in range(17)]
    areas = [
        {"name": f"{n}" + "😀" * 60, "shape": "polygon", "points": points} for n in range(2000)
    ]
    assert len(json.dumps(areas, ensure_ascii=False).encode()) > 2**20
    made = simulate(1)
    change = AreaChange(areas)
    items = [made.setup, change, made.samples[:5], change, change, made.samples[5:], change]
    path = write_items(tmp_path / "a.tsv", items)
    path.write_bytes(path.read_bytes() + empty_row)
    assert flat(read_items(path)) == flat(items)


@pytest.mark.slow
def test_a_file_cut_anywhere_gives_its_whole_rows(tmp_path, caplog):
    made = simulate(0.1)
    items = [made.setup, made.samples[:-1], Mark(1, "a}]"), made.samples[-1:]]
    whole = write_items(tmp_path / "a.tsv", items).read_bytes()
    last_row = whole.rindex(b"\n", 0, -1) + 1
    for end in {*range(last_row + 1, len(whole) - 1, 23), *range(len(whole) - 50, len(whole) - 1)}:
        (tmp_path / "cut.tsv").write_bytes(whole[:end])
        assert flat(read_items(tmp_path / "cut.tsv")) == flat([made.setup, made.samples[:-1]])
    assert "cut short" in caplog.text
    for kept in (items, items[:2]):
        path = write_items(tmp_path / "a.tsv", kept)
        path.write_bytes(path.read_bytes().removesuffix(b"\n"))
        assert flat(read_items(path)) == flat(kept)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"ivt_stream_v1", b"ivt_stream_v2", "version 2 .* update"),
        (b"setup", b"setop", "line 2: its notes are damaged"),
        (b":120.0", b":1e9", "line 2: its rate is outside"),
    ],
)
def test_notes_that_cannot_be_trusted_are_refused(tmp_path, old, new, message):
    made = simulate(0.1)
    path = write_items(tmp_path / "a.tsv", [made.setup, made.samples])
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(UserError, match=message):
        read_items(path)
