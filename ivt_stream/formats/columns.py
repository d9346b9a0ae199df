"""The one table of headers: which column of a file holds what.

A column is known by its key, which is its name in the slim format.
"""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ivt_stream.config.files import FileSettings
from ivt_stream.errors import UserError

SIDES = ("left", "right")

#: Our own files have a column of notes, whose header carries the version of the format.
FORMAT_VERSION = 1
NOTES_HEADER = f"ivt_stream_v{FORMAT_VERSION}"

#: Key, then the other headers that mean the same, best first. {s} is an eye and {a} an axis.
_HEADERS = {
    "time_us": ("Recording timestamp us", "system_time_stamp", "timestamp_us"),
    "time_ms": ("Recording timestamp ms", "timestamp_ms"),
    "time_s": ("Recording timestamp s", "timestamp_s"),
    "recording_timestamp": (),
    "device_time_us": ("Eyetracker timestamp us", "Eyetracker timestamp", "device_time_stamp"),
    "gaze_{s}_{a}_mm": ("Gaze point {s} {a} mm",),
    "gaze_{s}_{a}_px": ("Gaze point {s} {a} px", "Gaze point {s} {a}"),
    "gaze_{s}_{a}_norm": ("{s}_gaze_point_on_display_area_{a}",),
    "gaze_{a}_mm": ("Gaze point {a} mm",),
    "gaze_{a}_px": ("Gaze point {a} px", "Gaze point {a}"),
    "gaze_{a}_norm": (),
    "eye_{s}_{a}_mm": ("Eye position {s} {a} mm", "Eye position {s} {a}"),
    "gaze_dir_{s}_{a}": ("Gaze direction {s} {a} norm", "Gaze direction {s} {a}"),
    "gaze_{s}_{a}_user": ("{s}_gaze_point_in_user_coordinate_system_{a}",),
    "eye_{s}_{a}_user": ("{s}_gaze_origin_in_user_coordinate_system_{a}",),
    "gaze_{s}_norm": ("{s}_gaze_point_on_display_area",),
    "gaze_{s}_user": ("{s}_gaze_point_in_user_coordinate_system",),
    "eye_{s}_user": ("{s}_gaze_origin_in_user_coordinate_system",),
    "validity_{s}": (),
    "{s}_gaze_point_validity": (),
    "{s}_gaze_origin_validity": (),
    "pupil_{s}_mm": (
        "Pupil diameter {s} mm",
        "Pupil diameter {s}",
        "{s}_pupil_diameter",
        "pupil_{s}",
    ),
    "openness_{s}_mm": ("Eye openness {s} mm", "Eye openness {s}", "{s}_eye_openness_value"),
    "width_px": ("Recording resolution width px", "Recording resolution width"),
    "height_px": ("Recording resolution height px", "Recording resolution height"),
    "mouse_x_px": ("Mouse position X px", "Mouse position X"),
    "gt_event_type": ("Eye movement type", "gt_sample_type"),
    "filter_name": ("Recording Fixation filter name",),
    "stimulus": ("Presented Stimulus name",),
    "recording": ("Recording name",),
    "participant": ("Participant name",),
    "sensor": (),
    "event": (),
    "event_value": (),
    "notes": (),
}

TEXTS = frozenset(list(_HEADERS)[list(_HEADERS).index("gt_event_type") :])

#: Texts that only some commands look at, and that stay as they are written until then.
ANNOTATIONS = ("gt_event_type", "filter_name", "stimulus")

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


def _spelled(header: str) -> str:
    text = unicodedata.normalize("NFKC", header).casefold()
    for spellings, unit in _SPELLINGS.items():
        text = re.sub(spellings, unit, text)
    return text


def plain(header: str) -> str:
    """A header without its case, spacing, punctuation and unit spelling."""
    return re.sub(r"[\W_]+", "", _spelled(header))


def _expanded() -> Iterator[tuple[str, list[str]]]:
    for key, others in _HEADERS.items():
        for s in SIDES if "{s}" in key else [""]:
            for a in "xyz" if "{a}" in key else [""]:
                names = [name.format(s=s, a=a) for name in (key, *others)]
                yield names[0], [NOTES_HEADER] if key == "notes" else names


_NAMES = {key: [plain(name) for name in names] for key, names in _expanded()}
_KNOWN = {name for names in _NAMES.values() for name in names}


@dataclass(frozen=True)
class Columns:
    """`places` has the index of each key's column. The times are under the key `time`."""

    places: dict[str, int]
    time_unit: str | None
    pro_lab: bool

    def __contains__(self, key: str) -> bool:
        return key in self.places


def count_known(cells: Sequence[str], settings: FileSettings) -> int:
    """How much a row looks like a header."""
    named = {plain(name) for name in (*settings.columns.values(), settings.time_column) if name}
    names = {plain(cell) for cell in cells if cell[-1:] and not cell.isdecimal()}
    return len(names & (_KNOWN | named)) + sum(name.startswith("ivtstreamv") for name in names)


def match(header: Sequence[str], settings: FileSettings) -> Columns:
    names = [plain(cell) for cell in header]
    for name in names:
        if (version := re.fullmatch(r"ivtstreamv(\d+)", name)) and name != plain(NOTES_HEADER):
            raise UserError(
                f"it is in version {version[1]} of the slim format, and this ivt-stream reads "
                f"version {FORMAT_VERSION}; update ivt-stream"
            )

    def place(name: str) -> int:
        if names.count(name) > 1:
            raise UserError(f"two columns are called {header[names.index(name)]!r}; keep one")
        return names.index(name)

    def chosen(name: str, setting: str) -> int:
        if header.count(name) == 1:
            return header.index(name)
        if plain(name) not in names:
            close = difflib.get_close_matches(name, header, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise UserError(f"it has no column {name!r}, which {setting} names{hint}")
        return place(plain(name))

    mapped = {
        _key(key): chosen(name, f"the setting columns.{key}")
        for key, name in settings.columns.items()
    }
    places = dict(mapped)
    for key, spellings in _NAMES.items():
        found = next((name for name in spellings if name in names), None)
        if found and key not in mapped and names.index(found) not in mapped.values():
            places[key] = place(found)

    times = {key: places.pop(key) for key in _TIME_UNITS if key in places}
    if settings.time_column:
        time = chosen(settings.time_column, "--time-column")
    elif times:
        time = times[min(times, key=lambda k: (k not in mapped, k != f"time_{settings.time_unit}"))]
    elif "device_time_us" in places:
        time = places["device_time_us"]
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
    return Columns(
        {**places, "time": time},
        unit if settings.time_unit == "auto" else settings.time_unit,
        pro_lab=any(name.startswith("recordingtimestamp") for name in names),
    )


def _key(name: str) -> str:
    for key, spellings in _NAMES.items():
        if plain(name) in spellings:
            return key
    close = difflib.get_close_matches(name.lower(), _NAMES, 1)
    raise UserError(
        f"the setting columns.{name} is not a column of the slim format"
        + (f" (did you mean {close[0]}?)" if close else '; write slim name = "your header"')
    )
