"""Simulated gaze in the shapes that labs have it in, and commands run on it in this process."""

import io
import logging
from contextlib import redirect_stderr, redirect_stdout
from math import cos, radians, sin
from typing import NamedTuple

import numpy as np
import polars as pl

from ivt_stream.cli.main import main
from ivt_stream.config import Settings
from ivt_stream.formats.read.reader import open_table
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.samples import Label
from ivt_stream.sources.simulation import HEIGHT_MM, WIDTH_MM

SIDES = ("left", "right")
NAMES = pl.Series([label.name for label in Label])


def column(values):
    return pl.Series(values, nan_to_null=True)


def slim(made):
    table = {"time_us": made.samples["time_us"]}
    for side in SIDES:
        eye = made.samples[side]
        for what, axes in (("gaze", "xy"), ("eye", "xyz")):
            table |= {f"{what}_{side}_{a}_mm": column(eye[f"{what}_{a}_mm"]) for a in axes}
        table[f"validity_{side}"] = np.isnan(eye["gaze_x_mm"]).astype(int)
    return pl.DataFrame(table | {"gt_event_type": NAMES.gather(made.labels)})


def still(count, rate_hz=120):
    """A slim table of one fixation, without noise."""
    table = {"time_us": np.round(np.arange(count) * 1e6 / rate_hz).astype(int)}
    for side, eye_x in zip(SIDES, (230.0, 290.0), strict=True):
        table |= {f"gaze_{side}_x_mm": 260.5, f"gaze_{side}_y_mm": 150.5}
        table |= {f"eye_{side}_x_mm": eye_x, f"eye_{side}_y_mm": 120.0, f"eye_{side}_z_mm": 600.0}
        table[f"validity_{side}"] = 0
    return pl.DataFrame(table)


