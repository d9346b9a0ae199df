"""What a client takes from its caller and from the environment, and how it reads the clock."""

import json
import subprocess
import sys
from time import perf_counter

import pytest

from ivt_stream.client import Client, UserError
from ivt_stream.client.service_clock import ServiceClock
from ivt_stream.clock import unix_us
from ivt_stream.config import Settings


def address(*arguments, **options):
    return Client(*arguments, **options).script.connection.arguments.address


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"untill_finished": True}, "did you mean until_finished"),
        ({"threshold": 30}, "no argument 'threshold'"),
        ({"also": ["gase"]}, "no topic 'gase'"),
        ({"from_seq": -1}, "negative"),
        ({"stream": "a/b"}, "stream"),
        ({"broker_wait": "soon"}, "broker_wait"),
    ],
)
def test_a_wrong_argument_is_named(options, cause):
    for broker in (None, Settings()):
        with pytest.raises(UserError, match=cause):
            Client(broker, **options)


@pytest.mark.parametrize("broker", [None, "mqtt://127.0.0.1:1", Settings()])
def test_the_login_is_used(broker, monkeypatch):
    monkeypatch.setenv("IVT_BROKER_PASSWORD_FILE", "another-login.txt")
    found = address(broker, broker_username="lab", broker_password="secret")
    assert (found.username, found.password) == ("lab", "secret")


def test_only_the_brokers_variables_are_read(monkeypatch):
    monkeypatch.setenv("IVT_THRESHOLD", "fast")
    monkeypatch.setenv("IVT_BROKER_PORT", "99")
    assert address().port == 99
    monkeypatch.setenv("IVT_BROKER_PORT", "many")
    with pytest.raises(UserError, match="IVT_BROKER_PORT"):
        Client()


async def test_a_client_that_is_not_connected_says_so():
    with pytest.raises(UserError, match="async with"):
        await Client().mark("text")


@pytest.mark.parametrize(
    "on_loopback, ahead_s, journey_s, error_s",
    [(True, 0, 2.5, 0), (True, 3, 0.002, 0.002), (True, -3, 0.002, 0.002), (False, 0, 0.01, 0.01)],
)
def test_a_slow_answer_does_not_shift_a_shared_clock(on_loopback, ahead_s, journey_s, error_s):
    shared_s = ServiceClock(True).offset_s()
    clock, now_s = ServiceClock(on_loopback), perf_counter()
    sent_us = round((now_s - shared_s + ahead_s) * 1e6)
    clock.heard(sent_us, now_s + journey_s, asked_s=now_s - journey_s)
    clock.heard(sent_us, now_s + 9)
    assert clock.offset_s() == pytest.approx(shared_s - ahead_s + error_s, abs=0.0005)


@pytest.mark.parametrize("step_s", [-60, 60])
def test_a_service_clock_that_is_set_is_followed_from_the_next_answer(step_s):
    clock, sent_us = ServiceClock(False), unix_us()
    clock.heard(sent_us, 100.001, asked_s=99.999)
    clock.heard(sent_us + (1 + step_s) * 10**6, 101.001, asked_s=100.999)
    assert clock.offset_s() == pytest.approx(100.001 - step_s - sent_us / 1e6, abs=1e-5)


@pytest.mark.slow
def test_importing_the_client_loads_nothing_heavy():
    code = "import ivt_stream.client, sys, json; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert "aiomqtt" in modules and not {"numba", "numpy", "polars", "pydantic"} & set(modules)
