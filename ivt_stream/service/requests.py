"""The control topics, what each may cost, and how its payload is read."""

from time import perf_counter
from typing import NamedTuple

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.messages import control, wire
from ivt_stream.messages.control import Identifier, Request
from ivt_stream.service import procedures


class Kind(NamedTuple):
    type: type[Request]
    max_bytes: int
    per_second: float
    at_once: int
    #: Comes many times a second, and is answered only if it has a `request_id` or is refused.
    quiet: bool = False


_SMALL, _AREAS = 2**10, 512 * 2**10
#: JSON may spell one character with six bytes.
_VARIABLES = 6 * control.MAX_VARIABLE_BYTES

KINDS = {
    "marker": Kind(control.MarkerRequest, 16 * 2**10, 200, 1000),
    "aois": Kind(control.AoisRequest, _AREAS, 60, 120),
    "update_aois": Kind(control.UpdateAoisRequest, _AREAS, 500, 1000, quiet=True),
    "start_trial": Kind(control.StartTrialRequest, _AREAS + _VARIABLES, 100, 500),
    "end_trial": Kind(control.EndTrialRequest, _VARIABLES, 100, 500),
    "start_session": Kind(control.StartSessionRequest, 4 * _SMALL, 10, 100),
    "end_session": Kind(control.EndSessionRequest, _SMALL, 10, 100),
    "position": Kind(control.PositionRequest, _SMALL, 200, 400, quiet=True),
    "looking": Kind(control.LookingRequest, _SMALL, 200, 400, quiet=True),
    "shared": Kind(control.SharedRequest, _SMALL, 50, 100, quiet=True),
    "alive": Kind(control.AliveRequest, _SMALL, 200, 400, quiet=True),
    "gone": Kind(control.GoneRequest, _SMALL, 200, 400, quiet=True),
    "resend": Kind(control.ResendRequest, _SMALL, 200, 400),
    **{
        name: Kind(kind, procedures.MAX_REQUEST_BYTES[name], 250, 1000)
        for name, kind in procedures.REQUESTS.items()
    },
}
_UNKNOWN = Kind(Request, 0, 10, 10)

#: Each such part of a request counts as a request of its own against the rate.
_BYTES_PER_TURN = 8 * 2**10


class Envelope(msgspec.Struct):
    """What can be read even of a request that is otherwise wrong."""

    request_id: Identifier | None = None
    after: Identifier | None = None


class Rates:
    def __init__(self) -> None:
        self._paid_until_s: dict[str, float] = {}

    def admit(self, name: str, size: int) -> bool:
        name = name if name in KINDS else ""
        kind, now_s = KINDS.get(name, _UNKNOWN), perf_counter()
        paid_until_s = max(self._paid_until_s.get(name, now_s), now_s)
        if paid_until_s - now_s >= kind.at_once / kind.per_second:
            return False
        turns = 1 + min(size, kind.max_bytes) // _BYTES_PER_TURN
        self._paid_until_s[name] = paid_until_s + turns / kind.per_second
        return True


def envelope(payload: bytes) -> Envelope:
    try:
        return msgspec.json.decode(payload, type=Envelope)
    except wire.UNREADABLE:
        return Envelope()


def read(name: str, payload: bytes) -> Request:
    if name not in KINDS:
        raise UserError(f"the control topics are {', '.join(KINDS)}")
    if len(payload) > (limit := KINDS[name].max_bytes):
        raise UserError(f"the message is larger than {limit} bytes, the limit")
    try:
        return msgspec.json.decode(payload or b"{}", type=KINDS[name].type)
    except wire.UNREADABLE as error:
        raise UserError(f"not a valid {name} request: {error}") from None
