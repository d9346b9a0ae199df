"""Reads what arrives, which anyone may have sent and a later release may have written."""

from typing import get_args

import msgspec

from ivt_stream.messages import wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.messages.events import AnyEvent, EventsLost
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.link import Incoming

_KNOWN_EVENTS = {kind.__struct_config__.tag for kind in get_args(AnyEvent)}


class UnknownEvent(Event, frozen=True, tag="unknown"):
    """Holds the place of an event of a later release in the order, and is never handed on."""


class _Envelope(msgspec.Struct):
    type: str
    stream: str
    run_id: str
    seq: int
    decided_us: int = 0


def decode(incoming: Incoming) -> Message | None:
    """None for what is not a message of the stream in whose topics it stands."""
    message: Message | None
    try:
        message = wire.decode(incoming.payload)
    except wire.UNREADABLE:
        message = _stand_in(incoming.payload)
    if message is None or not incoming.topic.startswith(topics.topic(message.stream)):
        return None
    return message if message.run_id and "/" not in message.stream else None


def _stand_in(payload: bytes) -> Event | None:
    try:
        found = msgspec.json.decode(payload, type=_Envelope)
    except wire.UNREADABLE:
        return None
    stream, run_id, seq, decided_us = found.stream, found.run_id, found.seq, found.decided_us
    if found.type not in _KNOWN_EVENTS:
        return UnknownEvent(stream=stream, run_id=run_id, seq=seq, decided_us=decided_us)
    # The script may rely on this type, so it must learn that one could not be read.
    return EventsLost(seq, seq, stream=stream, run_id=run_id, seq=seq, decided_us=decided_us)
