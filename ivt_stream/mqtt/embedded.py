"""The embedded broker: amqtt, with the faults mended that a lab would meet.

Left to itself amqtt buffers without limit for a subscriber that does not read, keeps a hung client
and its will for ever, raises QoS 0 to the subscriber's QoS, sends retained messages to clients
that never asked, and lets a client without a login throw out one that has one.
"""

import asyncio
import hmac
import logging
import os
import socket
from collections.abc import Callable
from functools import partial
from typing import Any

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker, RetainedApplicationMessage
from amqtt.errors import AMQTTError, MQTTError, NoDataError
from amqtt.mqtt.protocol.broker_handler import BrokerProtocolHandler
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.publish import PublishPacket
from amqtt.session import Session
from amqtt.utils import gen_client_id

from ivt_stream.config.hosts import is_loopback
from ivt_stream.errors import UserError

log = logging.getLogger(__name__)

#: A subscriber is cut off when this much has waited for it for so long, or at once at the most.
BACKLOG_BYTES, BACKLOG_S, MOST_BYTES = 2 * 2**20, 2.0, 64 * 2**20
MAX_PACKET_BYTES = 16 * 2**20
_LOGIN_S = 10


class _Reader(StreamReaderAdapter):
    async def read(self, n: int = -1) -> bytes:
        if n > MAX_PACKET_BYTES:
            raise ConnectionAbortedError("the packet is too large")
        try:
            return await super().read(n)
        except asyncio.IncompleteReadError:
            # At a hang-up amqtt cancels the packets that it has read but not yet handled.
            await asyncio.sleep(0)
            raise


class _Writer(StreamWriterAdapter):
    """Never waits for its client."""

    _behind_since: float | None = None

    def write(self, data: bytes) -> None:
        transport = self._writer.transport
        if transport.is_closing():
            return
        if (backlog := transport.get_write_buffer_size()) > BACKLOG_BYTES:
            now = asyncio.get_running_loop().time()
            self._behind_since = self._behind_since or now
            if now - self._behind_since > BACKLOG_S or backlog > MOST_BYTES:
                log.warning("The broker cut off a subscriber that had stopped reading.")
                transport.abort()
                return
        else:
            self._behind_since = None
        transport.write(data)

    async def drain(self) -> None:
        pass

    async def close(self) -> None:
        self._writer.transport.abort()


class _Client(BrokerProtocolHandler):
    broker: "_Broker"
    admitted = False
    unacknowledged = 0

    async def handle_publish(self, publish_packet: PublishPacket) -> None:
        topic, data = publish_packet.topic_name, publish_packet.data or b""
        if not topic or topic.startswith("$") or "#" in topic or "+" in topic:
            self.hang_up()
            return
        self.broker.route(topic, data, publish_packet.qos or 0)
        if publish_packet.retain_flag:
            await self.broker.retain_message(None, topic, data, publish_packet.qos)
        if publish_packet.qos == 1 and self.writer:
            self.writer.write(PubackPacket.build(publish_packet.packet_id or 0).to_bytes())
        elif publish_packet.qos:
            await super().handle_publish(publish_packet)

    async def handle_puback(self, puback: PubackPacket) -> None:
        self.unacknowledged -= 1

    def handle_read_timeout(self) -> None:
        self.hang_up()

    @property
    def owed(self) -> int:
        """Zero once the client has all that was sent to it."""
        if not (self.admitted and isinstance(self.writer, _Writer)):
            return 0
        return self.unacknowledged + self.writer._writer.transport.get_write_buffer_size()

    def hang_up(self) -> None:
        if isinstance(self.writer, _Writer):
            self.writer._writer.transport.abort()

    def deliver(self, topic: str, data: bytes | bytearray, qos: int, retain: bool) -> None:
        """No session outlasts its connection, so nothing need be kept for sending again."""
        if self.admitted and self.session and self.writer:
            packet_id = self.session.next_packet_id if qos else None
            self.unacknowledged += qos
            packet = PublishPacket.build(topic, bytes(data), packet_id, False, qos, retain)
            self.writer.write(packet.to_bytes())


