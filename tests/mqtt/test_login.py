"""Passwords and TLS."""

import subprocess

import pytest
import trustme

from ivt_stream.client import BlockingClient, StreamDown
from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.mqtt.address import address_of
from tools.support.live import Embedded, Running, Tap
from tools.support.programs import NOT_KNOWN_AS_LOOPBACK, Mosquitto, free_port, ivt, wait_until

SECRET = "pässword-0f-the-lab"
LOGIN = {"IVT_BROKER_USERNAME": "lab", "IVT_BROKER_PASSWORD": SECRET}
QUICK = "--speed", "max", "--linger", 0


def certificates(folder, name):
    """The signer's certificate, and the lines that make Mosquitto use one that it signed."""
    authority, ca, pem = trustme.CA(), folder / "ca.pem", folder / "broker.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(pem)
    return ca, f"certfile {pem}\nkeyfile {pem}"


@pytest.fixture(params=["mosquitto", "embedded"])
def locked(request, program, tmp_path):
    if request.param == "embedded":
        broker = Embedded(env=LOGIN)
    else:
        users = tmp_path / "users"
        subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "lab", SECRET], check=True)
        broker = Mosquitto(f"password_file {users}")
    with broker:
        yield broker


@pytest.mark.slow
def test_the_right_password_works_and_shows_nowhere(locked, short_file, tmp_path):
    (file := tmp_path / "password").write_text(SECRET + "\r\n", "utf-8-sig")
    words = "replay", short_file, "--broker", locked.url, "--record", tmp_path / "runs", *QUICK
    with Tap(locked.port, login=("lab", SECRET)) as tap:
        runs = [ivt(*words, env=LOGIN)]
        runs.append(ivt(*words, "--broker-username", "lab", "--broker-password-file", file))
        tap.finished()
    assert [run.returncode for run in runs] == [0, 0]
    seen = [run.stderr.encode() for run in runs] + [message.payload for message in tap.received]
    seen += [path.read_bytes() for path in tmp_path.glob("runs/*/*")]
    assert not any(b"ssword-0f" in data for data in seen)


@pytest.mark.slow
def test_a_wrong_password_is_an_error_and_is_not_retried(locked):
    for login in ({}, {"broker_username": "lab", "broker_password": "wrong"}):
        with pytest.raises(UserError, match="refused the login"):
            BlockingClient(locked.url, broker_wait=1000, **login)


@pytest.mark.slow
def test_a_login_that_may_only_read_gets_events_and_is_told_why_a_request_fails(
    program, short_file, tmp_path
):
    program("mosquitto")
    (acl := tmp_path / "acl").write_text("topic readwrite ivt/#\nuser viewer\ntopic read ivt/#\n")
    with Mosquitto(f"allow_anonymous true\nacl_file {acl}") as broker:
        with BlockingClient(broker.url, broker_username="viewer") as viewer:
            with Running("replay", short_file, "--loop", "--speed", 5, "--broker", broker.url):
                wait_until(viewer.poll)
                with pytest.raises(StreamDown, match="did not answer"):
                    viewer.set_aois([], timeout=0.3)
                viewer.poll()
                assert wait_until(viewer.poll) and viewer.connected


@pytest.mark.slow
def test_position_over_tls_with_a_login(program, short_file, tmp_path):
    ca, config = certificates(tmp_path, "127.0.0.1")
    users = tmp_path / "users"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "lab", SECRET], check=True)
    with Mosquitto(f"password_file {users}\n{config}") as broker:
        url, login = broker.url.replace("mqtt:", "mqtts:"), {"broker_password": SECRET}
        words = "replay", short_file, "--loop", "--broker", url, "--broker-ca-file", ca
        with Running(*words, env=LOGIN).says("Publishing"):
            with BlockingClient(url, broker_username="lab", broker_ca_file=ca, **login) as client:
                first = wait_until(client.position)
                wait_until(lambda: (at := client.position()) and at.time_us > first.time_us)


@pytest.mark.slow
def test_the_embedded_broker_needs_a_password_beyond_loopback():
    done = ivt("broker", "--broker-host", NOT_KNOWN_AS_LOOPBACK, "--broker-port", free_port())
    assert done.returncode == 1 and "IVT_BROKER_PASSWORD" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name, signer_given", [("127.0.0.1", False), ("other.test", True)])
def test_tls_checks_the_signature_and_the_name(program, tmp_path, name, signer_given):
    program("mosquitto")
    ca, config = certificates(tmp_path, name)
    with Mosquitto(f"allow_anonymous true\n{config}") as broker:
        url = broker.url.replace("mqtt:", "mqtts:")
        with pytest.raises(UserError, match="cannot be trusted"):
            BlockingClient(url, broker_ca_file=ca if signer_given else None)


@pytest.mark.parametrize(
    "url, meant",
    [
        ("localhost", "mqtt://localhost:1883"),
        (" MQTT://LocalHost:99/ ", "mqtt://localhost:99"),
        ("mqtts://[::1]", "mqtts://[::1]:8883"),
    ],
)
def test_urls(url, meant):
    assert str(address_of(Settings(broker=url))) == meant


@pytest.mark.parametrize(
    "url",
    ["http://localhost", "mqtt://", "mqtt://localhost:x", "mqtt://me:secret@localhost", "a..b"],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UserError) as refusal:
        address_of(Settings(broker=url))
    assert "secret" not in str(refusal.value) and "--broker" in str(refusal.value)
