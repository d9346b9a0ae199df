"""The messages that tell the present moment. Each goes to the topic named by its type."""

from ivt_stream.messages.base import Message
from ivt_stream.messages.events import AoiDwell, FixationStart
from ivt_stream.messages.procedures import Validation
from ivt_stream.messages.study import SessionStart, TrialStart


class Sample(Message, frozen=True, tag="sample"):
    """One raw sample: the mean of the eyes that were found. While gaze is lost, all but the time is
    null. It is sent only while someone asks through `control/position`."""

    time_us: int
    x: float | None
    y: float | None
    x_mm: float | None
    y_mm: float | None
    x_px: float | None
    y_px: float | None
    pupil_mm: float | None
    distance_mm: float | None
    #: Each eye's own `x`, `y` and `pupil_mm`, or null if it was not found.
    left: tuple[float, float, float | None] | None = None
    right: tuple[float, float, float | None] | None = None


class Looking(Message, frozen=True, tag="looking"):
    """Where gaze rests, after the first `next_seq` events: the start of the open fixation, and the
    dwell of each area that gaze has dwelt in and rests in now. While the eyes move or are lost
    there is neither. It is sent only while someone asks through `control/looking`."""

    next_seq: int
    fixation: FixationStart | None
    dwells: tuple[AoiDwell, ...]


class Head(Message, frozen=True, tag="head"):
    """Each eye's place in the tracker's track box as x, y, z from 0 to 1, or null while it is not
    found. The ideal is 0.5. x grows to the participant's left, y downward and z with distance."""

    left: tuple[float, float, float] | None
    right: tuple[float, float, float] | None


class Study(Message, frozen=True, tag="study"):
    """How the study stands: the open session and trial, and the session's latest validation.
    `sessions_possible` needs `--record`, and `needs_consent` holds for a real tracker."""

    session: SessionStart | None
    trial: TrialStart | None
    validation: Validation | None
    calibrating: bool
    sessions_possible: bool
    needs_consent: bool
