"""amqtt's broker, with the faults mended that a lab would meet.

amqtt logs clients in, and keeps their subscriptions, wills and retained messages. Left to itself
it also does the following, and tests/mqtt/test_embedded.py shows each fault with and without:

- It buffers without limit for a subscriber that does not read, and reads packets of any size.
- It raises QoS 0 to the subscriber's QoS, and keeps the old QoS of a repeated subscription.
- It sends retained messages to clients that never asked.
- It lets a client without a login throw out one that has one.
- It leaves an MQTT 5 client without an answer.

It also spends several tasks on each message, so `_Connection` passes messages on by itself.
amqtt then no longer hears all that a client sends, so `_Connection` also watches the keep-alive.
"""

import asyncio
import hmac
import logging
import socket
from functools import partial
from typing import Any

from amqtt.adapters import StreamReaderAdapter, WriterAdapter
from amqtt.broker import Broker, RetainedApplicationMessage
from amqtt.errors import AMQTTError, MQTTError, NoDataError
from amqtt.mqtt.connack import UNACCEPTABLE_PROTOCOL_VERSION, ConnackPacket
from amqtt.mqtt.protocol.broker_handler import BrokerProtocolHandler
from amqtt.mqtt.puback import PubackPacket
from amqtt.mqtt.publish import PublishPacket
from amqtt.session import Session
from amqtt.utils import gen_client_id

from ivt_stream.loop import within
from ivt_stream.mqtt import packets

log = logging.getLogger(__name__)

#: A subscriber is cut off when this much has waited for it for so long, or at once at the most.
BACKLOG_BYTES, BACKLOG_S, MOST_BYTES = 2 * 2**20, 2.0, 64 * 2**20
MAX_PACKET_BYTES = 16 * 2**20
_MAX_UNADMITTED_BYTES = 2**20
_LOGIN_S = 10
_MAX_ROUTES = 10_000
_MQTT_3_1_1 = b"\x00\x04MQTT\x04"


