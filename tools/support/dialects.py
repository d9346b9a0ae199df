"""Simulated gaze as other programs write it. Each function returns the text of a whole file."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ivt_stream.samples import Eye, Label, Setup, make_samples
from ivt_stream.sources.simulation import HEIGHT_MM, WIDTH_MM
from tools.support.tables import NAMES, SIDES, column, pro_lab, sdk, slim

WIDTH_PX, HEIGHT_PX, DISTANCE_MM = 1920, 1080, 650
SCREEN = {"screen_mm": (WIDTH_MM, HEIGHT_MM)}
GEOMETRY = SCREEN | {"screen_px": (WIDTH_PX, HEIGHT_PX), "distance_mm": DISTANCE_MM}

#: Fractions of the screen.
TARGETS = ((0.15, 0.3), (0.7, 0.15), (0.85, 0.7), (0.45, 0.45), (0.25, 0.85), (0.6, 0.9))


class Tour(NamedTuple):
    setup: Setup
    samples: np.ndarray
    labels: np.ndarray


def tour(targets=TARGETS, rate_hz=120, seconds_each=0.4, start_us=0):
    """A fixation on each target, and a blink of 150 ms before the last one's end."""
    rest, move = round(seconds_each * rate_hz), max(round(0.04 * rate_hz), 2)
    index = np.arange(len(targets) * (rest + move) - move)
    knots = np.repeat(np.arange(len(targets)) * (rest + move), 2) + [0, rest - 1] * len(targets)
    noise = np.random.default_rng(1).normal(0, 0.05, (2, len(index)))
    x, y = (
        np.interp(index, knots, np.repeat(fractions, 2)) * size + jitter
        for fractions, size, jitter in zip(
            np.transpose(targets), (WIDTH_MM, HEIGHT_MM), noise, strict=True
        )
    )
    labels = np.where(index % (rest + move) < rest, Label.Fixation, Label.Saccade)
    lost = slice(-round(0.17 * rate_hz), -max(round(0.02 * rate_hz), 1))
    x[lost], y[lost], labels[lost] = np.nan, np.nan, Label.EyesNotFound
    seen = x * 0
    eyes = (
        Eye(x, y, seen + eye_x, seen + 100, seen + DISTANCE_MM, pupil_mm=seen + 3.5)
        for eye_x in (230, 290)
    )
    time_us = start_us + np.rint(index * 1e6 / rate_hz)
    return Tour(Setup(rate_hz), make_samples(time_us, *eyes), labels)


def as_text(table, **options):
    return table.write_csv(separator="\t", quote_style="never", **options)


def _eyes(made):
    """For each eye: its name, its fields, gaze as fractions, and where it is seen."""
    for side in SIDES:
        eye = made.samples[side]
        x, y = eye["gaze_x_mm"] / WIDTH_MM, eye["gaze_y_mm"] / HEIGHT_MM
        yield side.title(), eye, x, y, np.isfinite(x)


