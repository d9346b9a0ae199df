"""The events that give a study its structure: sessions and trials."""

from typing import TypeAlias

from ivt_stream.messages.base import Event

#: What a trial's variables hold. Each becomes one cell of a table.
Variables: TypeAlias = dict[str, str | bool | int | float | None]


class SessionEvent(Event, frozen=True):
    """`session` tells the visits of one participant apart."""

    time_us: int
    participant: str
    session: str | None


class SessionStart(SessionEvent, frozen=True, tag="session_start"):
    """One participant's recording begins. The filter starts afresh, and trials count from 1."""


class SessionEnd(SessionEvent, frozen=True, tag="session_end"):
    """That recording is over."""


class TrialEvent(Event, frozen=True):
    """`trial` counts from 1 in a session."""

    time_us: int
    trial: int
    name: str
    variables: Variables


class TrialStart(TrialEvent, frozen=True, tag="trial_start"):
    """A trial begins."""


class TrialEnd(TrialEvent, frozen=True, tag="trial_end"):
    """The trial that began at `start_us` is over. `variables` has those of its start and its
    results. It is not `completed` if its script failed or vanished, or if the run ended in it."""

    start_us: int
    completed: bool
