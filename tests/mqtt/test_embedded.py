"""The faults of amqtt that the embedded broker mends."""

import socket
import subprocess
import time

from tests.support.live import Embedded, Running, Tap, classified
from tests.support.programs import free_port, wait_until


def _sub(program, broker, *words):
    return Running("-h", "127.0.0.1", "-p", broker.port, *words, command=[program("mosquitto_sub")])


def test_a_subscriber_that_stops_reading_is_cut_off_and_the_others_get_all(embedded, program):
    with Tap(embedded.port) as tap, _sub(program, embedded, "-t", "ivt/#") as stalled:
        tap.send("info", {}, retain=True)
        wait_until(lambda: stalled.stdout)
        stalled.process.suspend()
        sent = 1
        while "cut off" not in embedded.running.stderr:
            tap.send("gaze", b" " * 100_000).wait_for_publish()
            sent += 1
            wait_until(lambda: len(tap.received) == sent)  # noqa: B023
            assert sent < 1000


def test_a_hung_client_leaves_its_will(embedded, program):
    will = "--will-topic", "ivt/main/status", "--will-payload", "{}", "-k", 5
    with Tap(embedded.port) as tap, _sub(program, embedded, "-t", "ivt/main/info", *will) as hung:
        tap.send("info", {}, retain=True)
        wait_until(lambda: hung.stdout)
        hung.process.suspend()
        assert wait_until(lambda: tap.on("status")) == [{}]


def test_retained_messages_go_only_to_those_who_asked(embedded):
    with Tap(embedded.port) as first:
        first.send("info", {"private": 1}, retain=True).wait_for_publish()
        with Tap(embedded.port, "ivt/main/other") as second:
            first.send("other", {"last": 1})
            second.wait("other")
    assert [message.topic for message in second.received] == ["ivt/main/other"]


def test_overlapping_subscriptions_give_one_copy_at_the_senders_qos(embedded):
    with Tap(embedded.port, "ivt/#", "ivt/+/gaze") as tap:
        for qos in (0, 1, 2):
            tap.send("gaze", {"qos": qos}, qos).wait_for_publish()
        tap.wait("gaze", lambda message: message["qos"] == 2)
    assert [message.qos for message in tap.received] == [0, 1, 1]


def test_what_is_sent_just_before_a_hang_up_arrives(embedded, program):
    where = ["-h", "127.0.0.1", "-p", str(embedded.port), "-t", "ivt/main/gaze"]
    with Tap(embedded.port) as tap:
        for number in range(1, 21):
            subprocess.run([program("mosquitto_pub"), *where, "-m", str(number)], check=True)
        tap.wait("gaze", lambda number: number == 20)
    assert sorted(tap.on("gaze")) == list(range(1, 21))


def test_a_client_without_the_password_cannot_displace_one_with_it(program):
    env = {"IVT_BROKER_USERNAME": "lab", "IVT_BROKER_PASSWORD": "secret"}
    with Embedded(env=env) as broker:
        with Tap(broker.port, login=("lab", "secret"), client_id="same") as tap:
            with _sub(program, broker, "-t", "#", "-i", "same") as stranger:
                assert stranger.wait() != 0
            tap.send("gaze", {"still": "here"})
            assert tap.wait("gaze") == {"still": "here"}


def test_bytes_that_are_not_mqtt_end_only_their_own_connection(embedded):
    for data in (b"GET / HTTP/1.1\r\n\r\n", b"\x10\xff\xff\xff\x7f", b"\x10\x02\x00", b""):
        with socket.create_connection(("127.0.0.1", embedded.port)) as stray:
            stray.sendall(data)
    with Tap(embedded.port) as tap:
        tap.send("gaze", {"still": "here"})
        tap.wait("gaze")
    assert "Traceback" not in embedded.running.stderr


def test_a_slow_subscriber_gets_the_end_of_a_run_before_the_broker_goes(short_file):
    port, flags = free_port(), ("--speed", "max", "--linger", 0, "--start-after", 3)
    with Running("replay", short_file, "--broker-port", port, *flags) as replay:
        replay.says("Publishing")
        with Tap(port, "ivt/main/events/+") as tap:
            tap.client.on_message = lambda *given: tap.received.append(given[2]) or time.sleep(0.01)
            assert replay.wait() == 0
    assert len(tap.received) == len(classified(short_file))
