"""Find a session's trials: in its markers, in its own trial notes, or in its stimuli."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ivt_stream.analysis.logbook import Logbook, Moment
from ivt_stream.analysis.timeline import Span, without
from ivt_stream.config.report import ReportSettings
from ivt_stream.messages.study import Variables
from ivt_stream.samples import HOLE_INTERVALS

WHOLE_RECORDING = "whole recording"

#: Pro Lab's events, such as "ImageStimulusStart pizza".
_STIMULUS_EVENT = re.compile(r"\w*Stimulus(Start|End) (.+)", re.DOTALL)


@dataclass(frozen=True)
class Trial:
    """Its times are on the logbook's axis. `area_changes` are those noted while it was open."""

    name: str
    span: Span
    area_changes: range
    #: How much later the axis is than the stream's clock at the trial's start.
    shift_us: int
    completed: bool = True
    variables: Variables = field(default_factory=dict)


def find_trials(book: Logbook, settings: ReportSettings) -> list[Trial]:
    """In the order of their starts."""
    if settings.trial_start:
        return list(_from_markers(book, settings.trial_start, settings.trial_end))
    if book.trials:
        return [
            replace(
                _between(book, end.name, first, last),
                completed=end.completed,
                variables=end.variables,
            )
            for first, last, end in book.trials
        ]
    return _from_stimuli(book)


def whole_recording(book: Logbook) -> list[Trial]:
    if book.extent is None:
        return []
    return [Trial(WHOLE_RECORDING, book.extent, range(len(book.areas)), shift_us=0)]


def _between(book: Logbook, name: str, first: Moment, last: Moment | None) -> Trial:
    """Without a `last` moment, the trial lasts as long as the gaze does."""
    start_us = book.time_of(first)
    if last:
        end_us, last_change = book.time_of(last), last.area_changes_before
    else:
        end_us, last_change = book.extent.end_us if book.extent else start_us, len(book.areas)
    changes = range(first.area_changes_before, last_change)
    return Trial(name, Span(start_us, max(start_us, end_us)), changes, start_us - first.time_us)


def _from_markers(book: Logbook, start: str, end: str | None) -> Iterator[Trial]:
    starts, ends = re.compile(start), re.compile(end) if end and end != start else None

    def trial(
        first: Moment, match: re.Match[str], last: Moment | None, results: Variables
    ) -> Trial:
        variables = _groups(match) | results
        name = variables.pop("name", None) or match.string
        return replace(_between(book, str(name), first, last), variables=variables)

    opening: tuple[Moment, re.Match[str]] | None = None
    for moment, text in sorted(book.markers, key=lambda marker: book.time_of(marker[0])):
        # The end is tried first, because "trial" as the start also fits "trial end".
        if ends and (match := ends.search(text)):
            if opening:
                yield trial(*opening, moment, _groups(match))
            opening = None
        elif match := starts.search(text):
            if opening:
                yield replace(trial(*opening, moment, {}), completed=ends is None)
            opening = moment, match
    if opening:
        yield replace(trial(*opening, None, {}), completed=ends is None)


def _groups(match: re.Match[str]) -> Variables:
    return {name: text for name, text in match.groupdict().items() if text is not None}


def _from_stimuli(book: Logbook) -> list[Trial]:
    """Pro Lab's events give exact times, and tell two showings of one stimulus apart. The column
    of stimuli serves for the samples that no pair of events encloses."""
    paired, unended = _stimulus_events(book)
    if not book.stimuli:
        return sorted(paired + unended, key=lambda trial: trial.span)
    taken = [trial.span for trial in paired]
    cut_off = any(not trial.completed for trial in unended)
    trials = list(paired)
    for stimulus, following in pairwise([*book.stimuli, None]):
        if stimulus is None or stimulus.name is None or stimulus.is_calibration:
            continue
        shown = _between(book, stimulus.name, stimulus.moment, following and following.moment)
        for span in without(shown.span, taken):
            if (
                span == shown.span
                or span.end_us - span.start_us > HOLE_INTERVALS * book.interval_us
            ):
                completed = following is not None or not cut_off
                trials.append(replace(shown, span=span, completed=completed))
    return sorted(trials, key=lambda trial: trial.span)


def _stimulus_events(book: Logbook) -> tuple[list[Trial], list[Trial]]:
    """The stimuli that have both events, and those that have only a start."""
    paired, unended = [], []
    opening: tuple[str, Moment] | None = None
    for moment, text in book.markers:
        if match := _STIMULUS_EVENT.fullmatch(text):
            edge, name = match[1], match[2].strip()
            if edge == "Start":
                if opening:
                    unended.append(_between(book, *opening, moment))
                opening = name, moment
            elif opening and opening[0] == name:
                paired.append(_between(book, *opening, moment))
                opening = None
    if opening:
        unended.append(replace(_between(book, *opening, None), completed=False))
    return sorted(paired, key=lambda trial: trial.span), unended
