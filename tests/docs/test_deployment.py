"""The Docker files, as far as they can be tried without an engine: their own commands run
natively, with only the ports, the listening address and the folders changed."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import venv
from contextlib import ExitStack

import paho.mqtt.subscribe
import pytest

from ivt_stream.client import BlockingClient, UserError
from tools.support.live import Running, Tap
from tools.support.programs import ROOT, free_port, wait_until

PASSWORD, TOKEN = "it's a $ecret", "a-token-for-the-monitor"


pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def services(program):
    env = os.environ | {"IVT_BROKER_PASSWORD": "x", "IVT_MONITOR_TOKEN": TOKEN}
    command = [program("docker-compose"), "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=env))["services"]


def test_ports_are_on_loopback_and_nothing_runs_as_root(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 3 and {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert services["broker"]["user"] == "1883:1883"
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.M)


def build_image(app):
    """Follows the Dockerfile into a new environment, which borrows this one's dependencies."""
    venv.create(environment := app.parent / "env", with_pip=True)
    where = {"base": environment, "platbase": environment}
    packages = environment / sysconfig.get_path("purelib", vars=where)
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    path = f"{environment / 'bin'}:{os.environ['PATH']}:/usr/sbin"
    app.mkdir()
    for word, *rest in filter(None, map(str.split, (ROOT / "Dockerfile").read_text().splitlines())):
        if word == "COPY":
            for source in (ROOT / name for name in rest[:-1]):
                (shutil.copytree if source.is_dir() else shutil.copy)(source, app / source.name)
        elif word == "RUN":
            subprocess.run(rest, cwd=app, env=os.environ | {"PATH": path}, check=True)
    shutil.rmtree(app / "ivt_stream")
    assert (packages / "ivt_stream" / "monitor").is_dir()
    return path


def test_the_three_services_start_and_the_access_list_holds(services, program, tmp_path):
    program("mosquitto")
    path = build_image(app := tmp_path / "app")
    ports = {old: str(free_port()) for old in ("1883", "9001", "8765")}

    def native(text):
        text = re.sub("|".join(ports), lambda old: ports[old[0]], text.replace("$$", "$"))
        return text.replace("0.0.0.0", "127.0.0.1").replace("//broker:", "//127.0.0.1:")

    configs = shutil.copytree(ROOT / "configs", tmp_path / "configs")
    conf = native((configs / "mosquitto.conf").read_text())
    # Started by root, Mosquitto would change to a user who cannot read these files.
    (configs / "mosquitto.conf").write_text(conf + "user root\n")
    with ExitStack() as stack:
        for name in ("broker", "replay", "monitor"):
            service = services[name]
            env = {key: native(value) for key, value in service["environment"].items()}
            env |= {"PATH": path, "CONFIGS": str(configs), "IVT_MONITOR_PORT": ports["8765"]}
            env["IVT_BROKER_PASSWORD"] = PASSWORD
            command = ["ivt-stream"] * (name != "broker") + list(map(native, service["command"]))
            started = f"cd {shlex.quote(str(app))} && exec {shlex.join(command)}"
            running = stack.enter_context(Running(command=["sh", "-c", started], env=env))
            check = ["sh", "-c", native(service["healthcheck"]["test"][1])]

            def healthy(check=check, env=env, running=running):
                assert running.process.poll() is None, running.stderr
                done = subprocess.run(check, env=os.environ | env, cwd=app, capture_output=True)
                return done.returncode == 0

            wait_until(healthy, name, 150)
        check_access(int(ports["1883"]), int(ports["9001"]))


def check_access(port, websocket_port):
    def client(name):
        url = f"mqtt://127.0.0.1:{port}"
        return BlockingClient(url, from_seq=0, broker_username=name, broker_password=PASSWORD)

    with pytest.raises(UserError, match="refused the login"):
        BlockingClient(f"mqtt://127.0.0.1:{port}")
    with client("experiment") as controller, client("viewer") as viewer:
        assert wait_until(viewer.poll)[0].seq == 0
        with pytest.raises(UserError, match="may this login control it"):
            viewer.set_aois([], timeout=1)
        with Tap(port, "ivt/+/events/marker", login=("experiment", PASSWORD)) as tap:
            tap.send("events/marker", {"text": "forged"}).wait_for_publish()
            assert controller.mark("real").result().accepted
            assert tap.wait("events/marker")["text"] == "real"
    status = paho.mqtt.subscribe.simple(
        "ivt/main/status",
        hostname="127.0.0.1",
        port=websocket_port,
        transport="websockets",
        auth={"username": "viewer", "password": PASSWORD},
    )
    assert json.loads(status.payload)["state"] == "streaming"
