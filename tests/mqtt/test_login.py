"""Passwords and TLS."""

import subprocess

import pytest
import trustme

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.mqtt.address import address_of
from tests.support.live import Embedded, Tap
from tests.support.programs import NOT_KNOWN_AS_LOOPBACK, Mosquitto, free_port, ivt

SECRET = "pässword-0f-the-lab"
LOGIN = {"IVT_BROKER_USERNAME": "lab", "IVT_BROKER_PASSWORD": SECRET}
QUICK = "--speed", "max", "--linger", 0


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


@pytest.mark.parametrize("env", [{}, LOGIN | {"IVT_BROKER_PASSWORD": "wrong"}])
def test_a_wrong_password_is_an_error_and_is_not_retried(locked, short_file, env):
    for words in (["replay", short_file], ["listen"]):
        done = ivt(*words, "--broker", locked.url, "--broker-wait", 1000, env=env)
        assert done.returncode == 1 and "refused the login" in done.stderr


def test_the_embedded_broker_needs_a_password_beyond_loopback():
    done = ivt("broker", "--broker-host", NOT_KNOWN_AS_LOOPBACK, "--broker-port", free_port())
    assert done.returncode == 1 and "IVT_BROKER_PASSWORD" in done.stderr


@pytest.mark.parametrize("name, trusted", [("127.0.0.1", 1), ("127.0.0.1", 0), ("other.test", 1)])
def test_tls_checks_the_signature_and_the_name(program, short_file, tmp_path, name, trusted):
    program("mosquitto")
    authority, ca, pem = trustme.CA(), tmp_path / "ca.pem", tmp_path / "broker.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(pem)
    with Mosquitto(f"allow_anonymous true\ncertfile {pem}\nkeyfile {pem}") as broker:
        url = broker.url.replace("mqtt:", "mqtts:")
        done = ivt(
            "replay", short_file, *QUICK, "--broker", url, *["--broker-ca-file", ca] * trusted
        )
    if trusted and name == "127.0.0.1":
        assert done.returncode == 0, done.stderr
    else:
        assert done.returncode == 1 and "cannot be trusted" in done.stderr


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
