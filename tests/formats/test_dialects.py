"""Every shape of table gives the clean file's result, or a message that names the cause."""

import re

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from ivt_stream.formats.read import text
from ivt_stream.formats.read.display_area import DisplayArea
from ivt_stream.items import Mark
from ivt_stream.sources.simulation import simulate
from tools.support.tables import (
    between,
    corners,
    events,
    labelled,
    pro_lab,
    read_items,
    read_samples,
    refuse,
    save,
    sdk,
    slim,
    still,
    succeed,
    timeline,
)

MADE = simulate(4, 120, seed=5, blinks_per_minute=40, dropouts_per_minute=60, start_us=250_000)
GEOMETRY = ("--screen-mm", "527x296", "--screen-px", "1920x1080", "--distance-mm", "630")


def commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


def quoted(text):
    return "".join(",".join(f'"{c}"' for c in row.split("\t")) + "\n" for row in text.splitlines())


def numbered(text, header):
    first, *rows = text.splitlines(keepends=True)
    return header + first + "".join(f"{i}\t{row}" for i, row in enumerate(rows))


def headed(change):
    return lambda text: change(text[: text.index("\n")]) + text[text.index("\n") :]


RESAVED = {
    "commas": lambda t: t.replace("\t", ","),
    "semicolons": lambda t: t.replace("\t", ";"),
    "pipes": lambda t: t.replace("\t", "|"),
    "spaces after commas": lambda t: t.replace("\t", ", "),
    "excel's hint": lambda t: "sep=;\n" + t.replace("\t", ";"),
    "decimal commas": commas,
    "decimal commas and semicolons": lambda t: commas(t).replace("\t", ";"),
    "decimal commas in quotes": lambda t: quoted(commas(t)),
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "cr": lambda t: t.replace("\n", "\r"),
    "doubled line ends": lambda t: t.replace("\n", "\r\r\n"),
    "upper case": str.upper,
    "lower case": str.lower,
    "bom": lambda t: "\ufeff" + t,
    "title rows": lambda t: 'Study "A", day 2\n\nRecording name\tfirst\n' + t,
    "empty rows": lambda t: t.replace("\n", "\n\n\t\t\n", 40) + "\n\n",
    "trailing tabs": lambda t: t.replace("\n", "\t\n"),
    "NA": lambda t: re.sub(r"(?<=\t)(?=[\t\n])", "NA", t),
    "pandas": lambda t: numbered(re.sub(r"(?<![^\t\n])(\d+)(?=\t)", r"\1.0", t), "\t"),
    "R's row names": lambda t: numbered(t, ""),
    "R's headers": headed(lambda h: re.sub(r"[ ()]", ".", h)),
    "square brackets": headed(lambda h: h.replace("(DACSmm)", "[DACS mm]").replace("_mm", " [mm]")),
    "old units": headed(lambda h: h.replace("DACS", "RCS").replace("_us", " (µs)")),
}


@pytest.mark.parametrize("shape", [pro_lab, slim])
@pytest.mark.parametrize("name", RESAVED)
def test_a_file_saved_again(tmp_path, shape, name):
    path = save(shape(MADE), tmp_path / "gaze.txt")
    clean = read_items(path)[0], read_samples(path).tobytes()
    path.write_bytes(RESAVED[name](path.read_text()).encode())
    assert (read_items(path)[0], read_samples(path).tobytes()) == clean
    written = succeed("classify", path, "--output", "-").out
    assert written.count("\n") == len(MADE.samples) + 1
    assert not re.search(r"\d,\d", written)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("cell", "quoting"),
    [
        ("two\nlines", "necessary"),
        ('a "b"\t\nc', "necessary"),
        ('24" screen', "never"),
        ('"open', "never"),
    ],
)
def test_quotes_and_line_ends_in_a_text(tmp_path, cell, quoting, first):
    note = pl.Series("note", [None, cell, cell, "plain"] * 120)
    table = slim(MADE).insert_column(0 if first else slim(MADE).width, note)
    assert labelled(save(table, tmp_path / "a.tsv", quote_style=quoting))["note"].equals(note)


