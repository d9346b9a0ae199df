"""Trials and their areas, for recordings that do not have their own."""

import re
import unicodedata
from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field, field_validator

from ivt_stream.config.areas import Area
from ivt_stream.config.section import NO_FLAG, Section

MAX_TRIAL_AREAS = 50_000


class TrialArea(Area):
    """An area of the trials that have one of the names in `trial` and the variables in `where`.

    In a name, `*` stands for any text. Letter case does not matter.
    """

    trial: tuple[str, ...] = Field(("*",), min_length=1)
    where: dict[str, str | bool | int | float] = Field(default_factory=dict)

    @field_validator("trial", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        names = value if isinstance(value, list | tuple) else [value]
        return [str(name) if isinstance(name, int) else name for name in names]

    def fits_name(self, name: str) -> bool:
        # Brackets are common in the names of stimuli, so they stand for themselves.
        patterns = (pattern.replace("[", "[[]") for pattern in self.trial)
        return any(fnmatchcase(_plain(name), _plain(pattern)) for pattern in patterns)

    def fits_variables(self, variables: dict[str, Any]) -> bool:
        return all(
            key in variables
            and (variables[key] == value or _plain(variables[key]) == _plain(value))
            for key, value in self.where.items()
        )


def _plain(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


class ReportSettings(Section):
    """Trials in a report"""

    trial_start: str | None = Field(
        None, description="a regular expression for the markers that start a trial"
    )
    trial_end: str | None = Field(
        None,
        description="a regular expression for the markers that end a trial; "
        "without it, a trial lasts until the next one starts",
    )
    trial_aois: tuple[TrialArea, ...] = Field(
        (),
        max_length=MAX_TRIAL_AREAS,
        description="areas for some of the trials, each a [[trial_aois]] table",
        json_schema_extra=NO_FLAG,
    )

    @field_validator("trial_start", "trial_end")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern == "":
            raise ValueError("is empty, and would match every marker")
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(
                f"is not a regular expression ({error}); write .* for any text, "
                "and put \\ before a bracket that is part of the marker"
            ) from None
        return pattern
