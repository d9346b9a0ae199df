"""Running services, plain subscribers and a faulty link, for tests and benchmarks."""

import json
import os
import selectors
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import msgspec
import paho.mqtt.client as paho
import psutil

from ivt_stream.cli.main import main
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.sources.simulation import simulate
from tools.support.programs import IVT, ROOT, free_port, is_listening, wait_until

FINAL_TYPES = ("fixation_end", "saccade_end", "gap_end", "unclassified_end")

#: What differs between two runs of one input, or between live and offline.
_OF_THE_RUN = ("stream", "run_id", "sent_unix_us", "seq", "late")


class Running:
    """A command in the background. Leaving the `with` kills it."""

    def __init__(self, *words, command=IVT, env=None, **options):
        self._folder = tempfile.TemporaryDirectory()
        self._out, self._err = (Path(self._folder.name, name) for name in ("out", "err"))
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = psutil.Popen(
                [*command, *map(str, words)],
                stdout=out,
                stderr=err,
                env={**os.environ, **(env or {})},
                **{"stdin": subprocess.DEVNULL, "cwd": ROOT, **options},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    @property
    def stdout(self):
        return self._out.read_text("utf-8")

    @property
    def stderr(self):
        return self._err.read_text("utf-8", "replace")

    @property
    def lines(self):
        """The whole JSON lines that it has printed."""
        return [json.loads(line) for line in self.stdout.split("\n")[:-1]]

    def says(self, text):
        wait_until(lambda: text in self.stderr or self.process.poll() is not None, repr(text))
        assert text in self.stderr, self.stderr
        return self

    def wait(self, seconds=200):
        return self.process.wait(seconds)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()


class Embedded:
    """`ivt-stream broker`, with the interface of `Mosquitto`."""

    def __init__(self, env=None):
        self.port, self._env = free_port(), env
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self):
        self.running = Running("broker", "--broker-port", self.port, env=self._env)
        self.process = self.running.process
        wait_until(lambda: is_listening(self.port), "the embedded broker")

    def kill(self):
        self.running.__exit__()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Tap:
    """A subscriber that shares no code with ours. It keeps what it gets."""

    def __init__(self, port, *topics, login=None, qos=1, **options):
        self.received = []
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, **options)
        subscribed = threading.Event()
        client.on_message = lambda *given: self.received.append(given[2])
        client.on_connect = lambda *_: client.subscribe([(t, qos) for t in topics or ["ivt/#"]])
        client.on_subscribe = lambda *_: subscribed.set()
        if login:
            client.username_pw_set(*login)
        client.connect("127.0.0.1", port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        wait_until(subscribed.is_set, "the subscription")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def on(self, rest, stream="main"):
        """The messages on the topics that match, as dictionaries."""
        wanted = f"ivt/{stream}/{rest}"
        found = [m for m in list(self.received) if paho.topic_matches_sub(wanted, m.topic)]
        return [json.loads(message.payload) for message in found]

    def wait(self, rest, test=lambda _: True, stream="main"):
        return wait_until(lambda: next(filter(test, self.on(rest, stream)), None), rest)

    def finished(self, stream="main"):
        return self.wait("status", lambda status: status["state"] == "finished", stream)

    def send(self, rest, payload, qos=1, **options):
        data = payload if isinstance(payload, bytes) else json.dumps(payload)
        return self.client.publish(f"ivt/main/{rest}", data, qos, **options)


class Relay:
    """A link to a port that can stop passing bytes without closing, as a pulled cable does."""

    def __init__(self, port):
        self._target, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        self.passing, self._ended = threading.Event(), False
        self.passing.set()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ended = True
        self.passing.set()
        self._thread.join()

    def _work(self):
        selector = selectors.DefaultSelector()
        selector.register(self._listener, selectors.EVENT_READ)
        while self.passing.wait() and not self._ended:
            for key, _ in selector.select(0.02)[:1]:
                if key.fileobj is self._listener:
                    near = self._listener.accept()[0]
                    far = socket.create_connection(("127.0.0.1", self._target))
                    for one, other in ((near, far), (far, near)):
                        one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        selector.register(one, selectors.EVENT_READ, other)
                    continue
                with suppress(OSError):
                    if data := key.fileobj.recv(65536):
                        key.data.sendall(data)
                        continue
                for end in (key.fileobj, key.data):
                    selector.unregister(end)
                    end.close()
        for key in list(selector.get_map().values()):
            key.fileobj.close()


def simulated_file(path, seconds, rate_hz=120, seed=0, **options):
    made = simulate(seconds, rate_hz, seed, **options)
    with Path(path).open("wb") as file:
        writer = SlimWriter(file)
        writer.write(made.setup)
        writer.write(made.samples, made.labels)
    return path


def classified(path, *flags):
    """Every message that `classify` gives for a file, in the form of `essence`."""
    with tempfile.TemporaryDirectory() as folder:
        words = "classify", path, "--messages", (messages := Path(folder, "m.jsonl")), *flags
        assert main(list(map(str, words))) == 0
        return essence(map(json.loads, messages.read_text("utf-8").splitlines()))


def essence(events):
    """The engine's messages, without the fields of the run."""
    plain = (e if isinstance(e, dict) else json.loads(msgspec.json.encode(e)) for e in events)
    return [
        {key: value for key, value in event.items() if key not in _OF_THE_RUN}
        for event in plain
        if event["type"] != "marker"
    ]


def finals(events):
    return [event for event in essence(events) if event["type"] in FINAL_TYPES]
