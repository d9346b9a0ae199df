"""The monitor, a browser and streams to show, for its tests and its benchmark."""

import os
import subprocess
import threading
import time
from contextlib import contextmanager

from msgspec.structs import fields, replace
from paho.mqtt import client as paho
from playwright.sync_api import sync_playwright

from ivt_stream.messages.base import Event
from ivt_stream.messages.state import Clock, Gaze, Info, Quality, SourceInfo, Status
from ivt_stream.messages.wire import encode
from ivt_stream.mqtt.topics import RETAINED, topic
from ivt_stream.screen import Screen
from tests.support.programs import IVT, free_port

SCREEN = Screen(500.0, 250.0, 2000, 1000)


@contextmanager
def running(*words, env=None):
    """A command that goes on until the block ends."""
    command = [*IVT, *map(str, words)]
    options = {"stdout": subprocess.PIPE, "encoding": "utf-8", "env": {**os.environ, **(env or {})}}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def monitoring(broker, port=None, env=None):
    """`ivt-stream monitor`, with the address that it printed as `url`."""
    port = port or free_port()
    with running("monitor", "--broker", broker.url, "--monitor-port", port, env=env) as process:
        process.url, process.port = process.stdout.readline().strip(), port
        assert process.url.startswith(f"http://127.0.0.1:{port}/")
        yield process


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        quiet = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def sparse(kind, **given):
    """A message in which every required field that is not given is null."""
    return kind(**{field.name: None for field in fields(kind) if field.required} | given)


def status(state="streaming", **given):
    usual = {"recording": False, "shared": False, "alarms": (), "counters": {}}
    return sparse(Status, state=state, **usual | given)


def gaze(from_us, to_us, x_mm, y_mm, step_us=10_000):
    time_us = list(range(from_us, to_us, step_us))
    x, y, velocity = ([value] * len(time_us) for value in (x_mm, y_mm, 5.0))
    return sparse(Gaze, time_us=time_us, x_mm=x, y_mm=y, velocity_deg_per_sec=velocity)


class Puppet:
    """Publishes as a service does, but only what it is told to, so that a moment can be held."""

    def __init__(self, broker, name="main", screen=SCREEN, source=None, **state):
        self.name, self.state, self.beating, self.gaze = name, state, True, None
        self._seq, self._run_id, self._done = 0, os.urandom(4).hex(), threading.Event()
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._client.connect("127.0.0.1", broker.port)
        self._client.loop_start()
        self.send(status(next_seq=0, **state))
        about = {"schema_version": 1, "version": "", "rate_hz": 100.0, "origin": "top_left"}
        self.send(
            sparse(
                Info,
                source=source or SourceInfo("simulation", "a test", None),
                screen=screen,
                clock=Clock("simulation", None, None, 1.0),
                settings={"threshold": 30.0},
                velocity_method="",
                look_ahead_ms={},
                **about,
            )
        )
        self._heart = threading.Thread(target=self._beat, daemon=True)
        self._heart.start()

    def send(self, message):
        rest = message.type
        if isinstance(message, Event):
            message, rest = replace(message, seq=self._seq), f"events/{rest}"
            self._seq += 1
        stamp = {
            "stream": self.name,
            "run_id": self._run_id,
            "sent_unix_us": time.time_ns() // 1000,
        }
        payload = encode(replace(message, **stamp))
        self._client.publish(topic(self.name, rest), payload, retain=rest in RETAINED)

    def _beat(self):
        while not self._done.wait(0.1):
            if not self.beating:
                continue
            self.send(status(next_seq=0, **self.state))
            figures = {"loss_left": 0.02, "loss_right": 1.0, "loss_both": 0.02, "rate_hz": 100.0}
            alarms = self.state.get("alarms", ())
            self.send(sparse(Quality, window_ms=2000, tracking="left", alarms=alarms, **figures))
            if self.gaze:
                self.send(self.gaze)

    def close(self):
        self._done.set()
        self._heart.join()
        self._client.disconnect()
        self._client.loop_stop()
