"""Damaged and oversized files get a result or a clear error, and never a silent misread."""

import random
import re
import threading
import tracemalloc
import zipfile

import polars as pl
import pytest
import xlsxwriter

from ivt_stream.config import Settings
from ivt_stream.formats.read import layout, lines, text, workbook
from ivt_stream.formats.read.reader import one_ahead, open_table
from ivt_stream.items import Mark
from ivt_stream.sources.simulation import simulate
from tools.support import dialects
from tools.support.tables import (
    command,
    pro_lab,
    read_items,
    refuse,
    save,
    sdk,
    slim,
    still,
    succeed,
    write_items,
)

MADE = simulate(1, 120, seed=7, dropouts_per_minute=200)


def garble(path, line, header, cell):
    rows = [row.split("\t") for row in path.read_text().split("\n")]
    rows[line - 1][rows[0].index(header)] = cell
    path.write_bytes("\n".join(map("\t".join, rows)).encode())
    return path


@pytest.mark.parametrize("decimal_comma", [False, True])
@pytest.mark.parametrize(
    "cell",
    [
        "26O.5",
        "260.5x",
        "260..5",
        "2,6,0",
        "2.6,0",
        "26 0.5",
        "-",
        ".",
        "1e",
        "0x10",
        "1_0",
        "#REF!",
    ],
)
def test_a_garbled_number_is_reported_with_its_line(tmp_path, cell, decimal_comma):
    path = save(still(100), tmp_path / "gaze.tsv", decimal_comma=decimal_comma)
    message = refuse("classify", garble(path, 57, "gaze_left_x_mm", cell))
    assert f"line 57: {cell!r} under 'gaze_left_x_mm' is not a number" in message


@pytest.mark.parametrize(
    ("shape", "header", "cell"),
    [
        (slim, "time_us", "12:30"),
        (slim, "time_us", ""),
        (slim, "time_us", "inf"),
        (slim, "time_us", "1,234,567"),
        (slim, "validity_left", "maybe"),
        (slim, "gaze_left_x_mm", "1\t2"),
        (slim, "gaze_left_x_mm", "1\0"),
        (pro_lab, "Validity left", "Vlaid"),
        (pro_lab, "Eyetracker timestamp", "7e"),
        (sdk, "left_gaze_point_on_display_area", "(0.5, 0.4"),
        (sdk, "left_gaze_point_in_user_coordinate_system", "(1.0, 2.o, 3.0)"),
    ],
)
def test_other_damage_is_reported_with_its_line(tmp_path, monkeypatch, shape, header, cell):
    monkeypatch.setattr(text, "CHUNK_CHARS", 3000)
    path = garble(save(shape(MADE), tmp_path / "gaze.tsv"), 100, header, cell)
    path.write_bytes(b"A title\n" + path.read_bytes().replace(b"\n", b"\n\n", 2))
    assert re.search(r"gaze.tsv: line 103\b", refuse("classify", path))


def test_a_row_that_lacks_a_cell_does_not_shift_its_numbers(tmp_path):
    path = garble(save(still(100), tmp_path / "gaze.tsv"), 30, "gaze_left_y_mm", "@")
    path.write_text(path.read_text().replace("@\t", ""))
    assert "line 30 has 12 cells where the header has 13" in refuse("classify", path)


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(min(len(data), rng.choice([400, 1500, len(data), len(data)])) + 1)
        other = rng.randrange(len(data) + 1)
        junk = [b"\t", b"\n", b'"', b",", b";", b"-", b"9" * 20, b"e99", b"\r", b"\xff", b"0", b""]
        junk += [b"nan", b"\tinf\t", rng.randbytes(3), data[other : other + rng.randrange(900)]]
        data[at : at + rng.choice([0, 0, 0, 1, 1, 3, 200, len(data)])] = rng.choice(junk)
    return data


