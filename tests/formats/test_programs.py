"""The files of other programs give the gaze, the messages and the trials that went into them."""

import gzip
import pickle
import random
import re
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read import recording, text
from ivt_stream.formats.read.cells import tidy
from ivt_stream.formats.read.dialects import DIALECTS
from ivt_stream.formats.read.reader import open_table
from ivt_stream.items import BeginTrial, EndTrial, Mark
from tools.support import dialects
from tools.support.dialects import GEOMETRY, MESSAGES, TARGETS, WRITERS, as_text, flags, tour
from tools.support.tables import events, pro_lab, read_items, read_samples, slim, succeed

MADE = tour(start_us=5000)
WITH_MESSAGES = ["studio2", "studio3", "pygaze", "pygaze_legacy", "psychopy_tobii_controller"]
CONTROLLER = WRITERS["psychopy_tobii_controller"][1]


@pytest.fixture
def file(tmp_path):
    def write(content, name="gaze.tsv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_same_gaze(samples, made=MADE):
    assert abs(samples["time_us"] - made.samples["time_us"]).max() <= 1000
    for side in ("left", "right"):
        for field in ("gaze_x_mm", "gaze_y_mm", "eye_z_mm"):
            np.testing.assert_allclose(samples[side][field], made.samples[side][field], atol=0.05)


def notes_of(items):
    """Each with the number of samples before it."""
    found, count = [], 0
    for item in items[1:]:
        if isinstance(item, np.ndarray):
            count += len(item)
        else:
            found.append((count, item))
    return found


def texts_of(items):
    return [(count, note.text) for count, note in notes_of(items) if isinstance(note, Mark)]


def test_every_dialect_is_tried(file):
    paths = [file(write(MADE), name) for name, (write, _) in WRITERS.items()]
    found = [open_table(path, Settings()).probe.dialect for path in paths]
    assert sorted(map(id, found)) == sorted(map(id, DIALECTS))


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_dialect_gives_its_fixations_also_gzipped_and_converted(file, tmp_path, name):
    write, given = WRITERS[name]
    path = file(gzip.compress(write(MADE).encode()), "gaze.tsv.gz")
    assert_same_gaze(read_samples(path, **given))
    given = given | dialects.SCREEN
    found = events(path, *flags(given))
    places = found.filter(type="Fixation").select("x", "y").to_numpy()
    np.testing.assert_allclose(places, TARGETS, atol=0.005)
    assert not str(found["recording"][0]).endswith("tsv")
    output = tmp_path / "slim.tsv"
    succeed("convert", path, "--keep-no-stimulus", "--output", output, *flags(given))
    assert notes_of(read_items(output))[:-1] == notes_of(read_items(path, **given))[:-1]
    assert_same_gaze(read_samples(output))


@pytest.mark.parametrize("name", WRITERS)
def test_the_distance_is_measured_only_where_samples_have_it(file, name):
    write, given = WRITERS[name]
    is_measured = not name.startswith(("pygaze", "psychopy", "eprime_pro"))
    assert read_items(file(write(MADE)), **given)[0].channels.distance_measured == is_measured


def padded(content):
    rows = [row.split("\t") for row in content.splitlines()]
    width = max(map(len, rows))
    return "".join("\t".join(row + [""] * (width - len(row))) + "\r\n" for row in rows)


RESAVED = {
    "in small chunks": str,
    "by a spreadsheet": lambda t: re.sub(r"(\d)\.(\d)", r"\1,\2", padded(t)).replace("\t", ";"),
    "with commas, without its last line end": lambda t: t.replace("\t", ",").rstrip("\n"),
}


@pytest.mark.parametrize("how", RESAVED)
@pytest.mark.parametrize("name", WITH_MESSAGES)
def test_messages_become_markers_at_their_places(file, monkeypatch, name, how):
    write, given = WRITERS[name]
    if how == "in small chunks":
        monkeypatch.setattr(text, "CHUNK_CHARS", 9000)
        monkeypatch.setattr(recording, "_CHUNKS_KEPT", 1)
    items = read_items(file(RESAVED[how](write(MADE))), **given)
    assert texts_of(items) == list(zip(dialects.message_places(MADE), MESSAGES, strict=True))
    assert_same_gaze(np.concatenate([i for i in items if isinstance(i, np.ndarray)]))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*WITH_MESSAGES, "titta", "eprime"])