class _Connection(asyncio.Protocol, WriterAdapter):
    """One client. Its messages go straight to their subscribers, and its other packets to amqtt.

    amqtt also writes to it, and is never made to wait.
    """

    _transport: asyncio.Transport

    def __init__(self, broker: "MendedBroker") -> None:
        self._broker, self._loop = broker, asyncio.get_running_loop()
        self.for_amqtt = asyncio.StreamReader()
        self._unread = bytearray()
        self._session: Session | None = None
        self._greeted = False
        self._heard_s = self._loop.time()
        self._behind_since: float | None = None
        self._unacknowledged = self._packet_id = 0

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._broker.welcome(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.for_amqtt.feed_eof()

    def admit(self, session: Session, keep_alive_s: int) -> None:
        self._session = session
        if keep_alive_s:
            self._watch(1.5 * keep_alive_s)
        self.data_received(b"")

    def data_received(self, data: bytes) -> None:
        self._heard_s = self._loop.time()
        self._unread += data
        spans, next_size = packets.whole_packets(self._unread)
        if not self._session:
            # Only the login is read before the client is admitted.
            spans = [] if self._greeted else spans[:1]
            if max(next_size, len(self._unread)) > _MAX_UNADMITTED_BYTES:
                self.hang_up()
        if next_size > MAX_PACKET_BYTES:
            self.hang_up()
        for start, body, end in spans:
            if not self._transport.is_closing():
                self._take(bytes(self._unread[start:end]), body - start)
        del self._unread[: spans[-1][2] if spans else 0]

    def _take(self, packet: bytes, body: int) -> None:
        kind = packet[0] & 0xF0
        if not self._session:
            self._greet(packet, body)
        elif kind == packets.PUBLISH:
            self._take_message(packet, body)
        elif kind == packets.PUBACK:
            self._unacknowledged -= 1
        elif kind == packets.DISCONNECT:
            self._session.will_flag = False
            self.hang_up()
        else:
            self.for_amqtt.feed_data(packet)

    def _greet(self, packet: bytes, body: int) -> None:
        self._greeted = True
        if packet[0] == packets.CONNECT and packet.startswith(_MQTT_3_1_1, body):
            self.for_amqtt.feed_data(packet)
            return
        if packet[0] == packets.CONNECT:
            self.write(ConnackPacket.build(0, UNACCEPTABLE_PROTOCOL_VERSION).to_bytes())
        self.hang_up()

    def _take_message(self, packet: bytes, body: int) -> None:
        qos, retain = packet[0] >> 1 & 3, packet[0] & 1
        topic_end = packets.text_end(packet, body)
        data_start = topic_end + 2 * bool(qos)
        topic = packet[body + 2 : topic_end].decode(errors="replace")
        unusable = not topic or topic[0] == "$" or any(sign in topic for sign in "#+\0\ufffd")
        if unusable or qos > 2 or data_start > len(packet):
            self.hang_up()
            return
        data = packet[data_start:]
        if packet[0] == packets.PUBLISH:
            for subscriber in self._broker.subscribers(topic):
                subscriber.write(packet)
        else:
            self._broker.route(topic, data, qos)
        if retain:
            self._broker.retain(topic, data, qos)
        if qos == 1:
            packet_id = int.from_bytes(packet[topic_end:data_start], "big")
            self.write(PubackPacket.build(packet_id).to_bytes())
        elif qos == 2:
            self.for_amqtt.feed_data(packet)  # It does the rest of the handshake.

    def deliver(self, topic: str, data: bytes | bytearray, qos: int, retain: bool) -> None:
        """No session outlasts its connection, so nothing need be kept for sending again."""
        self._packet_id = self._packet_id % 0xFFFF + 1
        self._unacknowledged += qos
        packet_id = self._packet_id if qos else None
        self.write(
            PublishPacket.build(topic, bytes(data), packet_id, False, qos, retain).to_bytes()
        )

    def write(self, data: bytes) -> None:
        if self._transport.is_closing():
            return
        if (backlog := self._transport.get_write_buffer_size()) > BACKLOG_BYTES:
            self._behind_since = self._behind_since or self._loop.time()
            if self._loop.time() - self._behind_since > BACKLOG_S or backlog > MOST_BYTES:
                log.warning("The broker cut off a subscriber that had stopped reading.")
                self.hang_up()
                return
        else:
            self._behind_since = None
        self._transport.write(data)

    @property
    def owed(self) -> int:
        """Zero once the client has all that was sent to it."""
        if self._transport.is_closing():
            return 0
        return self._unacknowledged + self._transport.get_write_buffer_size()

    def hang_up(self) -> None:
        self._transport.abort()

    def _watch(self, patience_s: float, suspect: bool = False) -> None:
        """It looks twice, as the broker itself may have been held up while packets waited."""
        if self._transport.is_closing():
            return
        left_s = self._heard_s + patience_s - self._loop.time()
        if left_s <= 0 and suspect:
            self.hang_up()
        else:
            self._loop.call_later(max(left_s, 0.05), self._watch, patience_s, left_s <= 0)

    async def drain(self) -> None:
        pass

    async def close(self) -> None:
        self.hang_up()

    def get_peer_info(self) -> tuple[str, int]:
        host, port, *_ = self._transport.get_extra_info("peername") or ("", 0)
        return host, port

    def get_ssl_info(self) -> None:
        return None


class MendedBroker(Broker):
    def __init__(self, listener: socket.socket, login: tuple[str, str] | None) -> None:
        # The listener's address is only a label here. No plugins: they log every packet.
        listeners = {"default": {"type": "tcp", "bind": "127.0.0.1:0"}}
        super().__init__({"listeners": listeners, "plugins": {}})
        self._listener, self._login = listener, login
        self._connections: dict[_Connection, asyncio.Task[None]] = {}
        #: Each topic's subscribers, with their QoS. It is emptied when a subscription changes.
        self._routes: dict[str, dict[_Connection, int]] = {}

    def subscribers(self, topic: str) -> dict[_Connection, int]:
        if (found := self._routes.get(topic)) is not None:
            return found
        if len(self._routes) >= _MAX_ROUTES:
            self._routes.clear()
        found = self._routes[topic] = {}
        for topic_filter, subscriptions in self._subscriptions.items():
            if self._matches(topic, topic_filter):
                for session, qos in subscriptions:
                    if connection := self._connection_of(session):
                        found[connection] = max(found.get(connection, 0), qos)
        return found

    def route(self, topic: str, data: bytes | bytearray, qos: int) -> None:
        for connection, most in self.subscribers(topic).items():
            connection.deliver(topic, data, min(qos, most), retain=False)

    def retain(self, topic: str, data: bytes, qos: int) -> None:
        if data:
            self._retained_messages[topic] = RetainedApplicationMessage(None, topic, data, qos)
        else:
            self._retained_messages.pop(topic, None)

    def welcome(self, connection: _Connection) -> None:
        self._connections[connection] = asyncio.create_task(self._serve(connection))

    async def hand_over(self) -> None:
        """Wait for the subscribers that are behind, as long as they keep reading."""
        before, moved_s = 0, self._loop.time()
        while self._loop.time() - moved_s < BACKLOG_S:
            if not (owed := sum(connection.owed for connection in self._connections)):
                return
            if owed != before:
                before, moved_s = owed, self._loop.time()
            await asyncio.sleep(0.01)

    async def stop_accepting(self) -> None:
        """asyncio sets a connection up in two turns, and leaks it if the server closes then."""
        self._loop.remove_reader(self._listener.fileno())
        for _ in range(2):
            await asyncio.sleep(0)

    def stop_serving(self) -> None:
        self._server.close()
        for connection in self._connections:
            connection.hang_up()

    async def _serve(self, connection: _Connection) -> None:
        try:
            await self._hold_session(connection)
        except (AMQTTError, MQTTError, NoDataError, EOFError, ValueError, asyncio.TimeoutError):
            pass  # Whatever one client does ends only its own connection.
        finally:
            connection.hang_up()
            del self._connections[connection]

    async def _hold_session(self, connection: _Connection) -> None:
        reader = StreamReaderAdapter(connection.for_amqtt)
        hello = BrokerProtocolHandler.init_from_connect(reader, connection, self.plugins_manager)
        handler, session = await within(_LOGIN_S, hello)
        session.clean_session, session.parent = True, 0
        client_id = session.client_id = session.client_id or gen_client_id()
        keep_alive_s, session.keep_alive = session.keep_alive, 0
        if not await self._authenticate(session):
            handler.attach(session, reader, connection)
            await handler.mqtt_connack_authorize(False)
            return
        if before := self._connection_of(session):
            # Its will must be out before its successor says anything.
            before.hang_up()
            await asyncio.wait([self._connections[before]])
        self._loop.call_soon(connection.admit, session, keep_alive_s)
        try:
            server = self._servers["default"]
            await self._handle_client_session(
                reader, connection, session, handler, server, "default"
            )
        finally:
            if self._get_handler(session) is handler:
                await self._delete_session(client_id)

    def _connection_of(self, session: Session) -> _Connection | None:
        handler = self._get_handler(session)
        writer = handler.writer if handler else None
        return writer if isinstance(writer, _Connection) else None

    # amqtt calls the methods below.

    async def _create_server_instance(self, *_: Any, **__: Any) -> Any:
        self._server = await self._loop.create_server(
            partial(_Connection, self), sock=self._listener
        )
        return self._server

    async def _authenticate(self, session: Session, _: Any = None) -> bool:
        given = f"{session.username}\0{session.password}".encode()
        return not self._login or hmac.compare_digest(given, "\0".join(self._login).encode())

    async def _handle_message_delivery(self, *_: Any, **__: Any) -> bool:
        return True  # `_Connection` has routed it.

    async def _broadcast_message(
        self, session: Any, topic: Any, data: Any, force_qos: int | None = None
    ) -> None:
        self.route(topic, data or b"", force_qos or 0)

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        topic_filter, most = subscription
        subscribed = any(one is session for one, _ in self._subscriptions.get(topic_filter, ()))
        if subscribed and (connection := self._connection_of(session)):
            for topic, retained in self._retained_messages.items():
                if self._matches(topic, topic_filter):
                    qos = min(most, retained.qos or 0, 1)
                    connection.deliver(topic, retained.data, qos, retain=True)

    async def add_subscription(self, subscription: tuple[str, int], session: Session) -> int:
        topic_filter, qos = subscription
        self._del_subscription(topic_filter, session)
        granted = await super().add_subscription((topic_filter, min(qos, 1)), session)
        self._routes.clear()
        return granted

    def _del_subscription(self, a_filter: str, session: Session) -> int:
        self._routes.clear()
        return super()._del_subscription(a_filter, session)
