"""Messages as JSON."""

from typing import TypeAlias

import msgspec

from ivt_stream.messages.control import Aois, Reply
from ivt_stream.messages.events import AnyEvent
from ivt_stream.messages.present import Head, Looking, Sample, Study
from ivt_stream.messages.state import Gaze, Info, OpenFixation, Quality, Status

AnyMessage: TypeAlias = (
    AnyEvent
    | OpenFixation
    | Gaze
    | Quality
    | Info
    | Status
    | Aois
    | Reply
    | Sample
    | Looking
    | Head
    | Study
)

#: A start that is this old when it is handed on is marked `late`.
LATE_S = 0.1

#: NaN becomes null.
encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(AnyMessage).decode

#: What decoding raises for bytes that anyone may have sent.
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
