"""Sessions whose true looks are known, saved as recorded runs, and the reports on them."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ivt_stream.formats import runs
from ivt_stream.formats.write.run import RunWriter
from ivt_stream.items import BeginSession, BeginTrial, EndSession, EndTrial, Outcome
from ivt_stream.messages.procedures import EyeQuality, Validation, ValidationPoint
from ivt_stream.samples import Eye, make_samples
from ivt_stream.sources.simulation import DISTANCE_MM, HEIGHT_MM, WIDTH_MM, simulate
from tools.support.tables import read_table, succeed

LEFT, CENTRE, RIGHT, LOST = (0.2, 0.5), (0.5, 0.5), (0.8, 0.5), (np.nan, np.nan)


def box(name, place, size=0.2):
    """A rectangle around a place, in fractions."""
    x, y = (value - size / 2 for value in place)
    return {"name": name, "shape": "rectangle", "x": x, "y": y, "width": size, "height": size}


def gaze_at(time_us, x, y):
    """Both eyes on these fractions of the screen, without noise."""
    seen = np.where(np.isnan(x), np.nan, 1.0)
    eyes = (
        Eye(x * WIDTH_MM, y * HEIGHT_MM, eye_x * seen, 110 * seen, DISTANCE_MM * seen)
        for eye_x in (232, 295)
    )
    return make_samples(time_us, *(eye._replace(pupil_mm=3.5 * seen) for eye in eyes))


def looking(*looks, rate_hz=100):
    """Gaze that jumps from place to place. A look is a place and its milliseconds."""
    ends_us = np.cumsum([1000 * ms for _, ms in looks])
    time_us = np.arange(0, ends_us[-1], 1e6 / rate_hz).round().astype(np.int64)
    places = np.array([place for place, _ in looks])
    return gaze_at(time_us, *places[np.searchsorted(ends_us, time_us, side="right")].T)


def woven(samples, notes, late_us=0):
    """The samples with each note at its time, or so much later. A note may bring its own place
    in a pair, as (time_us, note)."""
    items, start = [], 0
    for note in notes:
        time_us, note = note if isinstance(note, tuple) else (note.time_us + late_us, note)
        end = max(start, int(np.searchsorted(samples["time_us"], time_us)))
        items += [samples[start:end], note] if end > start else [note]
        start = end
    return [*items, samples[start:]] if start < len(samples) else items


def validation(time_us, accuracy_deg, kind="validation"):
    measures = (accuracy_deg, 0.05, 0.08, 0.01)
    eyes, offset = [EyeQuality(*measures)] * 2, accuracy_deg / 48
    places = [(0.5, 0.5), (0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)]
    points = tuple(
        ValidationPoint(x, y, time_us, time_us, True, x + offset, y, *measures, *eyes)
        for x, y in places[: 5 if kind == "validation" else 1]
    )
    event = Validation(
        time_us, time_us, kind, accuracy_deg <= 1, 1.0, *measures, *eyes, points, decided_us=time_us
    )
    return time_us, Outcome(event)


def write_run(folder, setup, items):
    folder = Path(folder)
    folder.mkdir(parents=True)
    source = {"kind": "simulation", "name": "simulated participant", "notice": None}
    facts = {"format_version": runs.RUN_VERSION, "source": source}
    (folder / runs.FACTS).write_text(json.dumps(facts))
    (folder / runs.SETTINGS).write_text("")
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / name).open("wb")) for name in runs.GROWING_FILES
        }
        writer = RunWriter(files)
        writer.write([setup, *items])
        writer.finish()
    return folder


def search_session(participant, seconds, rate_hz, seed):
    """The set-up and items of a visual search: trials of 2.5 s, each with six areas of its own."""
    made, rng = simulate(seconds, rate_hz, seed), np.random.default_rng(seed)
    notes = [BeginSession(0, participant), validation(0, round(rng.uniform(0.3, 1.1), 2))]
    for start_us in range(500_000, round(seconds * 1e6) - 2_500_000, 3_000_000):
        places = rng.uniform(0.1, 0.9, (6, 2)).round(3).tolist()
        names = ["target", *(f"distractor {number}" for number in range(1, 6))]
        areas = [box(name, place, 0.15) for name, place in zip(names, places, strict=True)]
        variables = {
            "set_size": int(rng.choice([4, 8])),
            "colour": str(rng.choice(["red", "blue"])),
        }
        notes += [
            BeginTrial(start_us, "search", variables, areas),
            EndTrial(start_us + 2_500_000, {"rt": round(rng.uniform(0.3, 2), 3)}),
        ]
    return made.setup, woven(made.samples, [*notes, EndSession(round(seconds * 1e6))])


class Report(NamedTuple):
    trials: pl.DataFrame
    areas: pl.DataFrame
    fixations: pl.DataFrame
    err: str


def report(*words, output="report"):
    err = succeed("report", *words, "--output", output, "--force").err
    return Report(*(read_table(Path(output, f"{name}.tsv")) for name in Report._fields[:3]), err)
