"""The embedded broker. Each mend is tried with it, and with plain amqtt, which shows the fault."""

import asyncio
import errno
import random
import socket
import struct
import time
from contextlib import suppress

import pytest
from amqtt.broker import Broker

from ivt_stream.errors import UserError
from ivt_stream.loop import cancel, within
from ivt_stream.mqtt import embedded, embedded_mends, packets
from tools.support.live import Running, Tap, classified
from tools.support.programs import free_port

CONNACK, PUBLISH, PUBACK, PUBREC, SUBACK, PINGRESP = 2, 3, 4, 5, 9, 13
LOGIN = "lab", "secret"
#: How long plain amqtt is given to do what it never does.
NEVER_S = 0.2


def text(value):
    return struct.pack("!H", len(value)) + value.encode()


def packet(first, body):
    length, rest = b"", len(body)
    while rest > 127:
        length, rest = length + bytes([rest & 127 | 128]), rest >> 7
    return bytes([first]) + length + bytes([rest]) + body


def message(topic, data, qos=0, retain=False):
    return packet(0x30 | qos << 1 | retain, text(topic) + b"\0\1" * bool(qos) + data)


def hello(name, keep_alive=0, will=None, login=LOGIN, level=4):
    flags = 0xC2 | 4 * bool(will)
    head = text("MQTT") + struct.pack("!BBH", level, flags, keep_alive) + b"\0" * (level == 5)
    last_will = text(will) + text("gone") if will else b""
    return packet(0x10, head + text(name) + last_will + text(login[0]) + text(login[1]))


class Peer:
    """A client that writes MQTT's bytes itself, so that it can also misbehave."""

    def __init__(self, reader, writer):
        self.reader, self.writer, self.write = reader, writer, writer.write

    async def read(self):
        """The kind, flags and body of the next packet, or None at a hang-up."""
        try:
            (first,), length, shift = await self.reader.readexactly(1), 0, 0
            while True:
                (byte,) = await self.reader.readexactly(1)
                length, shift = length | (byte & 127) << shift, shift + 7
                if byte < 128:
                    return first >> 4, first & 15, await self.reader.readexactly(length)
        except (EOFError, OSError):
            return None

    async def subscribe(self, topic, qos=0):
        self.write(packet(0x82, b"\0\1" + text(topic) + bytes([qos])))
        before = []
        while (got := await self.read())[0] != SUBACK:
            before.append(got)
        return before

    async def message(self):
        """Its topic, QoS and data."""
        kind, flags, body = await self.read()
        assert kind == PUBLISH
        end, qos = 2 + struct.unpack("!H", body[:2])[0], flags >> 1 & 3
        if qos:
            self.write(packet(0x40, body[end : end + 2]))
        return body[2:end].decode(), qos, body[end + 2 * bool(qos) :]

    async def publish(self, topic, data, retain=False):
        self.write(message(topic, data, 1, retain))
        assert (await self.read())[0] == PUBACK

    async def is_served(self):
        self.write(packet(0xC0, b""))
        return await self.read() == (PINGRESP, 0, b"")


class Served:
    def __init__(self, mended):
        self.mended, self.port, self.peers = mended, free_port(), []

    async def open(self):
        self.peers.append(Peer(*await asyncio.open_connection("127.0.0.1", self.port)))
        return self.peers[-1]

    async def join(self, name, **options):
        (peer := await self.open()).write(hello(name, **options))
        assert await peer.read() == (CONNACK, 0, b"\0\0")
        return peer

    async def outcome(self, step):
        """Only plain amqtt gets a time limit, so a slow machine cannot fail the test."""
        with suppress(asyncio.TimeoutError):
            return await asyncio.wait_for(step, None if self.mended else NEVER_S)
        return "nothing"


class PlainBroker(Broker):
    async def _authenticate(self, session, _=None):
        return (session.username, session.password) == LOGIN


@pytest.fixture
async def start():
    before, started = asyncio.all_tasks(), []

    async def start(mended):
        started.append(served := Served(mended))
        if mended:
            ready = asyncio.Future()
            job = embedded.serve("127.0.0.1", served.port, *LOGIN, ready.set_result)
            served.task = asyncio.create_task(job)
            await ready
        else:
            listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{served.port}"}}
            served.plain = PlainBroker({"listeners": listeners, "plugins": {}})
            await served.plain.start()
        return served

    yield start
    for served in started:
        for peer in served.peers:
            peer.writer.transport.abort()
        if not served.mended:
            served.plain._servers["default"].instance.close()
    while tasks := asyncio.all_tasks() - before - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=0.1)