WRITERS = {
    "export.tsv": lambda path: save(pro_lab(MADE), path),
    "export.csv": lambda path: save(pro_lab(MADE), path, ",", decimal_comma=True),
    "slim.tsv": lambda path: save(slim(MADE), path),
    "dump.csv": lambda path: save(sdk(MADE), path, ";"),
    "samples.tsv": lambda path: write_items(path, [MADE.setup, MADE.samples]),
    "export.xlsx": lambda path: pro_lab(MADE).write_excel(path),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", WRITERS)
def test_damaged_files_give_only_results_or_clear_errors(tmp_path, name, seeds=range(24)):
    path, output = tmp_path / name, tmp_path / "out" / "result.tsv"
    output.parent.mkdir()
    WRITERS[name](path)
    whole, codes = path.read_bytes(), set()
    parts = {}
    if name.endswith("xlsx"):
        with zipfile.ZipFile(path) as book:
            parts = {part: book.read(part) for part in book.namelist()}
    for seed in seeds:
        rng = random.Random(seed)
        if parts and seed % 4:
            hit = rng.choice(["xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"])
            with zipfile.ZipFile(path, "w") as book:
                for part, data in parts.items():
                    book.writestr(part, bytes(damaged(data, rng)) if part == hit else data)
        else:
            path.write_bytes(damaged(whole, rng))
        code, _, message = command(rng.choice(["classify", "convert"]), path, "--output", output)
        assert list(output.parent.iterdir()) == ([] if code else [output]), seed
        assert not code or (name in message and len(message) < 1000), seed
        output.unlink(missing_ok=True)
        codes.add(code)
    assert codes == {0, 1}


def test_the_limit_on_a_lines_length(tmp_path):
    path = garble(save(still(99), tmp_path / "a.tsv"), 80, "time_us", "1" * lines.MAX_LINE_CHARS)
    assert f"longer than {lines.MAX_LINE_CHARS:,} characters" in refuse("classify", path)
    path.write_bytes(b"x" * 3 * lines.MAX_LINE_CHARS)
    assert "the limit" in refuse("classify", path)


@pytest.mark.slow
def test_the_limit_on_columns(tmp_path):
    path = save(still(5), tmp_path / "a.tsv")
    header, rows = path.read_text().split("\n", 1)

    def widen(count):
        names = "".join(f"\tAOI hit [{n}]" for n in range(count - 13))
        path.write_text(header + names + "\n" + rows.replace("\n", "\t0" * (count - 13) + "\n"))
        return path

    assert "5 samples" in succeed("classify", widen(layout.MAX_COLUMNS), "--output", "-").err
    assert "more than 20,000 columns" in refuse("classify", widen(layout.MAX_COLUMNS + 1))


def test_the_limits_on_workbooks(tmp_path, monkeypatch):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time_us")
        sheet.write("XFD1048576", 1)
    assert "cells, the limit" in refuse("classify", path)
    still(100).write_excel(path)
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 10_000)
    assert "unpacks to more" in refuse("classify", path)


def test_two_sheets_of_gaze_are_not_cut_to_one(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        for name in ("P1", "P2"):
            still(10).write_excel(book, name)
    assert "the sheets P1, P2 all hold gaze" in refuse("classify", tmp_path / "a.xlsx")


def test_tables_pasted_below_each_other_or_shuffled_are_refused(tmp_path):
    path = save(slim(MADE), tmp_path / "a.tsv")
    path.write_text(path.read_text() * 2)
    assert "line 122" in refuse("classify", path)
    both = pl.concat([slim(MADE).with_columns(recording=pl.lit(name)) for name in "ab"])
    assert "sort the rows" in refuse("classify", save(both.sort("time_us"), path))


def test_an_event_without_a_time_takes_that_of_the_row_beside_it(tmp_path):
    def marks(path, **settings):
        return [(m.text, m.time_us) for m in read_items(path, **settings) if isinstance(m, Mark)]

    table = pl.concat([pro_lab(MADE, name) for name in ("first", "second")])
    time = next(header for header in table.columns if header.startswith("Recording timestamp"))
    emptied = table.with_columns(pl.when(pl.col("Event").is_null()).then(pl.col(time)).alias(time))
    for name in ("first", "second"):
        clean = marks(save(table, tmp_path / "a.tsv"), recording=name)
        found = marks(save(emptied, tmp_path / "b.tsv"), recording=name)
        assert [text for text, _ in found] == [text for text, _ in clean] and len(clean) >= 2
        assert [us for _, us in found] == pytest.approx([us for _, us in clean], abs=1e6 / 120 + 1)


def test_an_appended_message_without_a_time_is_refused(tmp_path):
    header, *rows = dialects.titta(MADE).splitlines()
    empty_cells = "\t" * len(header.split("\t"))
    lines = [f"{header}\tmsg", *(f"{row}\t" for row in rows), f"{empty_cells}onset"]
    (path := tmp_path / "a.tsv").write_text("\n".join(lines) + "\n")
    assert f"line {len(lines)} has an event but no time" in refuse("classify", path)


@pytest.mark.parametrize("word", ["Total", "SUM:", "Grand total", "Average"])
@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n"])
def test_a_row_of_totals_is_no_sample(tmp_path, word, ending):
    table = still(50).select(pl.lit(word).alias("comment"), pl.all())
    path = save(table, tmp_path / "a.tsv")
    succeed("classify", path)
    sums = table.sum().with_columns(comment=pl.lit(word))
    save(pl.concat([table.with_columns(comment=pl.lit("p1")), sums], how="vertical_relaxed"), path)
    path.write_bytes((path.read_text().rstrip("\n") + ending).encode())
    assert f"line 52 is a row of {word!r}" in refuse("classify", path)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    """Python's and NumPy's share of it. `benchmarks.files` measures whole processes."""
    monkeypatch.setattr(text, "CHUNK_CHARS", 2**17)
    peaks = []
    for count in (15_000, 150_000):
        path = save(still(count, 1200), tmp_path / "gaze.tsv")
        tracemalloc.start()
        (total,) = (
            sum(len(block.samples) for block in recording.blocks())
            for recording in open_table(path, Settings()).recordings()
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert total == count
    assert peaks[1] < 1.3 * peaks[0]


def test_closing_a_pass_does_not_wait_for_its_thread():
    """The garbage collector closes passes at any moment, also inside `threading` itself."""
    busy, release, finished = threading.Event(), threading.Event(), threading.Event()

    def items():
        yield 1
        busy.set()
        release.wait(30)
        finished.set()

    ahead = one_ahead(items())
    assert next(ahead) == 1 and busy.wait(30)
    ahead.close()
    assert not finished.is_set()
    release.set()
