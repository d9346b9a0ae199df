"""What clients send under `control/`, and what the service answers."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ivt_stream.messages.base import Message
from ivt_stream.messages.study import Variables

MAX_MARKER_CHARACTERS = 1000
MAX_NAME_CHARACTERS = 100
MAX_VARIABLES, MAX_VARIABLE_BYTES = 200, 16 * 2**10

#: What `control/position`, `control/looking` and `control/shared` ask for lasts this long.
LEASE_S = 5.0

Identifier = Annotated[str, Meta(min_length=1, max_length=64)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARACTERS)]

#: Languages such as MATLAB have only floats, so a time may be one. It is rounded.
Time = Annotated[float, Meta(ge=-(2**53), le=2**53)]


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The answer on `reply` repeats `request_id`. A request that is sent again with the same
    `request_id` is answered again but obeyed only once. One with a `run_id` is refused by any other
    run. One with a `client_id` makes that client the owner of the trial or procedure it starts.
    One with `after` is ignored until the request with that `request_id` has been answered."""

    request_id: Identifier | None = None
    run_id: Identifier | None = None
    client_id: Identifier | None = None
    after: Identifier | None = None


class MarkerRequest(Request, frozen=True):
    """`control/marker`. Without `time_us` the marker is placed at the time of its arrival."""

    text: Annotated[str, Meta(min_length=1, max_length=MAX_MARKER_CHARACTERS)]
    time_us: Time | None = None


class AoisRequest(Request, frozen=True):
    """`control/aois`. Replaces all areas; each is written as in the config file."""

    aois: list[dict[str, Any]]


class UpdateAoisRequest(Request, frozen=True):
    """`control/update_aois`. Each entry has an area's `name`, and the keys that change."""

    aois: list[dict[str, Any]]
    time_us: Time | None = None


class StartTrialRequest(Request, frozen=True):
    """`control/start_trial`. Without `aois`, the areas stay as they are."""

    name: Name
    variables: Variables = {}
    aois: list[dict[str, Any]] | None = None
    time_us: Time | None = None


class EndTrialRequest(Request, frozen=True):
    """`control/end_trial`. `variables` are added to those of the trial's start."""

    variables: Variables = {}
    completed: bool = True
    time_us: Time | None = None


class StartSessionRequest(Request, frozen=True):
    """`control/start_session`. The reply's `result` has the recording's `folder`."""

    participant: Name
    session: Name | None = None
    consent_confirmed: bool = False


class EndSessionRequest(Request, frozen=True):
    """`control/end_session`. It is answered when the recording is on the disk."""


class PositionRequest(Request, frozen=True):
    """`control/position`. Has each sample published on `sample` for the next five seconds."""


class LookingRequest(Request, frozen=True):
    """`control/looking`. Has `looking` published now, and at each change for five seconds."""


class SharedRequest(Request, frozen=True):
    """`control/shared`. The sender passes gaze on to another machine, so `status` has `shared`
    for the next five seconds."""


class AliveRequest(Request, frozen=True):
    """`control/alive`. The owner of a trial or a procedure sends this every second."""


class GoneRequest(Request, frozen=True):
    """`control/gone`. A client's last will and its goodbye, which ends what it owns."""


class ResendRequest(Request, frozen=True):
    """`control/resend`. Publishes the events from `from_seq` to `to_seq`, or to the last, again."""

    from_seq: Annotated[int, Meta(ge=0)]
    to_seq: Annotated[int, Meta(ge=0)] | None = None
    reply_topic: str | None = None


class Reply(Message, frozen=True, tag="reply"):
    """Whether a request was obeyed. `time_us` is the stream's clock when it was, and `next_seq`
    the number of events up to then."""

    request: str
    request_id: str | None
    accepted: bool
    error: str | None
    time_us: int
    result: dict[str, Any] | None = None
    next_seq: int | None = None


class Aois(Message, frozen=True, tag="aois"):
    """The areas in force, each written as in the config file. Retained. `outlines` has the same
    areas in millimetres from the top left, for drawing, and they hold from `time_us`."""

    aois: list[dict[str, Any]]
    outlines: list[dict[str, Any]] = []
    time_us: int | None = None