CONFIG = 'threshold = 45.5\neye = "left"\nscreen_px = "1920x1080"\n'


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("\ufeff" + CONFIG.replace("\n", "\r\n\r\n"), None),
        (CONFIG.upper(), None),
        (CONFIG.replace("45.5", '"45,5"').replace("_", "-"), None),
        (CONFIG.replace("45.5", "45,5"), "decimal point"),
        ("My lab\n" + CONFIG, "title"),
        (CONFIG.replace(" = ", ": "), "key = value"),
    ],
)
def test_a_config_file_saved_again(tmp_path, config, message):
    path, file = save(slim(MADE), tmp_path / "gaze.tsv"), tmp_path / "lab.toml"
    file.write_bytes(config.encode())
    if message:
        assert message in refuse("classify", path, "--config", file)
    else:
        clean = timeline(path, "--threshold", "45.5", "--eye", "left")
        assert timeline(path, "--config", file) == clean != timeline(path)


@pytest.mark.parametrize("shape", [pro_lab, slim, sdk])
def test_a_workbook(tmp_path, shape):
    table = shape(MADE)
    with xlsxwriter.Workbook(tmp_path / "gaze.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "notes")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "A title")
        for number, row in enumerate([table.columns, *table.rows()], 2):
            sheet.write_row(number, 0, row)
    assert events(tmp_path / "gaze.xlsx").equals(events(save(table, tmp_path / "gaze.tsv")))


@pytest.mark.parametrize(("flat", "separator"), [(False, ";"), (False, ","), (True, ",")])
def test_an_sdk_dump_gives_display_millimetres_and_the_screen(tmp_path, flat, separator):
    path = save(sdk(MADE, flat), tmp_path / "dump.csv", separator)
    screen, samples = read_items(path)[0].screen, read_samples(path)
    assert (screen.width_mm, screen.height_mm, screen.tilt_deg) == pytest.approx((527, 296, 20))
    for field in ("gaze_x_mm", "gaze_y_mm", "eye_x_mm", "eye_y_mm", "eye_z_mm"):
        np.testing.assert_allclose(samples["left"][field], MADE.samples["left"][field], atol=1e-6)


@pytest.mark.parametrize("tilt_deg", [20, -35])
def test_with_the_files_tilt_the_median_is_taken_in_user_coordinates(tmp_path, tilt_deg):
    made = simulate(2, 60, seed=1, noise_deg=0.3, blinks_per_minute=0, dropouts_per_minute=0)
    table = sdk(made, flat=True, tilt_deg=tilt_deg)

    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def points(side, what):
        return table.select(f"^{side}_gaze_{what}_in_user.*$").to_numpy()

    rays = unit(sum(unit(points(s, "point") - points(s, "origin")) for s in ("left", "right")))
    smooth = unit(np.median([rays[:-2], rays[1:-1], rays[2:]], axis=0))
    angles = 2 * np.arcsin(np.linalg.norm(np.diff(smooth, axis=0), axis=1) / 2)
    found = labelled(save(table, tmp_path / "dump.tsv"))["velocity_deg_per_sec"][2:-1]
    np.testing.assert_allclose(found, np.degrees(angles) * 60, rtol=1e-4, atol=1e-3)
    assert DisplayArea(*corners(tilt_deg)).screen.tilt_deg == tilt_deg


def test_pro_lab_gives_positions_in_all_units_and_events_as_marks(tmp_path):
    path = save(pro_lab(MADE), tmp_path / "export.tsv")
    first = events(path).row(0, named=True)
    assert (first["x"], first["y_px"]) == pytest.approx((0.5, 540), rel=0.002)
    items = read_items(path)
    assert [item for item in items if isinstance(item, Mark)] == [
        Mark(250_000, "RecordingStart"),
        Mark(2_250_000, "KeyboardEvent space"),
    ]
    assert [len(item) for item in items if isinstance(item, np.ndarray)] == [240, 240]


@pytest.mark.parametrize(
    "absent", ["Sensor", "^(Sensor|Eyetracker.*)$", "^(Sensor|Validity.*)$", "^Event.*$"]
)
def test_other_rows_are_no_samples_in_exports_with_fewer_columns(tmp_path, absent):
    path = save(pro_lab(MADE).drop(absent), tmp_path / "export.tsv")
    assert timeline(path) == timeline(save(slim(MADE), tmp_path / "slim.tsv"))


def test_pixels_alone_ask_for_what_is_missing(tmp_path):
    path = save(pro_lab(MADE).drop("^.*(DACS|resolution).*$"), tmp_path / "export.tsv")
    assert "give --screen-mm WxH, --screen-px WxH, --distance-mm" in refuse("classify", path)
    assert "give --distance-mm\n" in refuse("classify", path, *GEOMETRY[:4])
    assert events(path, *GEOMETRY)["x_px"][0] == pytest.approx(960, abs=1)


def test_any_other_table_through_a_column_map(tmp_path):
    table = slim(MADE).select(
        t=pl.col("time_us") / 1e6, X="gaze_left_x_mm", Y="gaze_left_y_mm", Z="eye_left_z_mm"
    )
    path, config = save(table, tmp_path / "own.tsv"), tmp_path / "lab.toml"
    assert "set `columns`" in refuse("classify", path)
    names = 'time_s="t"\ngaze_left_x_mm="X"\ngaze_left_y_mm="Y"\neye_left_z_mm="Z"'
    config.write_text(f"[columns]\n{names}")
    clean = save(slim(MADE).select("time_us", "^gaze_left.*$", "eye_left_z_mm"), tmp_path / "a.tsv")
    assert timeline(path, "--config", config) == timeline(clean)
    config.write_text(f"[columns]\n{names}".replace('"Z"', '"depth"'))
    assert "no column 'depth'" in refuse("classify", path, "--config", config)


def test_an_unclear_time_unit_is_asked_for_or_told_by_a_second_column(tmp_path):
    table = slim(MADE).with_columns(clock=pl.col("time_us") / 1000)
    clean = timeline(save(table, tmp_path / "both.tsv"))
    assert timeline(tmp_path / "both.tsv", "--time-column", "clock") == clean
    path = save(table.drop("time_us"), tmp_path / "one.tsv")
    assert "--time-column" in refuse("classify", path)
    assert "--time-unit" in refuse("classify", path, "--time-column", "clock")
    assert timeline(path, "--time-column", "clock", "--time-unit", "ms") == clean
    assert "--time-unit" in refuse("classify", path, "--time-column", "clock", "--time-unit", "us")


@pytest.mark.parametrize("blinks", [0, 40])
def test_a_validity_convention_that_contradicts_the_data(tmp_path, blinks):
    table = slim(simulate(4, seed=5, blinks_per_minute=blinks, dropouts_per_minute=0))
    clean = timeline(save(table, tmp_path / "clean.tsv"))
    flipped = table.with_columns((1 - pl.col(c)).alias(c) for c in table.columns if "valid" in c)
    path = save(flipped, tmp_path / "gaze.tsv")
    assert "--valid-flag" in refuse("classify", path)
    assert timeline(path, "--valid-flag", "1") == clean


def test_several_recordings_are_classified_separately(tmp_path):
    other = simulate(3, 60, seed=6)
    parts = [pro_lab(MADE, "first"), pro_lab(other, "second"), pro_lab(MADE, "third")]
    path = save(pl.concat(parts), tmp_path / "all.tsv")
    alone = [events(save(part, tmp_path / "part.tsv")) for part in parts]
    assert events(path).equals(pl.concat(alone, how="vertical_relaxed"))
    assert events(path, "--recording", "second").equals(alone[1])
    assert "only first, second, third" in refuse("classify", path, "--recording", "fourth")


@pytest.mark.slow
def test_the_size_of_chunks_leaves_no_trace(tmp_path, monkeypatch):
    parts = [pro_lab(simulate(1, 600, seed), f"R{seed}") for seed in (1, 2)]
    table = pl.concat(parts).with_columns(pl.col("Recording timestamp") // 1000)
    path = save(table.drop("Eyetracker timestamp"), tmp_path / "export.tsv")
    whole = events(path), labelled(path)
    monkeypatch.setattr(text, "CHUNK_CHARS", 30_001)
    assert events(path).equals(whole[0])
    assert labelled(path).equals(whole[1])


def test_gaze_that_begins_late_still_tells_the_geometry(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARS", 20_000)
    table = still(7000)
    table = between(table, 0, 6800, **dict.fromkeys(table.columns[1:]))
    assert events(save(table, tmp_path / "gaze.tsv"))["x_mm"].to_list() == [None, 260.5]
