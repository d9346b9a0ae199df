"""One stream name serves one service."""

import asyncio
from contextlib import suppress

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.messages import wire
from ivt_stream.messages.state import Status
from ivt_stream.mqtt import topics
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.link import Incoming, Link, first_link

#: A live service repeats its status every second.
_HEARTBEAT_WAIT_S = 2.5


def read_status(incoming: Incoming) -> Status | None:
    try:
        return msgspec.json.decode(incoming.payload, type=Status)
    except wire.UNREADABLE:
        return None


def name_taken(stream: str, address: Address) -> UserError:
    return UserError(
        f"the stream {stream!r} is already live on {address}; choose another name with --stream"
    )


async def check_free(address: Address, stream: str, wait_s: float) -> None:
    """Asks on a connection without a will, so that a refused service leaves no trace."""
    heard: asyncio.Queue[Incoming] = asyncio.Queue()

    async def connect() -> Link:
        link = Link(address, heard.put_nowait)
        await link.open([(topics.topic(stream, "status"), 0)])
        return link

    link = await first_link(connect, wait_s)
    try:
        if heard.empty() or not _is_live(heard.get_nowait()):
            return
        # What is retained may be left from a crash. Only a heartbeat proves a service.
        with suppress(asyncio.TimeoutError):
            if _is_live(await asyncio.wait_for(heard.get(), _HEARTBEAT_WAIT_S)):
                raise name_taken(stream, address)
    finally:
        link.close()


def _is_live(incoming: Incoming) -> bool:
    status = read_status(incoming)
    return status is not None and status.live
