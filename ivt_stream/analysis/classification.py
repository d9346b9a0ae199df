"""Put a recording through the pipeline, and write what it finds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.analysis.context import context
from ivt_stream.analysis.driving import advice, pipeline_for
from ivt_stream.analysis.logbook import Logbook
from ivt_stream.config import Settings
from ivt_stream.engine import Fragmentation
from ivt_stream.formats.read.reader import Progress, Recording, Table, naming
from ivt_stream.formats.write.event_table import EventTable, write_messages
from ivt_stream.formats.write.sample_table import ColumnId, SampleWriter, as_cells
from ivt_stream.items import Item
from ivt_stream.messages.events import BlinkEnd, End, FixationEnd, GapEnd, SaccadeEnd, SessionStart
from ivt_stream.samples import Label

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


@dataclass(frozen=True)
class Sinks:
    """Where the results go. `pooled` says that other files' results go there too."""

    samples: BinaryIO | None = None
    events: BinaryIO | None = None
    messages: BinaryIO | None = None
    kept: Sequence[ColumnId] = ()
    pooled: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Summary:
    recording: str
    rate_hz: float
    samples: int
    left_out: int
    fixations: int
    saccades: int
    gaps: int
    blinks: int
    advice: str | None


def classify(table: Table, sinks: Sinks, progress: Progress) -> list[Summary]:
    rows = SampleWriter(sinks.samples, table, sinks.kept) if sinks.samples else None
    return [_classify(recording, sinks, rows, progress) for recording in table.recordings()]


def _classify(
    recording: Recording, sinks: Sinks, rows: SampleWriter | None, progress: Progress
) -> Summary:
    settings, file = recording.table.settings, str(recording.table.path)
    pipeline = pipeline_for(
        recording, settings, labels=rows is not None, finals_only=sinks.messages is None
    )
    run_id = f"{file}: {recording.name}" if "messages" in sinks.pooled else recording.name
    origin = as_cells([file, recording.name]) if "output" in sinks.pooled else []
    book, table = Logbook(recording.setup.rate_hz), EventTable()
    noise = Fragmentation()
    starts_us, participants = list[int](), list[str | None]()
    participant, counts, labelled = recording.participant, Counter[type](), 0

    def write_rows() -> None:
        if rows:
            rows.write(_results(pipeline.engine.take_labels(), settings, origin))

    def items() -> Iterator[Item]:
        blocks = recording.blocks(progress)
        for block in rows.passing(blocks) if rows else blocks:
            book.add_stimuli(block)
            yield from block.items()
            write_rows()

    with naming(recording.place):
        for item, events in pipeline.run(items()):
            book.add_item(item)
            counts.update(map(type, events))
            for event in events:
                book.add_event(event)
                if isinstance(event, End):
                    noise.add([event])
                    labelled += event.sample_count
                    if sinks.events:
                        table.add(event)
                        starts_us.append(event.start_us + book.axis.shift_us)
                        participants.append(participant)
                elif isinstance(event, SessionStart):
                    participant = event.participant
            if sinks.messages:
                write_messages(events, run_id, sinks.messages)
    write_rows()

    if sinks.events:
        columns = context(book, np.array(starts_us, np.int64)).select(
            pl.lit(recording.name).alias("recording"),
            pl.Series("participant", participants, pl.String),
            pl.all(),
            *([pl.lit(file).alias("file")] if "events" in sinks.pooled else []),
        )
        table.write(sinks.events, columns)
    samples = book.axis.sample_count
    kinds = counts[FixationEnd], counts[SaccadeEnd], counts[GapEnd], counts[BlinkEnd]
    rate_hz, left_out = recording.setup.rate_hz, samples - labelled
    return Summary(recording.name, rate_hz, samples, left_out, *kinds, advice(noise, settings))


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