@pytest.mark.filterwarnings("error")
def test_damage_gives_only_results_or_clear_errors(file, name):
    write, given = WRITERS[name]
    whole, results = write(tour(TARGETS[:2], 60)), 0
    for seed in range(12):
        rng = random.Random(seed)
        at = rng.randrange(rng.choice([600, len(whole)]))
        junk = rng.choice(["\t", "\n", '"', "-", "9" * 20, "e99", "x", "\n5\n", ""])
        with suppress(UserError):
            results += bool(read_items(file(whole[:at] + junk + whole[at + seed % 3 :]), **given))
    assert results


@pytest.mark.parametrize("name", ["studio2", "studio3"])
def test_studio_names_its_recording_participant_and_stimulus(file, name):
    write, given = WRITERS[name]
    found = next(open_table(file(write(MADE)), Settings(**given)).recordings())
    assert (found.name, found.participant) == ("Rec 1", "P7")
    assert next(found.blocks()).rows["stimulus"][20] == "a.png"
    screen = found.setup.screen
    assert (screen.width_mm, screen.height_mm) == pytest.approx((527, 296), abs=0.2)
    assert (screen.width_px, screen.height_px) == (1920, 1080)


def test_studio_3_counts_the_eyes_position_from_the_bottom_too(file):
    eye_y = read_samples(file(dialects.studio3(MADE)))["left"]["eye_y_mm"]
    assert eye_y[0] == pytest.approx(100, abs=0.2)
    without_pixels = dialects.studio3(MADE).replace("ADCSpx", "MCSpx")
    with pytest.raises(UserError, match="give --screen-mm"):
        read_items(file(without_pixels))
    assert_same_gaze(read_samples(file(without_pixels), **dialects.SCREEN))


def test_studio_2_without_its_title_has_the_resolution_where_nothing_is_shown(file):
    content = dialects.studio2(MADE)
    path = file(content[content.index("Timestamp") :])
    assert read_items(path, **dialects.SCREEN)[0].screen.width_px == 1920


def test_pygaze_may_calibrate_late_and_log_any_words(file):
    content = dialects.pygaze(MADE).replace(dialects.PYGAZE_CALIBRATION, "")
    with pytest.raises(UserError, match=r"give --distance-mm$"):
        read_items(file(content))
    late = content.replace(MESSAGES[0], '"said\t1\t2\n' + dialects.PYGAZE_CALIBRATION[:-1])
    path = file(late.replace(MESSAGES[1], "17"))
    assert [words for _, words in texts_of(read_items(path))] == ['"said\t1\t2', "17"]
    assert_same_gaze(read_samples(path))
    assert read_samples(path, distance_mm=500)["left"]["eye_z_mm"][0] == 500


def test_a_screen_that_pygaze_states_by_default_is_not_believed(file):
    path = file(dialects.pygaze(MADE).replace("52.7x29.6", "33.8x27.1"))
    with pytest.raises(UserError, match=r"shape of 1920x1080.*--screen-mm"):
        read_items(path)
    assert_same_gaze(read_samples(path, **dialects.SCREEN))


