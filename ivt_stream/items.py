"""Whatever changes a result is an item: a block of samples, or a note between two samples.

A source yields items, a client's request becomes one, and a recording stores them. Their times are
on the stream's clock, and areas are written as in the config file.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from ivt_stream.messages.procedures import Calibration, Validation
from ivt_stream.messages.study import Variables
from ivt_stream.samples import Break, Samples, Setup

AreaTables: TypeAlias = list[dict[str, Any]]


@dataclass(frozen=True)
class Mark:
    """A marker: from a client, from a row of a file, or from the tracker's TTL input."""

    time_us: int
    text: str
    origin: Literal["client", "recording", "ttl"] = "recording"


@dataclass(frozen=True)
class AreaChange:
    """These areas replace those before. Without a time, they do so at the newest sample."""

    aois: AreaTables
    time_us: int | None = None


@dataclass(frozen=True)
class AreaUpdate:
    """These areas take the place of those with the same names, whose visits go on."""

    aois: AreaTables
    time_us: int


@dataclass(frozen=True)
class BeginTrial:
    """With `aois`, those areas hold until its end, and then the ones before hold again."""

    time_us: int
    name: str
    variables: Variables = field(default_factory=dict)
    aois: AreaTables | None = None


@dataclass(frozen=True)
class EndTrial:
    """`variables` are added to those of the trial's start."""

    time_us: int
    variables: Variables = field(default_factory=dict)
    completed: bool = True


@dataclass(frozen=True)
class BeginSession:
    """`first_id` is the `id` of its first event, so that a recording gives the same ones."""

    time_us: int
    participant: str
    session: str | None = None
    first_id: int = 0


@dataclass(frozen=True)
class EndSession:
    time_us: int


@dataclass(frozen=True)
class Outcome:
    """What a validation or a step of a calibration came to. It is published as it is."""

    event: Validation | Calibration


Note: TypeAlias = (
    Setup
    | Break
    | Mark
    | AreaChange
    | AreaUpdate
    | BeginTrial
    | EndTrial
    | BeginSession
    | EndSession
    | Outcome
)

Item: TypeAlias = Samples | Note
