"""One service for each name, and no run on a broker that drops its messages."""

import json
import signal

import pytest

from ivt_stream.errors import UserError
from tools.support.by_hand import ByHand
from tools.support.live import Running, Tap
from tools.support.programs import Mosquitto

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("rules", "dropped"),
    [("topic read ivt/#", "status"), ("topic read ivt/#\ntopic write ivt/+/status", "events/#")],
)
def test_a_broker_that_drops_what_is_published_fails_the_run(program, tmp_path, rules, dropped):
    program("mosquitto")
    (acl := tmp_path / "acl").write_text(rules + "\n")
    with Mosquitto(f"allow_anonymous true\nacl_file {acl}") as broker:
        with ByHand(broker, record=tmp_path / "runs") as run:
            if dropped != "status":
                run.look([0] * 20)
            with pytest.raises(UserError, match=f"drops what is published on .*/{dropped}"):
                run.finish()
    assert len(list((tmp_path / "runs").iterdir())) == (dropped != "status")


def test_a_live_name_is_refused_and_its_owner_is_not_disturbed(broker):
    with ByHand(broker) as first:
        with ByHand(broker, stream=first.stream) as second:
            assert "already live" in str(second.outcome.exception())
        first.finish()
        assert len({status["run_id"] for status in first.on("status")}) == 1


def test_a_status_left_from_a_crash_does_not_hold_the_name(shared_mosquitto):
    with ByHand(shared_mosquitto) as first:
        first.finish()
        left = json.dumps(first.on("status")[-1] | {"state": "streaming"})
        first.tap.client.publish(f"ivt/{first.stream}/status", left, 1, True).wait_for_publish()
    with ByHand(shared_mosquitto, stream=first.stream) as second:
        second.look([0] * 20)
        assert second.finish()


def test_of_two_services_that_took_one_name_at_once_the_later_leaves(shared_mosquitto):
    with ByHand(shared_mosquitto) as run:
        earlier = json.dumps(run.wait("status") | {"run_id": "0"})
        run.tap.client.publish(f"ivt/{run.stream}/status", earlier, 1)
        assert "already live" in str(run.outcome.exception())
        assert all(status["state"] == "starting" for status in run.on("status"))


def test_a_service_that_was_suspended_leaves_the_name_to_its_successor(mosquitto, short_file):
    with Running("replay", short_file, "--loop", "--broker", mosquitto.url) as first:
        with Tap(mosquitto.port) as tap:
            tap.wait("events/+")
        first.process.send_signal(signal.SIGSTOP)
        with ByHand(mosquitto, stream="main") as second:
            second.look([0] * 20)
            first.process.send_signal(signal.SIGCONT)
            assert first.wait() == 1 and "already live" in first.stderr
            second.look([0] * 20)
            assert len({event["run_id"] for event in second.finish()}) == 1