def test_samples_that_reach_pygaze_in_bursts_get_their_spacing_back(file):
    bursts = tour()
    time_us = bursts.samples["time_us"]
    index = np.arange(len(time_us))
    time_us[:] = time_us[index // 3 * 3] + index % 3 * 40
    path = file(dialects.pygaze(bursts))
    assert read_items(path)[0].rate_hz == pytest.approx(120, rel=0.02)
    assert_same_gaze(read_samples(path), tour())


@pytest.mark.parametrize("embedded", [False, True])
def test_each_session_of_the_controller_is_a_recording(file, embedded):
    path = file(dialects.CONTROLLER_TITLE + dialects.controller_session(MADE, embedded) * 2)
    table = open_table(path, Settings(**CONTROLLER))
    assert table.recording_names() == ["gaze", "gaze (2)"]
    for found in table.recordings():
        items = list(found.items())
        assert texts_of(items) == list(zip(dialects.message_places(MADE), MESSAGES, strict=True))
        assert_same_gaze(np.concatenate([i for i in items if isinstance(i, np.ndarray)]))


def test_the_controllers_unit_is_asked_for_unless_it_is_stated(file):
    with pytest.raises(UserError, match=r"--gaze-unit .*, --screen-mm WxH, --distance-mm"):
        read_items(file(dialects.controller(MADE)))
    path = file("PsychoPy units:\theight\n" + dialects.controller(MADE))
    assert_same_gaze(read_samples(path, **GEOMETRY))


@pytest.mark.parametrize("chunk_chars", [4000, 2**20])
@pytest.mark.parametrize("name", ["eprime", "eprime_pro"])
def test_eprimes_columns_become_trials(file, monkeypatch, name, chunk_chars):
    monkeypatch.setattr(text, "CHUNK_CHARS", chunk_chars)
    write, given = WRITERS[name]
    found = next(open_table(file(write(MADE)), Settings(**given)).recordings())
    assert (found.participant, found.session) == ("007", "2")
    notes, times = notes_of(list(found.items())), MADE.samples["time_us"].tolist()
    variables = {"TrialId": 2, "Side": "right", "Phase": "cue", "RT": 200}
    assert notes[3:6] == [
        (110, BeginTrial(times[110], "2", variables)),
        (150, Mark(times[150], "Phase go")),
        (220, EndTrial(pytest.approx(times[220], abs=1), {"Phase": "cue, go"})),
    ]
    assert [type(note) for _, note in notes] == [BeginTrial, Mark, EndTrial] * 3
    assert notes[-1][0] == len(times)


def test_the_older_scale_of_validity_takes_a_probable_eye_and_no_doubtful_one(file):
    table = pl.read_csv(dialects.eprime(MADE).encode(), separator="\t", infer_schema=False)[:100]
    path = file(as_text(table.with_columns(ValidityLeftEye=pl.Series([0, 1, 2, 3, 4] * 20))))
    seen = np.isfinite(read_samples(path, **dialects.SCREEN)["left"]["gaze_x_mm"])
    assert seen.tolist() == [True, True, False, False, False] * 20


@pytest.mark.parametrize(
    "header", ["left_eye_openness_diameter", "left_eye_openness_value", "Eye openness left [mm]"]
)
def test_openness_is_read_also_while_gaze_is_lost(file, header):
    path = file(dialects.titta(MADE).replace("left_eye_openness_diameter", header))
    seen = np.isfinite(MADE.samples["left"]["gaze_x_mm"])
    assert (read_samples(path)["left"]["openness_mm"] == np.where(seen, 11, 0.5)).all()


@pytest.mark.parametrize(
    ("unit", "origin", "mm_in_one"),
    [
        ("pix", None, (527 / 1920, 296 / 1080)),
        ("px", "center", (527 / 1920, 296 / 1080)),
        ("height", None, (296, 296)),
        ("norm", None, (527 / 2, 296 / 2)),
        ("deg", None, (np.radians(650),) * 2),
        ("cm", None, (10, 10)),
        ("mm", "centre", (1, 1)),
    ],
)
def test_gaze_from_the_centre(file, unit, origin, mm_in_one):
    table = slim(MADE).select(
        "time_us",
        gaze_x=(pl.col("gaze_left_x_mm") - 527 / 2) / mm_in_one[0],
        gaze_y=(296 / 2 - pl.col("gaze_left_y_mm")) / mm_in_one[1],
    )
    path = file(as_text(table))
    assert_same_gaze(read_samples(path, gaze_unit=unit, gaze_origin=origin, **GEOMETRY))


@pytest.mark.parametrize(
    ("pattern", "hours"),
    [("%FT%T%.6f", 0), ("%F %T%.f", 0), ("%FT%T%.6fZ", 0), ("%FT%T%.6f+02:00", 2)],
)
def test_times_as_iso_dates(file, pattern, hours):
    made = tour(start_us=1_700_006_399_000_000)
    dates = (pl.col("time_us") + hours * 3_600_000_000).cast(pl.Datetime("us")).dt.strftime(pattern)
    content = as_text(slim(made).with_columns(dates).rename({"time_us": "Timestamp"}))
    assert (read_samples(file(content))["time_us"] == made.samples["time_us"]).all()
    with pytest.raises(UserError, match=r"line 122: .* is not an ISO date"):
        read_items(file(content.replace(f"0{hours}:00:00", "25:00:00", 1)))


def test_a_text_that_we_guarded_reads_back_as_it_was(file, tmp_path):
    source = file(as_text(pro_lab(MADE, "=one", "-left")).replace("KeyboardEvent", "-left"))
    for command in ("convert", "classify"):
        succeed(command, source, "--force", "--output", tmp_path / "out.tsv")
        assert "'-left" in (tmp_path / "out.tsv").read_text()
        (found,) = open_table(tmp_path / "out.tsv", Settings()).recordings()
        assert found.name == "=one"
        assert set(tidy(next(found.blocks()).rows["stimulus"])) == {"-left"}
    guarded = file(source.read_text().replace("-left", "'-left"))
    assert texts_of(read_items(guarded))[-1][1] == "-left space"


def test_one_header_of_studio_does_not_make_a_table_studios(file):
    table = slim(MADE).with_columns(GazeEventType=pl.lit("Fixation"))
    assert_same_gaze(read_samples(file(as_text(table))))
    names = {name: f"my {name}"[::-1] for name in table.columns if name.startswith("gaze")}
    assert_same_gaze(read_samples(file(as_text(table.rename(names))), columns=names))


def test_a_workbook_of_metrics_is_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "metrics.xlsx") as book:
        for metric in ("Total Fixation Duration", "Fixation Count"):
            pl.DataFrame({metric: ["R1"], "Participant": "P1", "face": 3}).write_excel(book, metric)
    with pytest.raises(UserError, match="Metrics export"):
        read_items(tmp_path / "metrics.xlsx")


