"""Settings from a TOML file, the environment and flags, each overriding the one before."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import tomli
from pydantic import BaseModel, ValidationError

from ivt_stream.config import Settings
from ivt_stream.config.section import fold
from ivt_stream.errors import UserError

ENV_PREFIX = "IVT_"
MAX_TOML_BYTES = 2**20

Model = TypeVar("Model", bound=BaseModel)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return ENV_PREFIX + name.upper()


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """`flags` holds only what the user gave."""
    values = read_toml(config) if config else {}
    origins = {key: f"{key} in {config}" for key in values}
    for name in Settings.model_fields:
        if text := os.environ.get(variable(name)):
            values[name], origins[name] = text, variable(name)
        if name in flags:
            values[name], origins[name] = flags[name], flag(name)
    return validate(Settings, values, origins)


def read_toml(path: Path, max_bytes: int = MAX_TOML_BYTES) -> dict[str, Any]:
    """The file's table, with its top-level keys folded."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
        if len(text) > max_bytes:
            raise UserError(f"{path} is larger than {max_bytes // 2**20} MiB, the limit")
        table = tomli.loads(text)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomli.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}. {_toml_hint(text, error)}") from None
    folded = {fold(key): value for key, value in table.items()}
    if len(folded) < len(table):
        keys = [fold(key) for key in table]
        twice = next(key for key in keys if keys.count(key) > 1)
        raise UserError(f"{path} sets {twice} twice, in different spellings; keep one")
    return folded


def _toml_hint(text: str, error: tomli.TOMLDecodeError) -> str:
    # The line itself is not quoted: it may hold a password.
    line = text.split("\n")[error.lineno - 1]
    if re.search(r"=\s*-?\d+,\d", line):
        return "Write numbers with a decimal point, not a comma."
    if "\xa0" in line:
        return "That line has a no-break space; type a plain one."
    if "=" not in line:
        return "Each line is key = value; start a title or a comment with #."
    if "\\" in line:
        return "Put a Windows path in single quotes."
    return 'Text needs straight "quotes", and true and false are lower case.'


def validate(
    model: type[Model], values: Mapping[str, Any], origins: Mapping[str, str] | None = None
) -> Model:
    """Build a model, or raise one message that says where each bad value came from."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            key, *inner = [str(part) for part in problem["loc"]] or [""]
            cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if problem["type"] == "extra_forbidden":
                cause = _unknown(model, key, values[key]) if not inner else "unknown key"
            # Pydantic also lists the members of a union here, which are not the user's words.
            path = "".join(f"[{part}]" for part in inner if re.fullmatch(r"[a-z_\d]+", part))
            origin = (origins or {}).get(key, key)
            place = key + path + origin[len(key) :] if origin.startswith(key) else origin + path
            problems.setdefault(key, f"{place}: {cause}" if place else cause)
        raise UserError("; ".join(problems.values())) from None


def _unknown(model: type[BaseModel], key: str, value: Any) -> str:
    if close := difflib.get_close_matches(key, model.model_fields, 1, cutoff=0.7):
        return f"unknown setting (did you mean {close[0]}?)"
    if isinstance(value, dict):
        return f"unknown table; settings stand at the top level, without a [{key}] line"
    return "unknown setting"
