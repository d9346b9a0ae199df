"""What the experimenter's page asks of a stream, and what came of it."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from ivt_stream.client import Client, StreamDown
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.errors import UserError
from ivt_stream.messages.control import LEASE_S, Identifier
from ivt_stream.monitor.display import Display
from ivt_stream.monitor.procedure import Kind
from ivt_stream.monitor.relay import Relay

#: The page repeats a marker by itself. Ending a session waits for the disk.
_MARKER_TIMEOUT_S, _SESSION_TIMEOUT_S = 2.0, 30.0

_SHARED_EVERY_S = LEASE_S / 4


class _Command(Struct, frozen=True, kw_only=True, tag_field="command"):
    """`run_id` is the run that the page showed, and no other obeys."""

    stream: str
    run_id: Identifier


class Mark(_Command, frozen=True, tag="marker"):
    """The page sends this with the same `request_id` until it is answered. `waited_ms` says how
    long ago the experimenter pressed Enter, which is where the marker belongs. Once an outcome has
    told the page that `time_us`, it sends it along."""

    text: str
    request_id: Identifier
    waited_ms: Annotated[float, Meta(ge=0, le=1e9)] = 0
    time_us: int | None = None


class StartSession(_Command, frozen=True, tag="start_session"):
    participant: str
    session: str | None
    consent_confirmed: bool


class EndSession(_Command, frozen=True, tag="end_session"):
    pass


class StartProcedure(_Command, frozen=True, tag="start_procedure"):
    kind: Kind
    points: int


class Decide(_Command, frozen=True, tag="decide"):
    step: int
    redo: list[int]


class StopProcedure(_Command, frozen=True, tag="stop_procedure"):
    pass


Command: TypeAlias = Mark | StartSession | EndSession | StartProcedure | Decide | StopProcedure


class Outcome(Struct, frozen=True):
    """What is `unanswered` may or may not have been obeyed."""

    state: Literal["accepted", "refused", "unanswered"]
    error: str | None = None
    time_us: int | None = None
    result: dict[str, Any] | None = None


class Controls:
    def __init__(self, settings: BrokerSettings, relay: Relay, client: Client) -> None:
        self._settings, self._relay, self._client = settings, relay, client
        self._displays: dict[str, Display] = {}

    def display(self, name: str) -> Display:
        if name not in self._relay.streams:
            raise UserError("This stream is not on the broker yet.")
        if name not in self._displays:
            make_client = partial(Client, self._settings, name)
            self._displays[name] = Display(self._relay.streams[name], make_client)
        return self._displays[name]

    async def obey(self, command: Command) -> Outcome:
        stream = self._relay.streams.get(command.stream)
        if stream is None or stream.run.id != command.run_id:
            return Outcome("unanswered", "the monitor does not hear that run")
        try:
            return await self._obey(command)
        except UserError as error:
            return Outcome("refused", str(error))

    async def announce_sharing(self) -> None:
        """Keeps the Shared indicator of every stream on, wherever it is shown."""
        while True:
            running = [name for name, each in self._relay.streams.items() if each.run.going_on]
            await asyncio.gather(asyncio.sleep(_SHARED_EVERY_S), *map(self._announce, running))

    async def close(self) -> None:
        await asyncio.gather(*(display.close() for display in self._displays.values()))

    async def _obey(self, command: Command) -> Outcome:
        match command:
            case Mark():
                payload = {"text": command.text, "request_id": command.request_id}
                time_us = self._time_of(command)
                return await self._ask(command, _MARKER_TIMEOUT_S, **payload, time_us=time_us)
            case StartSession():
                return await self._ask(
                    command,
                    _SESSION_TIMEOUT_S,
                    participant=command.participant,
                    session=command.session,
                    consent_confirmed=command.consent_confirmed,
                )
            case EndSession():
                return await self._ask(command, _SESSION_TIMEOUT_S)
            case StartProcedure():
                await self.display(command.stream).start(command.kind, command.points)
            case Decide():
                self.display(command.stream).decide(command.step, command.redo)
            case StopProcedure():
                self.display(command.stream).stop("you cancelled it")
        return Outcome("accepted")

    async def _ask(self, command: Command, timeout_s: float, **payload: Any) -> Outcome:
        """A command that the service obeys is named as its control topic."""
        name, payload["run_id"] = str(command.__struct_config__.tag), command.run_id
        try:
            reply = await self._client.request(name, payload, timeout_s, stream=command.stream)
        except StreamDown as error:
            return Outcome("unanswered", str(error), payload.get("time_us"))
        return Outcome("accepted", time_us=reply.time_us, result=reply.result)

    def _time_of(self, mark: Mark) -> int | None:
        now_us, info = self._client.now_us(mark.stream), self._relay.streams[mark.stream].run.info
        if mark.time_us is not None or now_us is None or info is None or not info.clock.speed:
            return mark.time_us
        return now_us - round(mark.waited_ms * 1000 * info.clock.speed)

    async def _announce(self, name: str) -> None:
        with suppress(UserError):
            await self._client.request("shared", {}, timeout=_SHARED_EVERY_S, stream=name)