class _Broker(Broker):
    def __init__(self, listener: socket.socket, login: tuple[str, str] | None) -> None:
        # The listener's address is only a label here. No plugins: they log every packet.
        listeners = {"default": {"type": "tcp", "bind": "127.0.0.1:0"}}
        super().__init__({"listeners": listeners, "plugins": {}})
        self._listener, self._login = listener, login

    def route(self, topic: str, data: bytes | bytearray, qos: int) -> None:
        wanted: dict[_Client, int] = {}
        for topic_filter, subscriptions in self._subscriptions.items():
            if self._matches(topic, topic_filter):
                for session, most in subscriptions:
                    if isinstance(client := self._get_handler(session), _Client):
                        wanted[client] = max(wanted.get(client, 0), min(qos, most))
        for client, its_qos in wanted.items():
            client.deliver(topic, data, its_qos, retain=False)

    async def hand_over(self) -> None:
        """Wait for the subscribers that are behind, as long as they keep reading."""
        before, moved_s = 0, self._loop.time()
        while self._loop.time() - moved_s < BACKLOG_S:
            clients = [client for _, client in self._sessions.values()]
            if not (owed := sum(c.owed for c in clients if isinstance(c, _Client))):
                return
            if owed != before:
                before, moved_s = owed, self._loop.time()
            await asyncio.sleep(0.01)

    async def _create_server_instance(self, listener_name: str, *_: Any, **__: Any) -> Any:
        connected = partial(self.stream_connected, listener_name=listener_name)
        return await asyncio.start_server(connected, sock=self._listener)

    async def stream_connected(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, listener_name: str
    ) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            await self._welcome(_Reader(reader), _Writer(writer), listener_name)
        except (AMQTTError, MQTTError, NoDataError, OSError, EOFError, asyncio.TimeoutError):
            pass  # Whatever one client does ends only its own connection.
        except asyncio.CancelledError:
            pass  # Python before 3.12 would log this task's cancellation as an error.
        finally:
            writer.transport.abort()

    async def _welcome(self, reader: _Reader, writer: _Writer, listener_name: str) -> None:
        hello = _Client.init_from_connect(reader, writer, self.plugins_manager)
        client, session = await asyncio.wait_for(hello, _LOGIN_S)
        assert isinstance(client, _Client)
        client.broker = self
        session.clean_session, session.parent = True, 0
        session.keep_alive = -(-session.keep_alive * 3 // 2)
        session.client_id = session.client_id or gen_client_id()
        if not await self._authenticate(session):
            client.attach(session, reader, writer)
            await client.mqtt_connack_authorize(False)
            return
        if isinstance(before := self._get_handler(session), _Client):
            before.hang_up()
            await self._delete_session(session.client_id)
        server = self._servers[listener_name]
        await self._handle_client_session(reader, writer, session, client, server, listener_name)

    async def _authenticate(self, session: Session, _: Any = None) -> bool:
        given = f"{session.username}\0{session.password}".encode()
        return not self._login or hmac.compare_digest(given, "\0".join(self._login).encode())

    async def _client_message_loop(self, client_session: Session, handler: Any) -> None:
        handler.admitted = True
        await super()._client_message_loop(client_session, handler)
        handler.admitted = False

    async def _handle_message_delivery(self, *_: Any, **__: Any) -> bool:
        return True  # `_Client.handle_publish` has routed it.

    async def _broadcast_message(
        self, session: Any, topic: Any, data: Any, force_qos: int | None = None
    ) -> None:
        self.route(topic, data or b"", force_qos or 0)

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        retained: RetainedApplicationMessage
        if isinstance(client := self._get_handler(session), _Client):
            for topic, retained in self._retained_messages.items():
                if self._matches(topic, subscription[0]):
                    qos = min(subscription[1], retained.qos or 0)
                    client.deliver(topic, retained.data, qos, retain=True)

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        return await super().add_subscription((subscription[0], min(subscription[1], 1)), session)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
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
        await (broker := _Broker(listener, login)).start()
        ready(f"mqtt://{host}:{port}")
        try:
            await asyncio.Future()
        finally:
            await broker.hand_over()
