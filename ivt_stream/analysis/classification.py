"""Run the engine over a recording, and write what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream import engine
from ivt_stream.config import Settings
from ivt_stream.formats.event_table import EventWriter, MessageWriter
from ivt_stream.formats.reader import Block, Progress, Recording, Table, naming
from ivt_stream.formats.sample_table import ColumnId, SampleWriter, as_cells
from ivt_stream.messages.events import End, FixationEnd, GapEnd, SaccadeEnd
from ivt_stream.samples import Label, Mark, Setup

RESULT_COLUMNS = (
    "velocity_deg_per_sec",
    "ivt_sample_type",
    "ivt_event_type",
    "ivt_event_index",
    "classifier_refinement_rules_enabled",
    "classifier_invalid_window_neighbor_confirmation_enabled",
    "classifier_hysteresis_enabled",
    "classifier_hysteresis_width_deg_per_sec",
)
#: They follow the others where several files go into one table.
ORIGIN_COLUMNS = ("ivt_file", "ivt_recording")

_NAMES = pl.Series([label.name for label in Label])

AnyEngine = TypeVar("AnyEngine")


@dataclass(frozen=True)
class Sinks:
    """Where the results go. `pooled` says that other files' results go there too."""

    samples: BinaryIO | None = None
    events: BinaryIO | None = None
    messages: BinaryIO | None = None
    kept: Sequence[ColumnId] = ()
    pooled: frozenset[str] = frozenset()


@dataclass
class Summary:
    recording: str
    rate_hz: float
    samples: int = 0
    left_out: int = 0
    fixations: int = 0
    saccades: int = 0
    gaps: int = 0

    def count(self, ends: Sequence[End]) -> None:
        kinds = list(map(type, ends))
        self.fixations += kinds.count(FixationEnd)
        self.saccades += kinds.count(SaccadeEnd)
        self.gaps += kinds.count(GapEnd)
        self.left_out -= sum(end.sample_count for end in ends)


def start(
    kind: Callable[[Setup, Settings], AnyEngine], recording: Recording, settings: Settings
) -> AnyEngine:
    """An engine for this recording, or the reason why its data cannot serve the settings."""
    setup = recording.setup_for(settings)
    with naming(recording.place):
        return kind(setup, settings)


def advance(finder: engine.AreaEngine, block: Block | None) -> list[engine.Events]:
    """What the engine decides in a block, or with None at the end."""
    if block is None:
        return [finder.flush()]
    return [finder.feed(item) for item in block.items() if not isinstance(item, Mark)]


def classify(table: Table, sinks: Sinks, progress: Progress) -> list[Summary]:
    rows = SampleWriter(sinks.samples, table, sinks.kept) if sinks.samples else None
    return [_classify(recording, sinks, rows, progress) for recording in table.recordings()]


def _classify(
    recording: Recording, sinks: Sinks, rows: SampleWriter | None, progress: Progress
) -> Summary:
    settings, file = recording.table.settings, str(recording.table.path)
    labeller = start(engine.Labeller, recording, settings) if rows else None
    finder = labeller or start(engine.AreaEngine, recording, settings)

    texts = {"recording": recording.name, **({"file": file} if "events" in sinks.pooled else {})}
    table = EventWriter(sinks.events, texts) if sinks.events else None
    run_id = f"{file}: {recording.name}" if "messages" in sinks.pooled else recording.name
    messages = MessageWriter(sinks.messages, run_id) if sinks.messages else None
    origin = as_cells([file, recording.name]) if "output" in sinks.pooled else []
    summary = Summary(recording.name, recording.setup.rate_hz)

    blocks = recording.blocks(progress)
    for block in chain(rows.passing(blocks) if rows else blocks, [None]):
        with naming(recording.place):
            results = advance(finder, block)
        for decided in results:
            ends = decided.ends()
            summary.count(ends)
            if table:
                table.write(ends)
            if messages:
                messages.write(decided)
        if block:
            summary.samples += len(block.samples)
            summary.left_out += len(block.samples)
        if rows and labeller:
            rows.write(_results(labeller.take(), settings, origin))
    if table:
        table.finish()
    return summary


def _results(labelled: NDArray[np.void], settings: Settings, origin: list[str]) -> pl.DataFrame:
    ids = pl.Series(labelled["event_id"])
    measures = (
        pl.Series(labelled["velocity"].round(3), nan_to_null=True),
        _NAMES.gather(labelled["label"].astype(np.uint32)),
        _NAMES.gather(labelled["event_label"].astype(np.uint32)),
        ids.set(ids < 0, None),
    )
    refined = (
        settings.enable_near_threshold_hybrid
        or settings.enable_eye_jump_rule
        or settings.confident_switch_enabled
    )
    rules = (
        refined,
        settings.enable_invalid_window_neighbor_confirmation,
        settings.enable_hysteresis,
        settings.hysteresis_width,
    )
    constants = [pl.repeat(str(value), len(ids), eager=True) for value in (*rules, *origin)]
    names = RESULT_COLUMNS + ORIGIN_COLUMNS
    return pl.DataFrame(dict(zip(names, (*measures, *constants), strict=False)))
