"""Score one or many filter settings against a file's labels, in one pass over the file."""

import logging
import os
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from ivt_stream.analysis.classification import start
from ivt_stream.analysis.measures import Runs, Tally, Truth
from ivt_stream.config import Settings
from ivt_stream.engine import Engine, Events
from ivt_stream.errors import UserError
from ivt_stream.formats.annotations import (
    BLINK,
    UNLABELLED,
    filter_names,
    is_calibration,
    true_labels,
)
from ivt_stream.formats.reader import Block, Progress, Recording, Table, naming
from ivt_stream.samples import NO_TIME, AreaChange, Label, Mark

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scored:
    """One recording, with a tally for each of the settings that were tried."""

    recording: str
    labelled_by: list[str]
    tallies: list[Tally]


class _Trial:
    """One engine, and its final events' labels and sample counts."""

    def __init__(self, recording: Recording, settings: Settings, trace: bool) -> None:
        # Early onsets never change the final events, and cost time.
        quiet = settings.model_copy(update={"early_onsets": False})
        self._engine = start(lambda setup, s: Engine(setup, s, trace), recording, quiet)
        self._labels, self._counts = bytearray(), bytearray()
        self.times = bytearray()

    def advance(self, block: Block | None) -> None:
        if block is None:
            self._note(self._engine.flush())
        for item in block.items() if block else ():
            if not isinstance(item, Mark | AreaChange):
                self._note(self._engine.feed(item))

    def _note(self, events: Events) -> None:
        finals = events.finals
        self._labels += finals["label"].tobytes()
        self._counts += finals["sample_count"].tobytes()

    def note_times(self) -> None:
        self.times += self._engine.take_trace()["time_us"].tobytes()

    def found(self) -> Runs:
        labels, counts = np.frombuffer(self._labels, np.int8), np.frombuffer(self._counts, np.int64)
        return Runs.counted(labels, counts)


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
    # Which samples the rules on time leave out depends on the rate alone: one trial tells for all.
    rates = [recording.setup_for(settings).rate_hz for settings in candidates]
    trials = [_Trial(recording, s, i == rates.index(rates[i])) for i, s in enumerate(candidates)]
    tracers = {rate: trials[rates.index(rate)] for rate in rates}
    labels, names = bytearray(), set[str]()

    def advance(block: Block | None) -> None:
        with naming(recording.place):
            list(pool.map(_Trial.advance, trials, repeat(block)))
        for tracer in tracers.values():
            tracer.note_times()

    for block in recording.blocks(progress):
        with naming(recording.place):
            codes = true_labels(block.rows)
        if exclude_calibration:
            codes = np.where(is_calibration(block.rows), np.int8(UNLABELLED), codes)
        labels += codes.tobytes()
        names.update(filter_names(block.rows))
        advance(block)
    advance(None)

    true, truths = np.frombuffer(labels, np.int8), {}
    for rate, tracer in tracers.items():
        time_us, left_out = np.frombuffer(tracer.times, np.int64), Tally()
        used = time_us != NO_TIME
        np.add.at(left_out.samples[:, Label.Unclassified], true[~used], 1)
        kept = slice(None) if used.all() else used
        truths[rate] = Truth(true[kept], time_us[kept], rate), left_out
    tallies = [
        truths[rate][0].score(trial.found()) + truths[rate][1]
        for rate, trial in zip(rates, trials, strict=True)
    ]
    return Scored(recording.name, sorted(names), tallies)
