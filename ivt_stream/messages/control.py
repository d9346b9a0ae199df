"""What clients send under `control/`, and what the service answers."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ivt_stream.messages.base import Message

MAX_MARKER_CHARACTERS = 1000

RequestId = Annotated[str, Meta(min_length=1, max_length=64)]


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The answer on `reply` repeats `request_id`. A request that is sent again with the same
    `request_id` is answered again but obeyed only once."""

    request_id: RequestId | None = None


class MarkerRequest(Request, frozen=True):
    """`control/marker`. Without `time_us` the marker is placed at the time of its arrival."""

    text: Annotated[str, Meta(min_length=1, max_length=MAX_MARKER_CHARACTERS)]
    time_us: Annotated[int, Meta(ge=-(2**53), le=2**53)] | None = None


class AoisRequest(Request, frozen=True):
    """`control/aois`. Replaces all areas; each is written as in the config file."""

    aois: list[dict[str, Any]]


class ResendRequest(Request, frozen=True):
    """`control/resend`. Publishes the events from `from_seq` to `to_seq`, or to the last, again."""

    from_seq: Annotated[int, Meta(ge=0)]
    to_seq: Annotated[int, Meta(ge=0)] | None = None
    reply_topic: str | None = None


class Reply(Message, frozen=True, tag="reply"):
    """Whether a request was obeyed. `time_us` is the stream's clock when it was."""

    request: str
    request_id: str | None
    accepted: bool
    error: str | None
    time_us: int


class Aois(Message, frozen=True, tag="aois"):
    """The areas in force, each written as in the config file. Retained."""

    aois: list[dict[str, Any]]
