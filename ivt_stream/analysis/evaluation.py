"""Score one or many filter settings against a file's labels, in one pass over the file."""

import logging
import os
from array import array
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from ivt_stream.analysis.driving import pipeline_for, without_areas
from ivt_stream.analysis.measures import Runs, Tally, Truth
from ivt_stream.config import Settings
from ivt_stream.engine import Engine
from ivt_stream.errors import UserError
from ivt_stream.formats.read.annotations import (
    BLINK,
    UNLABELLED,
    filter_names,
    is_calibration,
    true_labels,
)
from ivt_stream.formats.read.reader import Progress, Recording, Table, naming
from ivt_stream.formats.write.event_table import LABELS
from ivt_stream.items import Item
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import End
from ivt_stream.samples import NO_TIME, Break, Label, Setup

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    """One recording, with a tally for each of the settings that were tried."""

    recording: str
    labelled_by: list[str]
    tallies: list[Tally]


class _Found:
    """What one engine has found: its final events' labels and sample counts, and the times of the
    samples if it traces them."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._labels, self._counts = array("b"), array("q")
        self.times = bytearray()

    def add_events(self, events: list[Event]) -> None:
        ends = [event for event in events if isinstance(event, End)]
        self._labels.extend(LABELS[type(end)] for end in ends)
        self._counts.extend(end.sample_count for end in ends)

    def shadow(self, items: Sequence[Item | None]) -> None:
        """Give the engine what the leading pipeline gets, and take its finals as arrays. As
        messages they would take most of a sweep's time."""
        for item in items:
            if item is None or isinstance(item, np.ndarray | Setup | Break):
                finals = (self._engine.flush() if item is None else self._engine.feed(item)).finals
                self._labels.frombytes(finals["label"].tobytes())
                self._counts.frombytes(finals["sample_count"].tobytes())

    def note_times(self) -> None:
        self.times += self._engine.take_trace()["time_us"].tobytes()

    def runs(self) -> Runs:
        return Runs.counted(np.array(self._labels, np.int8), np.array(self._counts, np.int64))


def evaluate(
    table: Table, candidates: Sequence[Settings], exclude_calibration: bool, progress: Progress
) -> list[Scored]:
    with ThreadPoolExecutor(min(len(candidates), os.cpu_count() or 1)) as pool:
        scored = [
            _score(recording, candidates, exclude_calibration, progress, pool)
            for recording in table.recordings()
        ]
    true = sum((each.tallies[0] for each in scored), Tally()).samples.sum(axis=1)
    if not true[:BLINK].any():
        outside = " outside the calibration" if exclude_calibration else ""
        raise UserError(f"{table.path}: none of its samples{outside} has a true label")
    if not (true[Label.Saccade] or any(each.labelled_by for each in scored)):
        log.warning(
            "%s: no true label is Saccade. Labels of Pro Lab's Raw filter are no truth", table.path
        )
    return scored


def _score(
    recording: Recording,
    candidates: Sequence[Settings],
    exclude_calibration: bool,
    progress: Progress,
    pool: Executor,
) -> Scored:
    # Which samples the rules on time leave out depends on the rate alone: one trace tells for all.
    rates = [recording.setup_for(settings).rate_hz for settings in candidates]
    pipelines = [
        pipeline_for(recording, without_areas(settings), trace=number == rates.index(rate))
        for number, (settings, rate) in enumerate(zip(candidates, rates, strict=True))
    ]
    found = [_Found(pipeline.engine) for pipeline in pipelines]
    tracers = {rate: found[rates.index(rate)] for rate in rates}
    labels, names = bytearray(), set[str]()

    def items() -> Iterator[Item]:
        for block in recording.blocks(progress):
            codes = true_labels(block.rows)
            if exclude_calibration:
                codes = np.where(is_calibration(block.rows), np.int8(UNLABELLED), codes)
            labels.extend(codes.tobytes())
            names.update(filter_names(block.rows))
            own = list(block.items())
            shadowing = pool.map(_Found.shadow, found[1:], repeat(own))
            yield from own
            list(shadowing)
            for tracer in tracers.values():
                tracer.note_times()

    with naming(recording.place):
        for _, events in pipelines[0].run(items()):
            found[0].add_events(events)
    for other in found[1:]:
        other.shadow([None])
    for tracer in tracers.values():
        tracer.note_times()

    true, truths = np.frombuffer(labels, np.int8), {}
    for rate, tracer in tracers.items():
        time_us, left_out = np.frombuffer(tracer.times, np.int64), Tally()
        used = time_us != NO_TIME
        np.add.at(left_out.samples[:, Label.Unclassified], true[~used], 1)
        kept = slice(None) if used.all() else used
        truths[rate] = Truth(true[kept], time_us[kept], rate), left_out
    tallies = [
        truths[rate][0].score(each.runs()) + truths[rate][1]
        for rate, each in zip(rates, found, strict=True)
    ]
    return Scored(recording.name, sorted(names), tallies)
