"""The rows that one trial gives to each of the report's tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ivt_stream.analysis.study.dwell import Fixation, Hit, dwell, find_hits
from ivt_stream.analysis.study.gaze import SessionGaze
from ivt_stream.analysis.study.trial_areas import Layout
from ivt_stream.analysis.study.trials import Trial
from ivt_stream.analysis.timeline import Span, without
from ivt_stream.precision import Tally


class TrialRow(NamedTuple):
    trial: int
    completed: bool
    start_us: int
    duration_ms: float
    loss: float | None
    precision_deg: float | None
    accuracy_deg: float | None
    fixation_count: int
    saccade_count: int
    blink_count: int
    first_saccade_latency_ms: float | None
    mean_pupil_mm: float | None


class AreaRow(NamedTuple):
    trial: int
    aoi: str
    first_fixation_latency_ms: float | None
    first_fixation_duration_ms: float | None
    first_pass_ms: float | None
    dwell_ms: float
    dwell_share: float | None
    fixation_count: int
    visit_count: int
    first_fixation_under_way: bool
    completed: bool


class FixationRow(NamedTuple):
    trial: int
    fixation: int
    start_ms: float
    end_ms: float
    duration_ms: float
    x: float | None
    y: float | None
    x_mm: float | None
    y_mm: float | None
    x_px: float | None
    y_px: float | None
    pupil_mm: float | None
    aois: str | None
    under_way_at_start: bool
    under_way_at_end: bool
    completed: bool


@dataclass(frozen=True)
class Measured:
    trial: Trial
    layout: Layout
    quality: Tally
    row: TrialRow
    areas: list[AreaRow]
    fixations: list[FixationRow]


def measure(
    number: int,
    trial: Trial,
    layout: Layout,
    gaze: SessionGaze,
    calibrations: Sequence[Span],
    accuracy_deg: float | None,
) -> Measured:
    parts = without(trial.span, calibrations)
    duration_us = sum(part.end_us - part.start_us for part in parts)
    seen = [gaze.seen(part) for part in parts]
    fixations = [
        fixation
        for part, samples in zip(parts, seen, strict=True)
        if samples.sampled
        for fixation in gaze.fixations(part, samples.sampled)
    ]
    saccades = [saccade for part in parts for saccade in gaze.saccades(part)]
    # A closing lid makes the gaze point race, which is no response to the stimulus.
    first_saccade = next((each for each in saccades if not gaze.touches_blink(each)), None)
    quality = sum((samples.quality for samples in seen), Tally())
    pupil_count = sum(samples.pupil_count for samples in seen)
    row = TrialRow(
        trial=number,
        completed=trial.completed,
        start_us=trial.span.start_us - trial.shift_us,
        duration_ms=duration_us / 1000,
        loss=rounded(quality.loss),
        precision_deg=rounded(quality.precision_deg),
        accuracy_deg=rounded(accuracy_deg),
        fixation_count=len(fixations),
        saccade_count=len(saccades),
        blink_count=sum(len(gaze.blinks(part)) for part in parts),
        first_saccade_latency_ms=_ms(trial, first_saccade.start_us) if first_saccade else None,
        mean_pupil_mm=_share(sum(samples.pupil_sum_mm for samples in seen), pupil_count),
    )
    hits = {name: find_hits(fixations, at, gaze.mean_positions) for name, at in layout.items()}
    areas = [_area_row(row, trial, fixations, name, found) for name, found in hits.items()]
    return Measured(trial, layout, quality, row, areas, _fixation_rows(row, trial, fixations, hits))


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


def _share(part: float, whole: float) -> float | None:
    return rounded(part / whole) if whole else None


def _ms(trial: Trial, time_us: int) -> float:
    return (time_us - trial.span.start_us) / 1000


def _area_row(
    row: TrialRow, trial: Trial, fixations: Sequence[Fixation], name: str, hits: Sequence[Hit]
) -> AreaRow:
    first, first_pass_us, total_us, fixation_count, visit_count = dwell(hits)
    at_start = first is not None and first.start_us == trial.span.start_us
    return AreaRow(
        trial=row.trial,
        aoi=name,
        first_fixation_latency_ms=_ms(trial, first.start_us) if first else None,
        first_fixation_duration_ms=first.duration_us / 1000 if first else None,
        first_pass_ms=first_pass_us / 1000 if first_pass_us else None,
        dwell_ms=total_us / 1000,
        dwell_share=_share(total_us / 1000, row.duration_ms),
        fixation_count=fixation_count,
        visit_count=visit_count,
        first_fixation_under_way=at_start and fixations[0].under_way_at_start,
        completed=row.completed,
    )


def _fixation_rows(
    row: TrialRow, trial: Trial, fixations: Sequence[Fixation], hits: dict[str, list[Hit]]
) -> list[FixationRow]:
    names: list[list[str]] = [[] for _ in fixations]
    for name, found in hits.items():
        for hit in found:
            names[hit.number].append(name)
    return [
        FixationRow(
            row.trial,
            number + 1,
            _ms(trial, start_us),
            _ms(trial, end_us),
            (end_us - start_us) / 1000,
            event.x,
            event.y,
            event.x_mm,
            event.y_mm,
            event.x_px,
            event.y_px,
            event.pupil_mm,
            ";".join(names[number]) or None,
            at_start,
            at_end,
            row.completed,
        )
        for number, (start_us, end_us, at_start, at_end, event) in enumerate(fixations)
    ]
