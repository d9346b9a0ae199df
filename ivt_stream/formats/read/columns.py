"""Which column of a file holds what.

A column is known by its key, which is its name in the slim format. In a pattern of keys or
headers, {s} stands for an eye and {a} for an axis.
"""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from ivt_stream.config.files import FileSettings
from ivt_stream.errors import UserError

SIDES = ("left", "right")

#: Our own files have a column of notes, whose header carries the version of the format.
FORMAT_VERSION = 1
NOTES_HEADER = f"ivt_stream_v{FORMAT_VERSION}"

#: Texts that only some commands look at, and that stay as they are written until then.
ANNOTATIONS = ("gt_event_type", "filter_name", "stimulus")

#: The keys whose cells say whose recording a row belongs to.
OWNERS = ("recording", "participant", "session")

TEXTS = frozenset({*ANNOTATIONS, *OWNERS, "sensor", "event", "event_value", "notes"})

#: The key of a trial variable is this and then its header.
VARIABLE = "variable:"

#: Cells such as "(0.4, 0.5)", and the keys of their parts.
TUPLES = {
    f"{what}_{side}_{unit}": [f"{what}_{side}_{axis}_{unit}" for axis in axes]
    for what, unit, axes in (
        ("gaze", "norm", "xy"),
        ("gaze", "user", "xyz"),
        ("eye", "user", "xyz"),
    )
    for side in SIDES
}

#: For each key, the headers that mean it, best first.
Headers: TypeAlias = Mapping[str, Sequence[str]]

_TIME_UNITS = {"time_us": "us", "time_ms": "ms", "time_s": "s", "recording_timestamp": None}
_UNIT_AT_END = re.compile(r"[\W_](ns|us|ms|s)[\W_]*$")
_SPELLINGS = {
    "dacs|rcs": "",
    "microseconds?|μs|usec": "us",
    "milliseconds?|msec": "ms",
    "seconds?|sec": "s",
    "millimet(?:er|re)s?": "mm",
    "pixels?": "px",
    "normali[sz]ed": "norm",
}


def is_flag(key: str) -> bool:
    return "validity" in key and not key.startswith(VARIABLE)


def _spelled(header: str) -> str:
    text = unicodedata.normalize("NFKC", header).casefold()
    for spellings, unit in _SPELLINGS.items():
        text = re.sub(spellings, unit, text)
    return text


@lru_cache(maxsize=4096)
def plain(header: str) -> str:
    """A header without its case, spacing, punctuation and unit spelling."""
    return re.sub(r"[\W_]+", "", _spelled(header))


def expand(patterns: Headers) -> Headers:
    """Each pattern for each eye and axis, with the headers made plain."""
    return {
        key.format(s=side, a=axis): [plain(name.format(s=side, a=axis)) for name in names]
        for key, names in patterns.items()
        for side in (SIDES if "{s}" in key else [""])
        for axis in ("xyz" if "{a}" in key else [""])
    }


@dataclass(frozen=True)
class Columns:
    """`places` has the index of each key's column. The times are under the key `time`.

    `time_unit` is None where only the data can tell it, and "date" for ISO dates.
    """

    places: Mapping[str, int]
    time_unit: str | None

    def __contains__(self, key: str) -> bool:
        return key in self.places


def find_places(
    header: Sequence[str], known: Headers, mappable: Headers, settings: FileSettings
) -> dict[str, int]:
    """Those that the setting `columns` names come first. It may name the keys of `mappable`."""
    names = [plain(cell) for cell in header]
    for name in names:
        if (version := re.fullmatch(r"ivtstreamv(\d+)", name)) and name != plain(NOTES_HEADER):
            raise UserError(
                f"it is in version {version[1]} of the slim format, and this ivt-stream reads "
                f"version {FORMAT_VERSION}; update ivt-stream"
            )
    mapped = {
        _key(key, mappable): _chosen(header, name, f"the setting columns.{key}")
        for key, name in settings.columns.items()
    }
    places = dict(mapped)
    for key, spellings in known.items():
        found = next((name for name in spellings if name in names), None)
        if found and key not in mapped and names.index(found) not in mapped.values():
            places[key] = _only_place(header, names, found)
    return places


def choose_time(header: Sequence[str], found: Mapping[str, int], settings: FileSettings) -> Columns:
    """Of the time columns that were found, the earliest among the keys is the best."""
    places = dict(found)
    times = {key: places.pop(key) for key in found if key in _TIME_UNITS}
    unnamed = places.pop("time", None)
    mapped = {plain(name) for name in settings.columns.values()}

    def rank(key: str) -> tuple[bool, bool]:
        return plain(header[times[key]]) not in mapped, key != f"time_{settings.time_unit}"

    if settings.time_column:
        time = _chosen(header, settings.time_column, "--time-column")
    elif times:
        time = times[min(times, key=rank)]
    elif "device_time_us" in places:
        time = places["device_time_us"]
    elif unnamed is not None:
        time = unnamed
    else:
        raise UserError(
            "it has no time column (time_us, time_ms, Recording timestamp or system_time_stamp); "
            "name yours with --time-column"
        )
    units = {index: _TIME_UNITS[key] for key, index in times.items()}
    if "device_time_us" in places:
        units[places["device_time_us"]] = "us"
    suffix = _UNIT_AT_END.search(_spelled(header[time]))
    unit = units.get(time) or (suffix[1] if suffix else None)
    if unit is None and "device_time_us" not in places:
        # Any other time column of a known unit tells this one's.
        for key, index in times.items():
            if index != time and _TIME_UNITS[key]:
                places[key] = index
    unit = unit if settings.time_unit == "auto" else settings.time_unit
    return Columns({**places, "time": time}, unit)


def _only_place(header: Sequence[str], names: list[str], name: str) -> int:
    if names.count(name) > 1:
        raise UserError(f"two columns are called {header[names.index(name)]!r}; keep one")
    return names.index(name)


def _chosen(header: Sequence[str], name: str, setting: str) -> int:
    if header.count(name) == 1:
        return header.index(name)
    names = [plain(cell) for cell in header]
    if plain(name) not in names:
        close = difflib.get_close_matches(name, header, 1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        raise UserError(f"it has no column {name!r}, which {setting} names{hint}")
    return _only_place(header, names, plain(name))


def _key(name: str, mappable: Headers) -> str:
    for key, spellings in mappable.items():
        if plain(name) in spellings:
            return key
    close = difflib.get_close_matches(name.lower(), mappable, 1)
    raise UserError(
        f"the setting columns.{name} is not a column of the slim format"
        + (f" (did you mean {close[0]}?)" if close else '; write slim name = "your header"')
    )