@pytest.fixture(params=[True, False], ids=["mended", "plain"])
async def either(request, start):
    return await start(request.param)


async def test_a_subscriber_that_stops_reading_is_cut_off(either, monkeypatch):
    monkeypatch.setattr(embedded_mends, "MOST_BYTES", 3 * 2**20)
    stalled, sender = await either.join("stalled"), await either.join("sender")
    await stalled.subscribe("gaze")
    for _ in range(24):
        await sender.publish("gaze", bytes(2**20))
    got = 0
    while got < 24 and await stalled.read():
        got += 1
    assert (got < 24) == either.mended and await sender.is_served()


async def test_a_huge_packet_is_refused_before_it_is_read(either):
    (peer := await either.join("greedy")).write(b"\x30\xff\xff\xff\x7f" + text("gaze"))
    assert await either.outcome(peer.read()) == (None if either.mended else "nothing")


@pytest.mark.slow
async def test_a_hung_client_leaves_its_will_and_one_that_only_publishes_stays(start):
    served = await start(mended=True)
    await (watcher := await served.join("watcher")).subscribe("status")
    busy = await served.join("busy", keep_alive=2)
    await served.join("hung", keep_alive=3, will="status")
    will = asyncio.ensure_future(watcher.message())
    while not will.done():
        await busy.publish("gaze", b"")
        await asyncio.sleep(0.1)
    assert will.result() == ("status", 0, b"gone") and await busy.is_served()


async def test_a_message_keeps_its_senders_qos(either):
    await (reader := await either.join("reader")).subscribe("gaze", 1)
    (await either.join("sender")).write(message("gaze", b"1"))
    assert await reader.message() == ("gaze", 0 if either.mended else 1, b"1")


async def test_subscribing_again_changes_the_qos(either):
    reader, sender = await either.join("reader"), await either.join("sender")
    await reader.subscribe("events", 0), await reader.subscribe("events", 1)
    await sender.publish("events", b"1")
    assert await reader.message() == ("events", 1 if either.mended else 0, b"1")


async def test_retained_messages_go_only_to_those_who_asked(either):
    first = await either.join("first")
    await first.publish("private", b"1", retain=True)
    await first.subscribe("private")
    unasked = await (await either.join("second")).subscribe("other")
    assert len(unasked) == (0 if either.mended else 1)


async def test_a_client_without_the_password_cannot_displace_one_with_it(either):
    await (rightful := await either.join("same")).subscribe("gaze")
    (stranger := await either.open()).write(hello("same", login=("lab", "guess")))
    assert await stranger.read() == (CONNACK, 0, b"\0\5")
    await (await either.join("sender")).publish("gaze", b"1")
    got = await either.outcome(rightful.read())
    assert (got == (PUBLISH, 0, text("gaze") + b"1")) == either.mended


async def test_an_mqtt_5_client_is_told_that_its_version_is_not_served(either):
    # Its properties, here a receive maximum, stand where MQTT 3.1.1 has the client's name.
    body = text("MQTT") + b"\5\2\0\x3c" + b"\3\x21\0\x14" + text("five")
    (peer := await either.open()).write(packet(0x10, body))
    refusal = CONNACK, 0, b"\0\1"
    assert await either.outcome(peer.read()) == (refusal if either.mended else "nothing")


async def test_what_is_sent_just_before_a_hang_up_arrives(start):
    served = await start(True)
    await (reader := await served.join("reader")).subscribe("gaze")
    for number in range(20):
        sender = await served.join(f"sender {number}")
        sender.write(message("gaze", b"1") + packet(0xE0, b""))
        sender.writer.close()
        assert await reader.message() == ("gaze", 0, b"1")


async def test_overlapping_subscriptions_give_one_copy_and_unsubscribing_ends_them(start):
    served = await start(True)
    reader, sender = await served.join("reader"), await served.join("sender")
    await reader.subscribe("a/#", 2), await reader.subscribe("a/+", 0)
    sender.write(message("a/b", b"0") + message("a/b", b"1", 1) + message("a/b", b"2", 2))
    assert [(await reader.message())[1:] for _ in range(3)] == [(0, b"0"), (1, b"1"), (1, b"2")]
    assert [(await sender.read())[0] for _ in range(2)] == [PUBACK, PUBREC]
    reader.write(packet(0xA2, b"\0\2" + text("a/#") + text("a/+")))
    await reader.read()
    await sender.publish("a/b", b"3")
    assert await reader.is_served()


