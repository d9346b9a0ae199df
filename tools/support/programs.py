"""Real programs on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

ROOT = Path(__file__).parents[2]
IVT = [sys.executable, "-m", "ivt_stream"]

#: For testing guards: the product takes it for another machine, but it too is 127.0.0.1.
NOT_KNOWN_AS_LOOPBACK = "127.1"

_port_numbers = count(os.getpid() * 37)


def find_program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")


def free_port():
    """Nothing else takes it before it is used: the system gives its connections higher ports, and
    each worker of the tests has a thousand of its own."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        port = 20_000 + worker % 12 * 1000 + next(_port_numbers) % 1000
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_until(condition, what="the condition", seconds=90):
    """Poll until `condition()` is true and return its value. The limit only ends a hung test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def ivt(*words, env=None, **options):
    """Run a command to its end, as a user would."""
    return subprocess.run(
        [*IVT, *map(str, words)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        **options,
    )


class Mosquitto:
    """A broker of our own. `config` replaces the line that lets anyone in."""

    def __init__(self, config="allow_anonymous true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._folder = tempfile.TemporaryDirectory()
        self._config = Path(self._folder.name, "mosquitto.conf")
        # As root, Mosquitto would change to a user who cannot read the test's files.
        self._config.write_text(
            f"user root\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{config}\n"
        )

    def start(self):
        command = [find_program("mosquitto"), "-c", self._config]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port), "Mosquitto")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()
