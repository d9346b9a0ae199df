"""How soon starts come, and how many are wrong. All times are stream time, so no figure depends
on the machine. The public recordings are found through IVT_RECORDINGS."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.engine_peers import ask, pygaze_starts
from benchmarks.report import Row, main
from ivt_stream.config import Settings
from ivt_stream.engine import Engine
from ivt_stream.formats.reader import open_table
from ivt_stream.messages.events import FixationEnd, FixationStart, Retract, SaccadeEnd, SaccadeStart
from ivt_stream.sources.simulation import simulate

CODED_HZ, CODED_DISTANCE_MM = 300, 650


def recordings(folder):
    """The path, setup and samples of each public recording in a folder."""
    if root := os.environ.get("IVT_RECORDINGS"):
        for path in sorted(Path(root, folder).glob("*.tsv")):
            for recording in open_table(path, Settings()).recordings():
                setup = recording.setup
                yield path, setup, np.concatenate([block.samples for block in recording.blocks()])


def messages_of(setup, samples, settings=None):
    engine = Engine(setup, settings)
    return [*engine.feed(samples), *engine.flush()]


@dataclass
class Score:
    """Against the fixations that most of twelve coders marked. Times are sample numbers."""

    fixations: list = field(default_factory=list)  # each one's delay, or None if it was missed
    saccades: list = field(default_factory=list)
    false: int = 0

    def add(self, coded, points_mm, fixation_starts, saccade_starts):
        def delay(starts, first, last, origin):
            return next((at - origin for at in starts if first <= at <= last), None)

        for (_, before), (a, b) in pairwise([(None, -1), *coded]):
            self.fixations.append(delay(fixation_starts, max(a - 9, before + 1), b, a))
            self.false += sum(a + 9 < at < b - 3 for at in saccade_starts)
        for (_, b), (a, _) in pairwise(coded):
            step_mm = np.linalg.norm(points_mm[a] - points_mm[b])
            moves = np.degrees(np.arctan(step_mm / CODED_DISTANCE_MM)) > 1
            if a - b <= 36 and moves and np.isfinite(points_mm[b : a + 1]).all():
                self.saccades.append(delay(saccade_starts, b - 3, a + 3, b))


def score_coded():
    """Scores for every start, for those that are not flagged `late`, and for PyGaze."""
    every, timely, pygaze = Score(), Score(), Score()
    for path, setup, samples in recordings("coded"):
        resting = pl.read_csv(path, separator="\t")["coder_votes"].to_numpy() > 6
        edges = np.flatnonzero(np.diff(resting, prepend=False, append=False))
        coded = list(zip(edges[::2], edges[1::2] - 1, strict=True))
        points = np.column_stack([samples["left"]["gaze_x_mm"], samples["left"]["gaze_y_mm"]])
        messages = messages_of(setup, samples)
        for score, with_late in ((every, True), (timely, False)):
            times = (
                [m.decided_us for m in messages if type(m) is kind and (with_late or not m.late)]
                for kind in (FixationStart, SaccadeStart)
            )
            score.add(coded, points, *(np.searchsorted(samples["time_us"], t) for t in times))
        # PyGaze measures the noise during its calibration. Here it gets that of the fixations.
        steps = np.diff(points, axis=0)[resting[1:] & resting[:-1]]
        noise_mm = np.sqrt(np.nanmean(steps**2, axis=0)).tolist()
        geometry = {"rate_hz": CODED_HZ, "distance_mm": CODED_DISTANCE_MM}
        if starts := ask(pygaze_starts, points, noise_mm=noise_mm, **geometry):
            pygaze.add(coded, points, *starts)
    return every, timely, pygaze


def found(delays):
    """The share found, and their median delay in ms."""
    hits = [delay for delay in delays if delay is not None]
    return len(hits) / len(delays), np.median(hits) * 1000 / CODED_HZ


def _found_text(delays):
    if not delays:
        return "not run"
    share, delay_ms = found(delays)
    return f"{round(share * len(delays))}/{len(delays)} at {delay_ms:.1f} ms"


def _coded_rows():
    every, timely, pygaze = score_coded()
    if not every.fixations:
        yield Row("starts on public recordings", "not run: set IVT_RECORDINGS")
        return
    for name, score in (("starts not flagged `late`", timely), ("all starts", every)):
        for kind, least, most_ms in (("fixations", 0.95, 21), ("saccades", 0.96, 17)):
            share, delay_ms = found(getattr(score, kind))
            yield Row(
                f"coded trials, {name}: {kind} found, median delay",
                _found_text(getattr(score, kind)),
                f"PyGaze: {_found_text(getattr(pygaze, kind))}",
                f"{least:.0%} within {most_ms} ms",
                bool(share >= least and delay_ms <= most_ms),
            )
        beside = f"PyGaze: {pygaze.false if pygaze.saccades else 'not run'}"
        what = f"coded trials, {name}: false saccade starts"
        yield Row(what, str(score.false), beside, "at most 14", score.false <= 14)


def _delay_rows(source, runs):
    """Delays count from the final event's own start."""
    for name, start_kind, end_kind in (
        ("fixation", FixationStart, FixationEnd),
        ("saccade", SaccadeStart, SaccadeEnd),
    ):
        delays, timely, retracted = [], 0, 0
        for messages in runs:
            starts = {m.id: m for m in messages if type(m) is start_kind}
            timely += sum(not start.late for start in starts.values())
            retracted += sum(m.id in starts for m in messages if type(m) is Retract)
            for end in (m for m in messages if type(m) is end_kind):
                if end_kind is FixationEnd or (end.amplitude_deg > 1 and not end.touches_gap):
                    delays.append((starts[end.id].decided_us - end.start_us) / 1000)
        median, p95 = np.percentile(delays, [50, 95])
        yield Row(
            f"{source}: `{name}_start`",
            f"median {median:.0f} ms, p95 {p95:.0f} ms, {retracted / timely:.0%} retracted",
        )


def measure(quick):
    yield from _coded_rows()
    by_rate = defaultdict(list)
    for _, setup, samples in recordings("prolab"):
        by_rate[round(setup.rate_hz, -1)].append(messages_of(setup, samples))
    for rate_hz, runs in sorted(by_rate.items()):
        yield from _delay_rows(f"Pro Lab, {rate_hz:.0f} Hz", runs)
    for rate_hz in (60, 1200):
        simulated = simulate(60 if quick else 300, rate_hz, seed=11)
        runs = [messages_of(simulated.setup, simulated.samples)]
        yield from _delay_rows(f"simulated, {rate_hz} Hz", runs)


if __name__ == "__main__":
    main(measure)
