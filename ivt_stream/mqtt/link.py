"""One connection to a broker, and the loop that renews it.

aiomqtt connects, logs in and subscribes. Its `publish` and `messages` would pass each message
through a task and several turns of the event loop, which benchmarks/link.py measures. So messages
go through the public API of the paho client inside it, and `paho_inside` is the one seam.
"""

import asyncio
import logging
import secrets
import select
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import aiomqtt
from aiomqtt import Will as Will
from paho.mqtt.client import Client as Paho
from paho.mqtt.client import MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.mqtt.address import Address

log = logging.getLogger(__name__)

#: After this much silence the broker is pinged, and after as much again the link is given up.
KEEPALIVE_S = 3
#: aiomqtt looks once a second whether a ping is due, which is too late at this keepalive.
_PING_CHECK_S = 0.5
_ANSWER_S = 4
_LOGIN_REFUSED = (134, 135)

T = TypeVar("T")


class Incoming(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


class LinkError(UserError):
    """The broker cannot be reached. That may pass."""


class RefusedError(UserError):
    """The broker said no, or could not prove who it is. Trying again will not help."""


def paho_inside(client: aiomqtt.Client) -> Paho:
    return client._client


class Link:
    """`acknowledged` gets the id that `send` returned, when the broker has that QoS 1 message."""

    def __init__(
        self,
        address: "Address",
        receive: Callable[[Incoming], None],
        identifier: str | None = None,
        will: Will | None = None,
        acknowledged: Callable[[int], None] | None = None,
    ) -> None:
        self._address, self._receive, self._acknowledged = address, receive, acknowledged
        self._loop = asyncio.get_running_loop()
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self._mqtt = aiomqtt.Client(
            address.host,
            address.port,
            username=address.username,
            password=address.password,
            tls_context=address.tls,
            identifier=identifier or f"ivt-{secrets.token_hex(8)}",
            will=will,
            keepalive=KEEPALIVE_S,
            timeout=_ANSWER_S,
            max_inflight_messages=0,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        # paho holds a lock during its callbacks, so they only note what has arrived.
        self._arrived: list[Incoming | int] = []
        #: Whether we are in a call to paho after which we hand on and write anyway.
        self._in_paho = False
        self._reading = False
        self._refusal: ReasonCode | None = None
        self._blocked_fileno: int | None = None
        self._paho = paho = paho_inside(self._mqtt)
        self._tell_aiomqtt_of_connect: Any = paho.on_connect
        paho.connect_timeout = _ANSWER_S
        paho.disable_logger()
        paho.on_connect, paho.on_disconnect = self._on_connect, self._on_disconnect
        paho.on_message, paho.on_publish = self._on_message, None
        paho.on_socket_register_write = self._on_something_to_write
        paho.on_socket_unregister_write = self._on_nothing_to_write

    async def open(self, topics: Sequence[tuple[str, int]]) -> None:
        """Connect and subscribe. On return, the retained messages have been received."""
        try:
            await self._unless_closed(self._mqtt.__aenter__())
            if sock := self._paho.socket():
                self._loop.add_reader(sock.fileno(), self._read)
            self._keep_alive()
            granted = await self._unless_closed(self._mqtt.subscribe(list(topics)))
            if refused := [t for (t, _), code in zip(topics, granted, strict=True) if code == 128]:
                raise RefusedError(f"the broker at {self._address} forbids reading {refused[0]}")
            # A broker answers in order, so this answer comes after the retained messages.
            await self._unless_closed(self._mqtt.unsubscribe("ivt/none"))
        except BaseException as error:
            self.abort()
            if isinstance(error, aiomqtt.MqttError):
                raise self._explain(error) from None
            raise

    def send(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> int:
        """Write a message to the socket before returning, if the socket takes it."""
        self._in_paho = True
        try:
            message_id = self._paho.publish(topic, payload, qos, retain).mid
            self._write()
        finally:
            self._in_paho = False
        return message_id

    @property
    def congested(self) -> bool:
        return self._blocked_fileno is not None

    def is_receiving(self) -> bool:
        """Whether something has arrived but is not handed on yet. Any thread may ask."""
        with suppress(OSError, ValueError):  # The socket has just been closed.
            if (sock := self._paho.socket()) and select.select([sock], [], [], 0)[0]:
                return True
        return self._reading

    def close(self) -> None:
        """Say goodbye, so that the broker drops the last will."""
        if not self.closed.done():
            self._paho.disconnect()
            self._write()
        self.abort()

    def abort(self) -> None:
        if isinstance(sock := self._paho.socket(), socket.socket):
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            # The goodbye cannot be written now, so paho gives the socket up.
            self._paho.disconnect()
            self._paho.loop_write()
        self._on_disconnect()

    async def _unless_closed(self, step: Awaitable[T]) -> T:
        task = asyncio.ensure_future(step)
        try:
            either: list[asyncio.Future[Any]] = [task, self.closed]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise aiomqtt.MqttError(str(self._refusal or "it closed the connection"))
            return task.result()
        finally:
            task.cancel()

    def _explain(self, error: aiomqtt.MqttError) -> UserError:
        where = f"the broker at {self._address}"
        if self._refusal is not None and self._refusal.value in _LOGIN_REFUSED:
            return RefusedError(
                f"{where} refused the login; check --broker-username and the password "
                "(IVT_BROKER_PASSWORD or --broker-password-file)"
            )
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return RefusedError(
                f"{where} has a certificate that cannot be trusted ({error}); check its host name, "
                "and give the certificate that signed it with --broker-ca-file"
            )
        return LinkError(f"cannot reach {where}: {error}. Is it running? Check --broker")

    def _read(self) -> None:
        paho, sock = self._paho, self._paho.socket()
        # With this callback set, paho would also build costly reports of each QoS 0 write.
        paho.on_publish = self._on_acknowledgement if self._acknowledged else None
        self._in_paho = self._reading = True
        try:
            paho.loop_read()
            # TLS may hold more than one packet, and the socket does not signal those.
            while isinstance(sock, ssl.SSLSocket) and paho.socket() and sock.pending():
                paho.loop_read()
        except Exception as error:
            log.warning("The broker sent what cannot be read: %r", error)
            self.abort()
        self._in_paho, paho.on_publish = False, None
        self._hand_on()
        self._reading = False
        if paho.want_write():
            self._loop.call_soon(self._write)  # Whoever waits for the message goes first.

    def _hand_on(self) -> None:
        arrived, self._arrived = self._arrived, []
        for item in arrived:
            if isinstance(item, Incoming):
                self._receive(item)
            elif self._acknowledged:
                self._acknowledged(item)

    def _write(self) -> None:
        if self.closed.done():
            self.abort()
            return
        self._paho.loop_write()
        if self._paho.want_write() and not self.congested and (sock := self._paho.socket()):
            self._blocked_fileno = sock.fileno()
            self._loop.add_writer(self._blocked_fileno, self._write)

    def _keep_alive(self) -> None:
        if not self.closed.done():
            self._paho.loop_misc()
            self._loop.call_later(_PING_CHECK_S, self._keep_alive)

    def _on_connect(self, paho: Paho, data: Any, flags: Any, code: Any, properties: Any) -> None:
        if code.is_failure:
            self._refusal = code  # paho hangs up next.
        else:
            self._tell_aiomqtt_of_connect(paho, data, flags, code, properties)

    def _on_disconnect(self, *_: Any) -> None:
        if not self.closed.done():
            self.closed.set_result(None)

    def _on_message(self, _paho: Paho, _data: Any, message: MQTTMessage) -> None:
        self._arrived.append(Incoming(message.topic, bytes(message.payload), bool(message.retain)))

    def _on_acknowledgement(self, _paho: Paho, _data: Any, message_id: int, *_: Any) -> None:
        self._arrived.append(message_id)

    def _on_something_to_write(self, *_: Any) -> None:
        if not self._in_paho:
            self._loop.call_soon_threadsafe(self._write)

    def _on_nothing_to_write(self, *_: Any) -> None:
        if self._blocked_fileno is not None:
            self._loop.remove_writer(self._blocked_fileno)
            self._blocked_fileno = None


def _backoff() -> Iterator[float]:
    pause_s = 0.05
    while True:
        yield pause_s
        pause_s = min(pause_s * 2, 0.5)


async def first_link(connect: Callable[[], Awaitable[Link]], wait_s: float) -> Link:
    """At the start a user is watching, so what goes wrong is raised."""
    deadline, pauses = perf_counter() + wait_s, _backoff()
    while True:
        try:
            return await connect()
        except LinkError:
            if perf_counter() >= deadline:
                raise
        await asyncio.sleep(next(pauses))


async def next_link(connect: Callable[[], Awaitable[Link]]) -> Link:
    """In the middle of a run nothing is given up. A refusal is reported, and tried more slowly."""
    pauses, reported = _backoff(), False
    while True:
        await asyncio.sleep(next(pauses))
        try:
            return await connect()
        except LinkError:
            continue
        except RefusedError as error:
            if not reported:
                log.error("ivt-stream: %s", error)
            reported = True
            await asyncio.sleep(5)
