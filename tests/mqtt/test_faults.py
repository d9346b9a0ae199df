"""No fault outside the service costs an event."""

import signal
import time

import pytest

from tools.support.chaos import through_dead_link, through_kills, through_restarts
from tools.support.live import Running, Tap, classified, essence, simulated_file
from tools.support.programs import free_port, wait_until

pytestmark = pytest.mark.slow


def assert_whole(events, path):
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert essence(events) == classified(path)


def test_broker_kills(broker, short_file):
    events, _ = through_kills(broker, short_file, kills=4, speed=3, seed=1)
    assert_whole(events, short_file)
    assert any(event.get("late") for event in events)


def test_a_link_that_stops_passing_bytes(broker, short_file):
    events, log = through_dead_link(broker, short_file, "service", seconds=None, speed=4)
    assert_whole(events, short_file)
    assert "The broker is back" in log


def test_a_subscribers_link_that_stops_passing_bytes(broker, short_file):
    events, _ = through_dead_link(broker, short_file, "subscriber", seconds=9, speed=1.2)
    assert_whole(events, short_file)


def test_a_subscriber_that_restarts(broker, short_file):
    assert_whole(through_restarts(broker, short_file, restarts=2, speed=2), short_file)


def test_the_embedded_broker_is_restarted(short_file):
    port = "--broker-port", free_port()
    with Running("replay", short_file, "--speed", 3, *port) as replay:
        replay.says("Publishing")
        with Running("listen", *port, "--from-seq", 0, "--until-finished") as listen:
            wait_until(lambda: listen.lines)
            replay.process.children()[0].kill()
            assert (replay.wait(), listen.wait()) == (0, 0)
            assert_whole(listen.lines, short_file)
        assert "is started again" in replay.stderr


def test_a_hole_at_the_very_end_is_filled(mosquitto, tmp_path):
    """Mosquitto drops what exceeds its queue for a subscriber that is paused."""
    path = simulated_file(tmp_path / "long.tsv", 200, 60)
    where = "--broker", mosquitto.url
    with Running("listen", *where, "--until-finished") as listen, Tap(mosquitto.port) as tap:
        with Running("replay", path, "--speed", "max", "--linger", 4, *where) as replay:
            listen.says("Listening").process.suspend()
            assert tap.finished()["next_seq"] > 2000
            listen.process.resume()
            assert (replay.wait(), listen.wait()) == (0, 0)
        assert_whole(listen.lines, path)
        assert tap.on("status")[-1]["counters"]["events_resent"] > 0


def test_stopping_with_undelivered_events_says_how_many(mosquitto, short_file, tmp_path):
    words = "replay", short_file, "--speed", 5, "--record", tmp_path, "--drain-timeout", 0.5
    with Running(*words, "--broker", mosquitto.url) as replay:
        replay.says("Publishing")
        mosquitto.kill()
        assert replay.wait() == 1
        assert "events were not delivered" in replay.stderr
    (folder,) = tmp_path.iterdir()
    assert classified(folder) == classified(short_file)


def test_a_second_ctrl_c_does_not_wait_for_the_broker(mosquitto, short_file):
    with Running("replay", short_file, "--broker", mosquitto.url) as replay:
        replay.says("Publishing")
        mosquitto.kill()
        replay.says("Lost the broker").process.send_signal(signal.SIGINT)
        replay.says("Ctrl-C gives up")
        time.sleep(0.3)  # Two signals in one instant count as one.
        assert replay.stop() == 1
        assert "events were not delivered" in replay.stderr and "Traceback" not in replay.stderr
