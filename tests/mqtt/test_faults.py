"""No fault outside the service costs an event. The long forms are in `benchmarks/chaos.py`."""

import signal
import time

from tests.support.chaos import through_dead_link, through_kills, through_restarts
from tests.support.live import Running, Tap, classified, essence, simulated_file
from tests.support.programs import free_port, ivt, wait_until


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


def test_a_live_name_is_refused_and_its_owner_is_not_disturbed(broker, short_file):
    words = "replay", short_file, "--broker", broker.url
    with Running(*words, "--loop") as first, Tap(broker.port) as tap:
        run_id = tap.wait("status")["run_id"]
        second = ivt(*words)
        assert second.returncode == 1 and "already live" in second.stderr
        assert ivt(*words, "--stream", "other", "--speed", "max", "--linger", 0).returncode == 0
        assert first.stop() == 0
    assert {status["run_id"] for status in tap.on("status")} == {run_id}


def test_a_status_left_from_a_crash_does_not_hold_the_name(mosquitto, short_file):
    words = "replay", short_file, "--broker", mosquitto.url, "--speed", "max", "--linger", 0
    with Tap(mosquitto.port) as tap:
        assert ivt(*words).returncode == 0
        tap.send("status", tap.finished() | {"state": "streaming"}, retain=True).wait_for_publish()
        assert ivt(*words).returncode == 0


def test_of_two_services_that_took_one_name_at_once_the_later_leaves(mosquitto, short_file):
    earlier = {"type": "status", "stream": "main", "run_id": "0", "state": "streaming"}
    earlier |= {"detail": None, "next_seq": 0, "recording": False, "shared": False}
    earlier |= {"alarms": [], "counters": {}}
    with (
        Tap(mosquitto.port) as tap,
        Running("replay", short_file, "--broker", mosquitto.url) as run,
    ):
        tap.wait("status")
        tap.send("status", earlier)
        assert run.wait() == 1 and "already live" in run.stderr and "Lost" not in run.stderr
    assert not {"offline", "finished"} & {status["state"] for status in tap.on("status")}
