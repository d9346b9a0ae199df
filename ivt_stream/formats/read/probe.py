"""Find out what a file is from its first lines: its dialect, its layout and its columns."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read import unsupported
from ivt_stream.formats.read.asides import read_aside
from ivt_stream.formats.read.columns import (
    VARIABLE,
    Columns,
    Headers,
    choose_time,
    expand,
    find_places,
    plain,
)
from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.formats.read.dialects import DIALECTS, slim
from ivt_stream.formats.read.facts import Facts, read_facts
from ivt_stream.formats.read.layout import CERTAIN, Layout, find_layout, fit_to_rows
from ivt_stream.formats.read.lines import TextFile, split
from ivt_stream.formats.read.points import gaze_sources
from ivt_stream.formats.read.text import TextTable

_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d[Tt ]\d\d:")


@dataclass(frozen=True)
class Probe:
    file: TextFile
    dialect: Dialect
    layout: Layout
    columns: Columns
    facts: Facts

    def text_table(self) -> TextTable:
        return TextTable(self.file, self.layout, self.columns, self.dialect.has_asides)


def probe_file(path: Path, settings: Settings) -> Probe:
    """Raises `UserError` for a file that holds no table of gaze."""
    score = partial(_header_score, settings=settings)
    file = _as_text(path, score)
    layout = find_layout(file, score)
    names = [name for name in map(plain, layout.header) if name]
    dialect = _dialect_of(names, is_mapped=bool(settings.columns))
    if dialect.has_asides:
        rows = [row for row in layout.first_rows if not read_aside(row, 0, layout)]
        layout = replace(layout, first_rows=rows)
    layout = fit_to_rows(layout)

    places = find_places(layout.header, _headers_of(dialect), _mappable(), settings)
    has_gaze = bool(gaze_sources(places))
    unsupported.check_headers(names, has_gaze)
    if not has_gaze:
        what = "has" if dialect is slim.DIALECT else f"is {dialect.name} with"
        raise UserError(f"it {what} no gaze columns; {dialect.advice}")
    columns = choose_time(layout.header, places | _variables(layout, dialect, places), settings)
    time_place = columns.places["time"]
    first_times = (split(row, layout.separator)[time_place:][:1] for row in layout.first_rows)
    if any(_ISO_DATE.match(cell) for cells in first_times for cell in cells):
        columns = replace(columns, time_unit="date")

    found = Probe(file, dialect, layout, columns, read_facts(dialect.facts, layout.title))
    if "distance_cm" in dialect.facts and not (found.facts.distance_cm or settings.distance_mm):
        return replace(found, facts=replace(found.facts, distance_cm=_later_distance(found)))
    return found


def _dialect_of(names: list[str], is_mapped: bool) -> Dialect:
    """A header that a user's table merely shares with a program's does not make it that one's."""
    recognising = [each for each in DIALECTS if each.recognises(names)]
    for dialect in recognising:
        known = _headers_of(dialect)
        if any(name in names for key in known if key.startswith("gaze_") for name in known[key]):
            return dialect
    return next(each for each in recognising if each.mixes or not is_mapped)


def _as_text(path: Path, score: Callable[[Sequence[str]], int]) -> TextFile:
    if path.is_dir():
        raise UserError(f"it is a folder; name the files in it, such as {path / '*.tsv'}")
    if path.exists() and not path.is_file():
        raise UserError("it is not a regular file")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from ivt_stream.formats.read.workbook import sheet_as_text

        return TextFile(path, sheet_as_text(path, score))
    with TextFile(path).open() as (text, _):
        unsupported.check_beginning(path, text.buffer.read(32))
    return TextFile(path)


def _header_score(cells: Sequence[str], settings: Settings) -> int:
    """How many known headers a row has. Three, with one of gaze, make it certain."""
    names = {plain(cell) for cell in cells if cell and not cell.isdecimal()}
    named = {plain(name) for name in (*settings.columns.values(), settings.time_column) if name}
    known, of_gaze = _all_headers()
    count = len(names & (known | named)) + sum(name.startswith("ivtstreamv") for name in names)
    count += unsupported.is_metrics(list(names))
    return count + CERTAIN * bool(count > 2 and names & (of_gaze | named))


@cache
def _all_headers() -> tuple[frozenset[str], frozenset[str]]:
    """Those of all dialects, and the ones among them that hold gaze."""
    known = _merged(DIALECTS)
    return (
        frozenset(name for names in known.values() for name in names),
        frozenset(name for key in known if key.startswith("gaze_") for name in known[key]),
    )


def _merged(dialects: Iterable[Dialect]) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for dialect in dialects:
        for key, names in expand(dialect.headers).items():
            merged.setdefault(key, []).extend(names)
    return merged


@cache
def _mixed() -> Headers:
    """The slim table's own headers come first."""
    return _merged([slim.DIALECT, *(each for each in DIALECTS if each.mixes)])


def _mappable() -> Headers:
    return {**_mixed(), **{key: [plain(key)] for key in slim.OTHER_KEYS}}


def _headers_of(dialect: Dialect) -> Headers:
    if dialect.mixes:
        return _mixed()
    # Users add true labels to a table of any kind.
    own = expand(dialect.headers)
    return {**own, "gt_event_type": [*_mixed()["gt_event_type"], *own.get("gt_event_type", ())]}


def _variables(layout: Layout, dialect: Dialect, places: dict[str, int]) -> dict[str, int]:
    if dialect.is_variable is None:
        return {}
    taken = {place for key, place in places.items() if key != "trial"}
    return {
        VARIABLE + name: place
        for place, name in enumerate(layout.header)
        if plain(name) and place not in taken and dialect.is_variable(plain(name))
    }


def _later_distance(probe: Probe) -> float | None:
    """A calibration, whose report states the distance, may come after the first rows."""
    for chunk in probe.text_table().chunks():
        lines = (aside.text for aside in chunk.asides)
        if distance_cm := read_facts(probe.dialect.facts, lines).distance_cm:
            return distance_cm
    return None
