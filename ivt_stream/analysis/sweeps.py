"""From `threshold=20,30,40` to every combination of the filter settings to try."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.load import validate
from ivt_stream.config.section import fold
from ivt_stream.errors import UserError

#: Each has an engine of some megabytes, and all run side by side.
MAX_CANDIDATES = 500


class Candidate(NamedTuple):
    swept: dict[str, Any]
    settings: Settings


def candidates(settings: Settings, sweeps: Sequence[str]) -> list[Candidate]:
    """Without a sweep, the settings themselves are the one candidate."""
    axes: dict[str, list[str]] = {}
    for sweep in sweeps:
        name, _, text = sweep.partition("=")
        key, values = fold(name.strip().lstrip("-")), [value.strip() for value in text.split(",")]
        if not (key and all(values)):
            raise UserError(f"--sweep {sweep}: write it as SETTING=A,B, such as threshold=20,30,40")
        if key in Settings.model_fields and key not in FilterSettings.model_fields:
            raise UserError(f"--sweep {key}: only the filter's settings can be swept")
        if key in axes:
            raise UserError(f"--sweep names {key} twice; list all its values in one")
        if len(set(values)) < len(values):
            raise UserError(f"--sweep {sweep}: a value comes twice; write decimals with a point")
        axes[key] = values
    if (count := prod(map(len, axes.values()))) > MAX_CANDIDATES:
        raise UserError(f"the sweep has {count:,} combinations; the limit is {MAX_CANDIDATES:,}")
    if "preset" in axes and "preset" in settings.model_fields_set:
        raise UserError("the preset is both set and swept; leave one out")

    given = {key: getattr(settings, key) for key in settings.model_fields_set}
    found = []
    for combination in product(*axes.values()):
        swept = dict(zip(axes, combination, strict=True))
        origins = {key: f"--sweep {key}={value}" for key, value in swept.items()}
        each = validate(Settings, given | swept, origins)
        values_of = each.filter_values()
        found.append(Candidate({key: values_of[key] for key in axes}, each))
    return found