def test_pro_labs_validation(file):
    table = pro_lab(MADE).with_columns(pl.lit("0,42").alias("Average validation accuracy [°]"))
    assert next(open_table(file(as_text(table)), Settings()).recordings()).accuracy_deg == 0.42
    assert next(open_table(file(as_text(slim(MADE))), Settings()).recordings()).accuracy_deg is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p1.h5", b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5 file.*as TSV"),
        ("p1.dat", pickle.dumps([1.5]), "pickle.*as TSV"),
        ("p1.pkl", pickle.dumps([1.5], 0), "pickle"),
        ("p1.dat.gz", gzip.compress(pickle.dumps([1.5])), "pickle"),
        (
            "p1.tsv.gz",
            gzip.compress(as_text(slim(MADE)).encode())[:-500],
            "gzip packing is damaged",
        ),
        (
            "m.tsv",
            "Recording\tParticipant\tTOI\tNumber_of_whole_fixations\nR\tP\tAll\t5\n",
            "Metrics.*Data export",
        ),
        ("f.tsv", "Recording timestamp\tFixation point X\n1\t2\n", "Pro Lab export with no gaze"),
        (
            "g.tsv",
            "Recording timestamp\tGaze point X\tGaze point Y\tGyro X\n1\t2\t3\t4\n",
            "wearable",
        ),
        (
            "g.tsv",
            "Recording timestamp\tGaze point X\tGaze point Y\tSensor\n1\t\t\tGyroscope\n",
            "wearable",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_of_another_kind_is_named(file, name, content, message):
    with pytest.raises(UserError, match=message):
        read_items(file(content, name))
