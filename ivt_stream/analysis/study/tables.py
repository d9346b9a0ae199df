"""The report's three tables. Each begins with who, which trial, and the trial's variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import Any, BinaryIO, get_type_hints

import polars as pl

from ivt_stream.analysis.study.measures import AreaRow, FixationRow, Measured, TrialRow
from ivt_stream.analysis.study.sessions import Facts
from ivt_stream.errors import UserError
from ivt_stream.formats.write.output import dtype_of, frame_as_text, write_rows

MAX_VARIABLE_COLUMNS = 1000

_ROWS = {"trials.tsv": TrialRow, "areas.tsv": AreaRow, "fixations.tsv": FixationRow}
NAMES = tuple(_ROWS)

_SCHEMAS = {
    name: {column: dtype_of(kind) for column, kind in get_type_hints(row).items()}
    for name, row in _ROWS.items()
}
_LEADING = ("participant", "session", "trial", "trial_name")
_OURS = {*_LEADING, *(column for schema in _SCHEMAS.values() for column in schema)}


@dataclass(frozen=True)
class SessionTables:
    """One session's rows, without the leading columns that would repeat in each."""

    rows: dict[str, pl.DataFrame]
    trial_names: list[str]
    variables: dict[str, list[str | None]]


def session_tables(trials: Sequence[Measured]) -> SessionTables:
    rows: tuple[list[Any], ...] = (
        [each.row for each in trials],
        [row for each in trials for row in each.areas],
        [row for each in trials for row in each.fixations],
    )
    keys = dict.fromkeys(key for each in trials for key in each.trial.variables)
    _check_count(len(keys))
    return SessionTables(
        {name: _frame(some, _SCHEMAS[name]) for name, some in zip(NAMES, rows, strict=True)},
        [each.trial.name for each in trials],
        {key: [_cell(each.trial.variables.get(key)) for each in trials] for key in keys},
    )


def write_tables(
    sessions: Sequence[tuple[Facts, SessionTables]], files: Sequence[BinaryIO]
) -> dict[str, str]:
    """Returns the variables whose columns had to get another name, with that name."""
    keys = list(dict.fromkeys(key for _, tables in sessions for key in tables.variables))
    _check_count(len(keys))
    headers = _headers(keys)
    for facts, tables in sessions:
        count = len(tables.trial_names)
        cells: dict[str, Sequence[str | None]] = {
            "participant": [facts.participant] * count,
            "session": [facts.session] * count,
            "trial": [str(number + 1) for number in range(count)],
            "trial_name": tables.trial_names,
        }
        cells |= {
            f"_{at}": tables.variables.get(key, [None] * count) for at, key in enumerate(keys)
        }
        leading = frame_as_text(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)))
        for file, rows in zip(files, tables.rows.values(), strict=True):
            own = frame_as_text(rows.drop("trial"))
            if file.tell() == 0:
                header = pl.DataFrame([[*_LEADING, *headers, *own.columns]], orient="row")
                write_rows(frame_as_text(header), file, include_header=False)
            write_rows(leading[rows["trial"] - 1].hstack(own), file, include_header=False)
    return {key: header for key, header in zip(keys, headers, strict=True) if key != header}


def _frame(rows: list[Any], schema: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=False)) or None, schema)


def _cell(value: str | bool | int | float | None) -> str | None:
    if value is None or value == "" or (isinstance(value, float) and isnan(value)):
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)


def _headers(keys: Sequence[str]) -> list[str]:
    """A variable never takes the name of one of our columns, in any table or letter case."""
    taken, headers = set(keys), []
    for key in keys:
        header = key
        if key.strip().casefold() in _OURS or not key.strip():
            while header in taken:
                header = f"variable_{header}"
            taken.add(header)
        headers.append(header)
    return headers


def _check_count(count: int) -> None:
    if count > MAX_VARIABLE_COLUMNS:
        raise UserError(
            f"the trials have {count:,} different variables, and the limit is "
            f"{MAX_VARIABLE_COLUMNS:,}; use the same names in every trial"
        )
