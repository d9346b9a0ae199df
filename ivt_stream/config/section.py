"""What all sections of the settings share: how they take values as people type them."""

import re
from functools import lru_cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+\s*")
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The form in which keys and choices are compared."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def choices(annotation: Any) -> tuple[Any, ...]:
    """The fixed values that a field takes, also inside a union."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(c for a in get_args(annotation) if get_origin(a) is Literal for c in get_args(a))


class Section(BaseModel):
    """A group of settings. Its docstring's first line heads it in `--help` and the reference.

    A field with `json_schema_extra=NO_FLAG` is set only in the file or the environment.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,
        ser_json_inf_nan="strings",
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, str | bool):
            return value
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = (annotation, *get_args(annotation))
        if isinstance(value, bool) and (float in kinds or int in kinds):
            raise ValueError("needs a number")
        if not isinstance(value, str):
            return value
        for choice in choices(annotation):
            if fold(str(choice)) == fold(value):
                return choice
        if float in kinds and _DECIMAL_COMMA.fullmatch(value):
            if _THOUSANDS.fullmatch(value):
                raise ValueError("the comma may mark decimals or thousands; use a point, or none")
            return value.replace(",", ".")
        return value


class Entry(Section):
    """One table in a list of them. Its keys may have any letter case, as a file's own may."""

    @model_validator(mode="before")
    @classmethod
    def _any_letter_case(cls, values: Any) -> Any:
        return {fold(str(k)): v for k, v in values.items()} if isinstance(values, dict) else values


NO_FLAG: dict[str, Any] = {"flag": False}
