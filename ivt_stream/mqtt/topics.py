"""The names of a stream's topics."""

import re

from ivt_stream.errors import UserError

#: In place of a stream's name, subscribes to every stream on the broker.
ALL_STREAMS = "+"

RETAINED = ("info", "status", "aois")
#: Sent at QoS 0, and dropped when they cannot go out at once.
FLEETING = ("gaze", "fixation", "quality", "sample", "head", "study")

_REPLY_LEVELS = re.compile(r"[\w.-]{1,64}(/[\w.-]{1,64}){0,3}")


def topic(stream: str, rest: str = "") -> str:
    return f"ivt/{stream}/{rest}"


def check_reply_topic(stream: str, name: str) -> None:
    """A client must not make the service write to another stream, nor over its own topics."""
    rest = name.removeprefix(topic(stream))
    taken = rest in (*RETAINED, *FLEETING, "reply", "looking") or rest.split("/")[0] in (
        "events",
        "control",
    )
    if rest == name or taken or not _REPLY_LEVELS.fullmatch(rest):
        raise UserError(f"reply_topic must be a free topic such as {topic(stream, 'resend/NAME')}")
