"""Evaluations as tables for a terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ivt_stream.analysis.measures import FOUND_NAMES, Measures
from ivt_stream.analysis.reports import Report, Result
from ivt_stream.config import Settings

_SUMMARY = ("Samples", "Differ", "Agreement", "Kappa", "Events", "Event recall")


def describe(report: Report) -> str:
    best, parts = report.results[0], []
    if best.swept:
        rows = [
            [rank, *map(_setting, result.swept.values()), *_summary(result.pooled)]
            for rank, result in enumerate(report.results, 1)
        ]
        parts += [_table(["Rank", *best.swept, *_SUMMARY], rows), f"With {_pairs(best.swept)}:"]
    parts.append(_table(["File", *_SUMMARY], _file_rows(best)))
    return "\n\n".join([*parts, *_details(best.pooled)])


def _summary(measures: Measures) -> list[Any]:
    samples, events = measures.samples, measures.events
    return [
        *(samples.count, samples.differ, samples.agreement, samples.kappa),
        *(events.count, events.recall),
    ]


def _file_rows(result: Result) -> Iterator[list[Any]]:
    for file in result.files:
        yield [file.file, *_summary(file)]
        if len(file.recordings) > 1:
            yield from ([f"  {each.recording}", *_summary(each)] for each in file.recordings)
    if len(result.files) > 1:
        yield ["pooled", *_summary(result.pooled)]


def _details(measures: Measures) -> Iterator[str]:
    samples, events = measures.samples, measures.events
    rows: list[list[Any]] = [
        [name, *row.values(), samples.recall[name]] for name, row in samples.confusion.items()
    ]
    if any(samples.blinks.values()):
        rows.append(["Blink (not scored)", *samples.blinks.values()])
    yield _table(["Samples: true \\ found", *FOUND_NAMES, "Recall"], rows)
    if samples.unlabelled:
        yield f"Not scored: {samples.unlabelled:,} samples that are unlabelled or excluded"

    rows = [[name, *row.values()] for name, row in events.confusion.items()]
    if any(events.blinks.values()):
        rows.append(["Blink (not scored)", *events.blinks.values()])
    rows.append(["no true event", *events.unmatched_found.values()])
    yield _table(["Events: true \\ found", *FOUND_NAMES, "Missed"], rows)

    rows = []
    for name in FOUND_NAMES:
        errors = events.onset_error[name], events.offset_error[name]
        values = [v for e in errors for v in (e.mean_ms, e.sd_ms, e.mean_absolute_ms)]
        rows.append([name, *(None if v is None else f"{v:.2f}" for v in values)])
    yield _table(["Error in ms", "Onset", "SD", "Absolute", "Offset", "SD", "Absolute"], rows)


def listing(reports: Mapping[str, Report]) -> str:
    """A sweep stands here with its best result."""
    defaults = Settings().model_dump(mode="json") | {"exclude_calibration": False}
    rows = []
    for name, report in reports.items():
        best = report.results[0]
        changed = {key: value for key, value in best.settings.items() if value != defaults.get(key)}
        samples = best.pooled.samples
        counts = len(report.inputs), len(report.results), samples.count, samples.kappa
        rows.append([name, report.created[:19], *counts, _pairs(changed) or "defaults"])
    return _table(["Name", "Saved (UTC)", "Files", "Tried", "Samples", "Kappa", "Settings"], rows)


def comparison(reports: Mapping[str, Report]) -> str:
    """The measures side by side, under the settings and versions that differ."""
    bests = [report.results[0] for report in reports.values()]
    facts = [report.results[0].settings | report.versions for report in reports.values()]
    rows: list[list[Any]] = []
    for key in dict.fromkeys(key for each in facts for key in each):
        values = [_setting(each.get(key)) for each in facts]
        if len(set(values)) > 1:
            rows.append([key, *values])
    rows += map(list, zip(_SUMMARY, *(_summary(best.pooled) for best in bests), strict=True))
    kappas = [{file.file: file.samples.kappa for file in best.files} for best in bests]
    for file in dict.fromkeys(file for each in kappas for file in each):
        rows.append([f"Kappa of {file}", *(each.get(file) for each in kappas)])
    text = _table(["", *reports], rows)
    if len({frozenset(report.inputs.values()) for report in reports.values()}) > 1:
        text += "\n\nThe inputs differ, so these measures are not of the same data."
    return text


def _setting(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value).lower()


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={_setting(value)}" for key, value in values.items())


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".4f")
    # A name from a file must not steer the terminal.
    return "-" if value is None else "".join(c if c.isprintable() else "?" for c in value)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The first column is aligned left and the others right. A row may end early."""
    cells = [[*map(_cell, row), *[""] * (len(header) - len(row))] for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells)
    return "\n".join(line.rstrip() for line in lines)
