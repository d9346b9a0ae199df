"""One stream name serves one service, and that service must be allowed to publish."""

import asyncio
from contextlib import suppress
from typing import Any

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.loop import within
from ivt_stream.messages import wire
from ivt_stream.messages.state import SILENT_S, Status
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.link import Incoming, Link, first_link

#: A broker that has acknowledged a message passes it on within this time, or never.
_ECHO_S = 3.0


def read_status(incoming: Incoming) -> Status | None:
    try:
        return msgspec.json.decode(incoming.payload, type=Status)
    except wire.UNREADABLE:
        return None


def name_taken(stream: str, address: Address) -> UserError:
    return UserError(
        f"the stream {stream!r} is already live on {address}; choose another name with --stream"
    )


class Witness:
    """Listens to the stream as a subscriber would. It has no last will, so a service that is
    refused leaves no trace.

    Under MQTT 3.1.1 a broker acknowledges a message that its access rules forbid, and drops it.
    Only a subscriber can tell.
    """

    def __init__(self, address: Address, stream: str, run_id: str) -> None:
        self._address, self._stream, self._run_id = address, stream, run_id
        self._statuses: asyncio.Queue[Status] = asyncio.Queue(100)
        self._events_dropped = False
        self._link: Link | None = None

    async def open(self, wait_s: float) -> None:
        async def connect() -> Link:
            link = Link(self._address, self._receive)
            await link.open([(topics.topic(self._stream, n), 1) for n in ("status", "events/+")])
            return link

        self._link = await first_link(connect, wait_s)

    def close(self) -> None:
        if self._link:
            self._link.close()

    async def check_free(self) -> None:
        """What is retained may be left from a crash. Only a heartbeat proves a service."""
        if not self._statuses.empty() and self._statuses.get_nowait().live:
            with suppress(asyncio.TimeoutError):
                if (await within(SILENT_S, self._statuses.get())).live:
                    raise name_taken(self._stream, self._address)

    async def check_status_arrives(self) -> None:
        assert self._link
        echo: asyncio.Future[Any] = asyncio.ensure_future(self._own_status())
        try:
            either = [echo, self._link.closed]
            done, _ = await asyncio.wait(either, timeout=_ECHO_S, return_when="FIRST_COMPLETED")
            if not done and await self._broker_answers() and not echo.done():
                raise self._forbidden("status")
        finally:
            echo.cancel()

    async def check_events_arrive(self) -> None:
        """Ends with the first event, which must come before a status that counts it."""
        assert self._link
        await asyncio.shield(self._link.closed)
        if self._events_dropped:
            raise self._forbidden("events/#")

    async def _broker_answers(self) -> bool:
        """Tells a broker that drops our messages from one that is only held up."""
        link = Link(self._address, lambda _: None)
        try:
            await link.open([(topics.topic(self._stream, "info"), 0)])
        except UserError:
            return False
        link.close()
        return True

    async def _own_status(self) -> Status:
        while (status := await self._statuses.get()).run_id != self._run_id:
            pass
        return status

    def _receive(self, incoming: Incoming) -> None:
        if self._link and self._link.closed.done():
            return
        if not incoming.topic.endswith("/status"):
            if self._run_id.encode() in incoming.payload:
                self.close()
        elif status := read_status(incoming):
            if status.run_id == self._run_id and status.next_seq:
                self._events_dropped = True
                self.close()
            if not self._statuses.full():
                self._statuses.put_nowait(status)

    def _forbidden(self, rest: str) -> UserError:
        return UserError(
            f"the broker at {self._address} drops what is published on "
            f"{topics.topic(self._stream, rest)}; let this login read and write "
            f"{topics.topic(self._stream, '#')} in its access rules, or check --broker-username"
        )
