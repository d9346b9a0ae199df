"""Checks what a client is given, and fills in the rest from the environment."""

import difflib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ivt_stream.config.broker import BrokerSettings, check_stream_name
from ivt_stream.config.hosts import is_loopback
from ivt_stream.config.load import validate, variable
from ivt_stream.errors import UserError
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.address import Address, address_of

_OTHER_ARGUMENTS = ("also", "from_seq", "run_id", "until_finished")
_PASSWORDS = {"broker_password", "broker_password_file"}


class UnknownArgumentError(UserError, TypeError):
    """Python programmers expect a `TypeError` for this."""


@dataclass(frozen=True)
class Arguments:
    address: Address
    broker_wait_s: float
    stream: str
    also: frozenset[str]
    from_seq: int | None
    run_id: str | None
    until_finished: bool

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.address.host)

    def check_target(self, stream: str) -> None:
        """A request can go only to a stream whose answers this client hears."""
        try:
            check_stream_name(stream)
        except ValueError as error:
            raise UserError(f"name one stream to send it to: {error}") from None
        if self.stream not in (stream, topics.ALL_STREAMS):
            raise UserError(
                f"this client listens to {self.stream!r}, so it would seem that {stream!r} did "
                "not answer; make a client for that stream, or for ALL_STREAMS"
            )


def check_arguments(
    broker: str | BrokerSettings | None,
    stream: str | None,
    also: Iterable[str],
    from_seq: int | None,
    run_id: str | None,
    until_finished: bool,
    login: Mapping[str, Any],
) -> Arguments:
    wanted = frozenset([also] if isinstance(also, str) else also)
    known = (*topics.RETAINED, *topics.FLEETING)
    if unknown := wanted.difference(known):
        raise UserError(f"there is no topic {min(unknown)!r}; choose from {', '.join(known)}")
    if from_seq is not None and from_seq < 0:
        raise UserError("events count from 0, so from_seq cannot be negative")
    one_stream = None if stream == topics.ALL_STREAMS else stream
    settings = _settings(broker, {"stream": one_stream, **login})
    return Arguments(
        address_of(settings),
        settings.broker_wait,
        stream or settings.stream,
        wanted,
        None if from_seq is None else int(from_seq),
        run_id,
        until_finished,
    )


def _settings(broker: str | BrokerSettings | None, given: dict[str, Any]) -> BrokerSettings:
    names = list(BrokerSettings.model_fields)
    for name in given:
        if name not in names:
            close = difflib.get_close_matches(name, [*names, *_OTHER_ARGUMENTS], 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise UnknownArgumentError(f"the client has no argument {name!r}{hint}")
    if isinstance(broker, BrokerSettings):
        values = {name: getattr(broker, name) for name in names}
    else:
        values = {name: text for name in names if (text := os.environ.get(variable(name)))}
        given = {"broker": broker, **given}
    given = {name: value for name, value in given.items() if value is not None}
    if _PASSWORDS & set(given):
        values = {name: value for name, value in values.items() if name not in _PASSWORDS}
    origins = {name: variable(name) for name in values if name not in given}
    return validate(BrokerSettings, values | given, origins)
