"""The embedded broker, for a lab that has no other."""

import asyncio
import errno
import logging
import socket
from collections.abc import Callable

from ivt_stream.config.hosts import is_loopback
from ivt_stream.errors import UserError
from ivt_stream.mqtt.embedded_mends import MendedBroker

#: The second is Windows' own number for it.
_ADDRESS_IN_USE = (errno.EADDRINUSE, 10048)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0].rstrip(".")
        if error.errno in _ADDRESS_IN_USE:
            cause = "the port is already in use"
        raise UserError(
            f"the embedded broker cannot listen on {host} port {port}: {cause}. Choose another "
            f"with --broker-port, or use a broker that runs there with --broker mqtt://{host}:{port}"
        ) from None


async def serve(
    host: str, port: int, username: str | None, password: str | None, ready: Callable[[str], None]
) -> None:
    """Runs until it is cancelled."""
    login = (username, password) if username and password else None
    if not (login or is_loopback(host)):
        raise UserError(
            f"on {host} anyone on the network could read gaze, so the embedded broker needs "
            "--broker-username, with IVT_BROKER_PASSWORD or --broker-password-file"
        )
    for library in ("amqtt", "transitions"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    with _listen(host, port) as listener:
        broker = MendedBroker(listener, login)
        await broker.start()
        try:
            ready(f"mqtt://{host}:{port}")
            await asyncio.Future()
        finally:
            try:
                await broker.hand_over()
                await broker.stop_accepting()
            finally:
                # On Windows, a loop fails if a socket that it still watches is closed.
                broker.stop_serving()