def _message_times(made):
    """Of the two messages that each file has: just before a sample, in whole milliseconds."""
    times = made.samples["time_us"]
    return [int(times[index] // 1000) - 1 for index in message_places(made)]


def message_places(made):
    return [len(made.samples) // 4, len(made.samples) // 2]


def _among(made, table, lines):
    """The table's text, with a line before each of the samples that messages come before."""
    first, second = message_places(made)
    parts = table[first:second], table[second:]
    rest = (
        f"{line}\n{as_text(part, include_header=False)}"
        for line, part in zip(lines, parts, strict=True)
    )
    return as_text(table[:first]) + "".join(rest)


def _row(table, **cells):
    return "\t".join(str(cells.get(name, "")) for name in table.columns)


def studio2(made):
    time_us = made.samples["time_us"]
    table = {"Timestamp": np.rint(time_us / 1000).astype(int), "Number": np.arange(len(time_us))}
    for side, eye, x, y, seen in _eyes(made):
        table |= {
            f"GazePointX{side}": np.where(seen, x * WIDTH_PX, -WIDTH_PX).round(4),
            f"GazePointY{side}": np.where(seen, y * HEIGHT_PX, -HEIGHT_PX).round(4),
            f"Distance{side}": np.where(seen, eye["eye_z_mm"], -1).round(4),
            f"Pupil{side}": np.where(seen, eye["pupil_mm"], -1).round(4),
            f"Validity{side}": np.where(seen, 0, 4),
        }
    table = pl.DataFrame(table).with_columns(
        Event=None,
        Descriptor=None,
        StimuliName=pl.when(pl.col("Number") < 10)
        .then(pl.lit("No media"))
        .otherwise(pl.lit("a.png")),
        MediaWidth=pl.when(pl.col("Number") < 10).then(WIDTH_PX).otherwise(800),
        MediaHeight=pl.when(pl.col("Number") < 10).then(HEIGHT_PX).otherwise(600),
        AbsoluteMicroSecondTimestamp=pl.Series(time_us + 90_000_000),
    )
    first, second = _message_times(made)
    lines = [
        _row(table, Timestamp=first, Event="ImageStart", Descriptor="a.png"),
        _row(table, Timestamp=second, Event="KeyPress", Descriptor="Space"),
    ]
    title = "Data properties:\n\nRecording name:\t Rec 1\nRecording resolution:\t 1920 x 1080\n\n"
    return title + "Participant:\t P7\n\n" + _among(made, table, lines)


def studio3(made):
    time_us = made.samples["time_us"]
    names = {
        "ParticipantName": "P7",
        "RecordingName": "Rec 1",
        "RecordingResolution": "1920 x 1080",
    }
    table = {
        "RecordingTimestamp": time_us // 1000,
        "EyeTrackerTimestamp": time_us + 1_500_000_000_000_000,
        "GazeEventType": NAMES.gather(made.labels).replace("EyesNotFound", "Unclassified"),
    }
    for side, eye, x, y, seen in _eyes(made):
        table |= {
            f"GazePoint{side}X (ADCSpx)": column(x * WIDTH_PX).round().cast(int),
            f"GazePoint{side}Y (ADCSpx)": column(y * HEIGHT_PX).round().cast(int),
            f"GazePoint{side}X (ADCSmm)": column(eye["gaze_x_mm"]).round(2),
            f"GazePoint{side}Y (ADCSmm)": column(HEIGHT_MM - eye["gaze_y_mm"]).round(2),
            f"EyePos{side}X (ADCSmm)": column(eye["eye_x_mm"]).round(2),
            f"EyePos{side}Y (ADCSmm)": column(HEIGHT_MM - eye["eye_y_mm"]).round(2),
            f"EyePos{side}Z (ADCSmm)": column(eye["eye_z_mm"]).round(2),
            f"Pupil{side}": column(eye["pupil_mm"]).round(2),
            f"Validity{side}": np.where(seen, 0, 4),
        }
    texts = {name: pl.lit(text) for name, text in (names | {"MediaName": "a.png"}).items()}
    empty = dict.fromkeys(["StudioEvent", "StudioEventData", "KeyPressEvent", "MouseEvent"])
    table = pl.DataFrame(table).select(pl.all(), **texts, **empty)
    first, second = _message_times(made)
    shown = {"StudioEvent": "ImageStart", "StudioEventData": "a.png"}
    lines = [
        _row(table, RecordingTimestamp=first, **shown, **names),
        _row(table, RecordingTimestamp=second, KeyPressEvent="Space", **names),
    ]
    return _among(made, table, lines)


PYGAZE_REPORT = "display resolution: 1920x1080\ndisplay size in cm: 52.7x29.6\n"
PYGAZE_CALIBRATION = (
    "pygaze calibration report start\nprecision (RMS noise in pixels): X=1.5, Y=2.5\n"
    "distance between participant and display: 65.0 cm\npygaze calibration report end\n"
)
MESSAGES = ("ImageStart a.png", "KeyPress Space")


def _pygaze_table(made, valid, lost):
    table = {"TimeStamp": made.samples["time_us"] / 1000}
    for side, _, x, y, seen in _eyes(made):
        table |= {
            f"GazePointX{side}": np.where(seen, x * WIDTH_PX, -1).round(1),
            f"GazePointY{side}": np.where(seen, y * HEIGHT_PX, -1).round(1),
            f"Validity{side}": np.where(seen, valid, lost),
        }
    return pl.DataFrame(table).with_columns(
        GazePointX="GazePointXLeft", GazePointY="GazePointYLeft"
    )


def pygaze(made):
    table = _pygaze_table(made, 1, 0).select(
        "TimeStamp", pl.lit(None).alias("Event"), pl.exclude("TimeStamp")
    )
    for side, eye, _, _, seen in _eyes(made):
        pupil = np.where(seen, eye["pupil_mm"], -1).round(4)
        table = table.with_columns(**{f"PupilSize{side}": pupil, f"PupilValidity{side}": seen * 1})
    lines = [f"{time}\t{text}" for time, text in zip(_message_times(made), MESSAGES, strict=True)]
    return PYGAZE_REPORT + PYGAZE_CALIBRATION + _among(made, table, lines)


def pygaze_legacy(made):
    table = _pygaze_table(made, 0, 4).with_columns(Event=None)
    messages = zip(_message_times(made), MESSAGES, strict=True)
    lines = "".join(_row(table, TimeStamp=time, Event=text) + "\n" for time, text in messages)
    return PYGAZE_REPORT + PYGAZE_CALIBRATION + as_text(table) + lines


CONTROLLER_TITLE = "Recording date:\t2020/01/31\nRecording resolution:\t1920 x 1080\n\n"


def controller_session(made, embedded=False):
    """In PsychoPy's unit `height`."""
    table = {"TimeStamp": (made.samples["time_us"] / 1000).round(1)}
    for side, eye, x, y, seen in _eyes(made):
        table |= {
            f"GazePointX{side}": ((x - 0.5) * WIDTH_MM / HEIGHT_MM).round(4),
            f"GazePointY{side}": (0.5 - y).round(4),
            f"Pupil{side}": eye["pupil_mm"].round(4),
            f"Validity{side}": seen * 1,
        }
    table = pl.DataFrame(table).with_columns(
        GazePointX="GazePointXLeft", GazePointY="GazePointYLeft"
    )
    messages = list(zip(_message_times(made), MESSAGES, strict=True))
    if embedded:
        table = table.with_columns(Event=None)
        between = table.drop("TimeStamp", "Event").row(0, named=True)
        lines = [_row(table, TimeStamp=time, Event=text, **between) for time, text in messages]
        rows = _among(made, table, lines)
    else:
        rows = as_text(table) + "TimeStamp\tEvent\n" + "".join(f"{t}\t{m}\n" for t, m in messages)
    return f"Session Start\n{rows.replace('NaN', 'nan')}Session End\n\n"


def controller(made):
    return CONTROLLER_TITLE + controller_session(made)


def titta(made):
    table = sdk(made, flat=True).rename(
        lambda name: name.replace("coordinate_system", "coordinates")
    )
    table = table.rename(lambda name: name.replace("validity", "valid"))
    words = pl.col("^.*_valid$").cast(pl.String).replace({"1": "True", "0": "False"})
    for side, eye, _, _, seen in _eyes(made):
        more = {
            "pupil_diameter": eye["pupil_mm"],
            "eye_openness_diameter": np.where(seen, 11.0, 0.5),
        }
        table = table.with_columns(
            **{f"{side.lower()}_{key}": cells for key, cells in more.items()}
        )
    return as_text(table.with_columns(words).fill_nan(None), float_precision=5)


def _eprime_table(made, eye_columns, trial_rows):
    index, time_us = np.arange(len(made.samples)), made.samples["time_us"]
    table = {"Subject": "007", "Session": 2, "ID": index + 1, **eye_columns}
    table |= {"RTTime": time_us // 1000, "TrialId": index // trial_rows + 1}
    return pl.DataFrame(table).with_columns(
        Side=pl.when(pl.col("TrialId") % 2 == 1).then(pl.lit("left")).otherwise(pl.lit("right")),
        Phase=pl.when(pl.lit(index % trial_rows < 40)).then(pl.lit("cue")).otherwise(pl.lit("go")),
        RT=pl.col("TrialId") * 100,
    )


def eprime(made, trial_rows=110):
    table = {"TETTime": (made.samples["time_us"] / 1000).round(3)}
    for side, eye, x, y, seen in _eyes(made):
        table |= {
            f"XGazePos{side}Eye": np.where(seen, x, -1).round(7),
            f"YGazePos{side}Eye": np.where(seen, y, -1).round(7),
            f"DiameterPupil{side}Eye": np.where(seen, eye["pupil_mm"], -1).round(5),
            f"Distance{side}Eye": column(eye["eye_z_mm"]).round(4),
            f"Validity{side}Eye": np.where(seen, 0, 4),
        }
    return as_text(_eprime_table(made, table, trial_rows), null_value="1.#INF")


def eprime_pro(made, trial_rows=110):
    table = {"RTTimeMicro": made.samples["time_us"]}
    for side, eye, x, y, seen in _eyes(made):
        table |= {
            f"GazePointPositionDisplayX{side}Eye": column(x).round(6),
            f"GazePointPositionDisplayY{side}Eye": column(y).round(6),
            f"GazePointValidity{side}Eye": seen * 1,
            f"PupilDiameter{side}Eye": column(eye["pupil_mm"]).round(5),
        }
    return as_text(_eprime_table(made, table, trial_rows), null_value="-1.#IND0")


#: For each dialect: how it is written, and the settings that its file needs.
WRITERS = {
    "slim": (lambda made: as_text(slim(made), float_precision=3), {}),
    "pro_lab": (lambda made: as_text(pro_lab(made), float_precision=3), {}),
    "pro_sdk": (lambda made: as_text(sdk(made)), {}),
    "titta": (titta, {}),
    "studio2": (studio2, SCREEN),
    "studio3": (studio3, {}),
    "pygaze": (pygaze, {}),
    "pygaze_legacy": (pygaze_legacy, {}),
    "psychopy_tobii_controller": (
        controller,
        SCREEN | {"gaze_unit": "height", "distance_mm": DISTANCE_MM},
    ),
    "eprime": (eprime, SCREEN),
    "eprime_pro": (eprime_pro, SCREEN | {"distance_mm": DISTANCE_MM}),
}


def flags(settings):
    words = {k: "x".join(map(str, v)) if isinstance(v, tuple) else v for k, v in settings.items()}
    return [f"--{key.replace('_', '-')}={value}" for key, value in words.items()]