async def test_a_goodbye_drops_the_will_and_a_successor_comes_after_it(start):
    served = await start(True)
    await (watcher := await served.join("watcher")).subscribe("#")
    (polite := await served.join("polite", will="polite")).write(packet(0xE0, b""))
    assert await polite.read() is None
    await (await served.join("same", will="status")).subscribe("old")
    await (successor := await served.join("same")).publish("status", b"back")
    assert [(await watcher.message())[::2] for _ in "12"] == [
        ("status", b"gone"),
        ("status", b"back"),
    ]
    await successor.publish("old", b"1")
    assert await successor.is_served()


async def test_bytes_that_are_not_mqtt_end_only_their_own_connection(start, caplog):
    served, rng = await start(True), random.Random(1)
    await (steady := await served.join("steady")).subscribe("private")
    first_words = [b"GET / HTTP/1.1\r\n" * 9, b"\x10\xff\xff\xff\x7f", message("private", b"1")]
    first_words += [packet(0x10, text("MQTT") + b"\4" + rng.randbytes(n)) for n in range(12)]
    for data in [*first_words, hello("x", login=("lab", "guess")) + message("private", b"1")]:
        (stray := await served.open()).write(data)
        stray.writer.write_eof()
        while await stray.read():
            pass
    for data in (b"\x36\0", message("a/#", b""), packet(0x30, b"\0\2\xff\xfe"), b"\x32\2\0\x09"):
        (stray := await served.join("stray")).write(data)
        assert await stray.read() is None
    assert await steady.is_served() and not caplog.records


async def test_the_port_is_given_back_before_it_is_closed(start):
    """On Windows, a loop that still watches a closed socket fails with WinError 10038."""
    served, loop = await start(True), asyncio.get_running_loop()
    peer = await served.join("reader")
    watched = set(loop._selector.get_map()) - {peer.writer.get_extra_info("socket").fileno()}
    await cancel(served.task)
    assert await peer.read() is None
    assert len(watched - set(loop._selector.get_map())) == 2


@pytest.mark.parametrize("number", [errno.EADDRINUSE, 10048])
async def test_a_taken_port_is_named(number, monkeypatch):
    def taken(*_, **__):
        raise OSError(number, "Unknown error")

    with socket.create_server(("127.0.0.1", 0)) as other:
        if number != errno.EADDRINUSE:
            monkeypatch.setattr(socket, "create_server", taken)
        with pytest.raises(UserError, match="already in use"):
            await embedded.serve("127.0.0.1", other.getsockname()[1], None, None, print)


@pytest.mark.parametrize("seed", range(5))
def test_packets_are_found_wherever_the_bytes_are_cut(seed):
    rng = random.Random(seed)
    bodies = [rng.randbytes(rng.choice([0, 1, 127, 128, 300, 16383, 16384])) for _ in range(60)]
    data, unread, found = b"".join(packet(0x30, body) for body in bodies), b"", []
    while data:
        cut = rng.choice([1, 1, 1, 2, 3, 129, 9000])
        unread, data = unread + data[:cut], data[cut:]
        spans, _ = packets.whole_packets(unread)
        found += [unread[body:end] for _, body, end in spans]
        unread = unread[spans[-1][2] :] if spans else unread
    assert found == bodies and not unread


@pytest.mark.slow
def test_a_slow_subscriber_gets_the_end_of_a_run_before_the_broker_goes(short_file):
    port, flags = free_port(), ("--speed", "max", "--linger", 0, "--start-after", 3)
    with Running("replay", short_file, "--broker-port", port, *flags) as replay:
        replay.says("Publishing")
        with Tap(port, "ivt/main/events/+") as tap:
            tap.client.on_message = lambda *given: tap.received.append(given[2]) or time.sleep(0.01)
            assert replay.wait() == 0
    assert len(tap.received) == len(classified(short_file))


@pytest.mark.parametrize("turns", range(5))
async def test_a_client_that_connects_just_as_it_ends_is_not_left_hanging(turns):
    port, ready = free_port(), asyncio.Future()
    broker = asyncio.create_task(embedded.serve("127.0.0.1", port, None, None, ready.set_result))
    await ready
    with socket.create_connection(("127.0.0.1", port)) as late:
        for _ in range(turns):
            await asyncio.sleep(0)
        await cancel(broker)
        late.setblocking(False)
        with suppress(ConnectionResetError):
            assert await within(10, asyncio.get_running_loop().sock_recv(late, 1)) == b""