def between(table, first, end, **values):
    """Other values in the rows from `first` up to `end`."""
    inside = pl.int_range(pl.len()).is_between(first, end, closed="left")
    return table.with_columns(
        pl.when(inside).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def pro_lab(made, name="Recording1", stimulus="picture"):
    """With an event row before the samples, and a mouse row and a key press among them."""
    time_us = made.samples["time_us"]
    table = {
        "Recording timestamp": time_us,
        "Sensor": "Eye Tracker",
        "Participant name": "P1",
        "Recording name": name,
        "Recording Fixation filter name": "Tobii I-VT (Fixation)",
        "Recording resolution height": 1080,
        "Recording resolution width": 1920,
        "Eyetracker timestamp": time_us + 7_000_000_000,
        "Event": pl.Series([None] * len(time_us), dtype=pl.String),
        "Event value": pl.Series([None] * len(time_us), dtype=pl.String),
    }
    for side in SIDES:
        eye = made.samples[side]
        lost = np.isnan(eye["gaze_x_mm"])
        table[f"Validity {side}"] = pl.Series(["Valid", "Invalid"]).gather(lost.astype(int))
        table[f"Pupil diameter {side}"] = column(eye["pupil_mm"])
        for axis, pitch in (("x", WIDTH_MM / 1920), ("y", HEIGHT_MM / 1080)):
            mm = column(eye[f"gaze_{axis}_mm"])
            table[f"Gaze point {side} {axis.upper()}"] = (mm / pitch).round().cast(int)
            table[f"Gaze point {side} {axis.upper()} (DACSmm)"] = mm
        for axis in "xyz":
            table[f"Eye position {side} {axis.upper()} (DACSmm)"] = column(eye[f"eye_{axis}_mm"])
    table["Presented Stimulus name"] = pl.lit(stimulus) if isinstance(stimulus, str) else stimulus
    table["Eye movement type"] = NAMES.gather(made.labels)
    texts = {k: pl.lit(v) if isinstance(v, str) else v for k, v in table.items()}
    samples = pl.select(**texts).cast({pl.Int32: pl.Int64})

    def other(index, **cells):
        row = samples[index].select("^(Recording|Participant).*$", "Eye movement type")
        return row.with_columns(**{key: pl.lit(text) for key, text in cells.items()})

    half = len(samples) // 2
    key = other(half, Event="KeyboardEvent", **{"Event value": "space"})
    parts = [other(0, Event="RecordingStart"), samples[:half], other(half, Sensor="Mouse"), key]
    return pl.concat([*parts, samples[half:]], how="diagonal").select(samples.columns)


def corners(tilt_deg):
    """Of a screen above the tracker whose top leans toward the participant."""
    up = np.array([0, cos(radians(tilt_deg)), sin(radians(tilt_deg))])
    bottom_left = np.array([-WIDTH_MM / 2, 15.0, 5.0])
    top_left = bottom_left + HEIGHT_MM * up
    return top_left, top_left + np.array([WIDTH_MM, 0, 0]), bottom_left


def sdk(made, flat=False, tilt_deg=20):
    top_left, top_right, bottom_left = corners(tilt_deg)
    across, down = (top_right - top_left) / WIDTH_MM, (bottom_left - top_left) / HEIGHT_MM
    axes = np.array([across, down, np.cross(down, across)])
    time_us = made.samples["time_us"]
    table = {"device_time_stamp": time_us + 5_000_000, "system_time_stamp": time_us}
    for side in SIDES:
        eye = made.samples[side]
        gaze = np.column_stack([eye["gaze_x_mm"], eye["gaze_y_mm"]])
        origin = np.column_stack([eye[f"eye_{axis}_mm"] for axis in "xyz"])
        for key, points in {
            "gaze_point_on_display_area": gaze / [WIDTH_MM, HEIGHT_MM],
            "gaze_point_in_user_coordinate_system": top_left + gaze @ axes[:2],
            "gaze_origin_in_user_coordinate_system": top_left + origin @ axes,
        }.items():
            if flat:
                table |= {f"{side}_{key}_{a}": v for a, v in zip("xyz", points.T, strict=False)}
            else:
                table[f"{side}_{key}"] = [str(tuple(point)) for point in points.tolist()]
        for key in ("gaze_point_validity", "gaze_origin_validity"):
            table[f"{side}_{key}"] = np.isfinite(gaze[:, 0]).astype(int)
    return pl.DataFrame(table)


def save(table, path, separator="\t", **options):
    table.write_csv(path, separator=separator, **options)
    return path


def write_items(path, items):
    with path.open("wb") as file:
        writer = SlimWriter(file)
        for item in items:
            writer.write(item)
        writer.finish()
    return path


def read_items(path, **settings):
    table = open_table(path, Settings(**settings))
    return [item for recording in table.recordings() for item in recording.items()]


def read_samples(path, **settings):
    return np.concatenate([i for i in read_items(path, **settings) if isinstance(i, np.ndarray)])


def read_table(source):
    return pl.read_csv(source, separator="\t", infer_schema_length=None)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def command(*words):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    handler, logger = logging.StreamHandler(err), logging.getLogger("ivt_stream")
    logger.addHandler(handler)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            code = main([str(word) for word in words])
    except SystemExit as stop:
        code = stop.code
    finally:
        logger.removeHandler(handler)
    out.flush()
    return Outcome(code, out.buffer.getvalue().decode(), err.getvalue())


def succeed(*words):
    outcome = command(*words)
    assert outcome.code == 0, outcome.err
    return outcome


def refuse(*words):
    """The one message of a command that fails."""
    outcome = command(*words)
    assert outcome.code != 0
    assert outcome.out == ""
    assert outcome.err.count("ivt-stream: ") == 1, outcome.err
    return outcome.err


def events(path, *flags):
    return read_table(succeed("classify", path, *flags).out.encode())


def labelled(path, *flags):
    return read_table(succeed("classify", path, "--output", "-", *flags).out.encode())


def timeline(path, *flags):
    return events(path, *flags).select("type", "start_us", "end_us").rows()
