"""PyGaze's log from Tobii's older SDK. Each start of recording begins a table, at the time 0."""

from dataclasses import replace

from ivt_stream.formats.read.dialects import pygaze


def _recognises(names: list[str]) -> bool:
    """It has no pupil sizes, and its events come after the gaze."""
    if not pygaze.DIALECT.recognises(names) or "pupilsizeleft" in names:
        return False
    return names.index("event") > names.index("gazepointxleft")


DIALECT = replace(
    pygaze.DIALECT,
    recognises=_recognises,
    valid_digits=(0, 1),
    arrival_times=False,
    messages_last=True,
)
