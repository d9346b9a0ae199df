"""One connection to a broker, and the loop that renews it.

aiomqtt connects, subscribes and keeps the connection alive. It also passes each message through a
task and two turns of the event loop, which `Link` cuts out by overriding its paho callbacks.
"""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from ivt_stream.errors import UserError
from ivt_stream.mqtt.address import Address

log = logging.getLogger(__name__)

#: After this much silence the broker is pinged, and after as much again the link is given up.
KEEPALIVE_S = 3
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


class Link(aiomqtt.Client):
    def __init__(
        self,
        address: Address,
        receive: Callable[[Incoming], None],
        identifier: str | None = None,
        will: aiomqtt.Will | None = None,
    ) -> None:
        super().__init__(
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
        self.closed: asyncio.Future[None] = self._loop.create_future()
        #: Called with the id that `send` returned, when the broker has acknowledged that message.
        self.acknowledged: Callable[[int], None] = lambda _: None
        self._address, self._receive = address, receive
        self._client.connect_timeout = _ANSWER_S
        self._client.on_log = None
        self._sending = False
        self._blocked: int | None = None

    async def open(self, topics: Sequence[tuple[str, int]]) -> None:
        """Connect and subscribe. On return, the retained messages have been received."""
        try:
            await self._unless_closed(self.__aenter__())
            granted = await self._unless_closed(self.subscribe(list(topics)))
            if refused := [t for (t, _), code in zip(topics, granted, strict=True) if code == 128]:
                raise RefusedError(f"the broker at {self._address} forbids reading {refused[0]}")
            # A broker answers in order, so this answer comes after the retained messages.
            await self._unless_closed(self.unsubscribe("ivt/none"))
        except BaseException as error:
            self.abort()
            if isinstance(error, aiomqtt.MqttError):
                raise self._explain(error) from None
            raise

    def send(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> int:
        """Write a message to the socket before returning, if the socket takes it."""
        self._sending = True
        message_id = self._client.publish(topic, payload, qos, retain).mid
        self._sending = False
        self._write()
        return message_id

    @property
    def congested(self) -> bool:
        return self._blocked is not None

    def close(self) -> None:
        """Say goodbye, so that the broker drops the last will."""
        if not self.closed.done():
            self._client.disconnect()
            self._write()
        self.abort()

    def abort(self) -> None:
        self._client._sock_close()
        self._on_disconnect()

    async def _unless_closed(self, step: Awaitable[T]) -> T:
        task = asyncio.ensure_future(step)
        try:
            either: list[asyncio.Future[Any]] = [task, self.closed]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            # A refusal and the hang-up after it arrive together, and the refusal says more.
            if not task.done() and self._connected.done():
                self._connected.result()
            if not task.done():
                raise aiomqtt.MqttError("it closed the connection")
            return task.result()
        finally:
            task.cancel()

    def _explain(self, error: aiomqtt.MqttError) -> UserError:
        where = f"the broker at {self._address}"
        if isinstance(error, MqttConnectError) and error.rc in _LOGIN_REFUSED:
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

    def _write(self) -> None:
        if self.closed.done():
            self.abort()
            return
        # paho builds costly objects to report a written QoS 0 message, which nobody needs.
        self._client.on_publish = None
        self._client.loop_write()
        self._client.on_publish = self._on_publish
        sock = self._client.socket()
        if sock is None or not self._client.want_write():
            self._unblock()
        elif self._blocked is None:
            self._blocked = sock.fileno()
            self._loop.add_writer(self._blocked, self._write)

    def _unblock(self) -> None:
        if self._blocked is not None:
            self._loop.remove_writer(self._blocked)
            self._blocked = None

    # paho holds a lock during these callbacks, so our own code runs after them.

    def _on_message(self, client: Any, userdata: Any, message: Any) -> None:
        incoming = Incoming(message.topic, message.payload, bool(message.retain))
        self._loop.call_soon(self._receive, incoming)

    def _on_publish(self, client: Any, userdata: Any, mid: int, *_: Any, **__: Any) -> None:
        self._loop.call_soon(self.acknowledged, mid)

    def _on_disconnect(self, *_: Any, **__: Any) -> None:
        if not self.closed.done():
            self.closed.set_result(None)

    def _on_socket_register_write(self, *_: Any, **__: Any) -> None:
        if not self._sending:
            self._loop.call_soon_threadsafe(self._write)

    def _on_socket_unregister_write(self, *_: Any, **__: Any) -> None:
        self._unblock()

    async def _misc_loop(self) -> None:
        # aiomqtt's own looks once a second, too seldom to ping in time at this keepalive.
        while not self._client.loop_misc() and not self._disconnected.done():
            await asyncio.sleep(0.5)
        if self._disconnected.done():
            log.warning("The connection to the broker broke: %s", self._disconnected.exception())
        self.abort()


def _backoff() -> Iterator[float]:
    pause_s = 0.05
    while True:
        yield pause_s
        pause_s = min(pause_s * 2, 0.5)


async def first_link(connect: Callable[[], Awaitable[Link]], wait_s: float) -> Link:
    """At the start a user is watching, so what goes wrong is raised."""
    deadline, pauses = time.monotonic() + wait_s, _backoff()
    while True:
        try:
            return await connect()
        except LinkError:
            if time.monotonic() >= deadline:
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
