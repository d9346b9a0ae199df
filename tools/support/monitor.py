"""The monitor, a browser and streams to show, for its tests and its benchmark."""

import asyncio
import os
import subprocess
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from msgspec.structs import fields, replace
from paho.mqtt import client as paho
from playwright.sync_api import sync_playwright

from ivt_stream.clock import unix_us
from ivt_stream.config.load import load_settings
from ivt_stream.messages.base import Event
from ivt_stream.messages.present import Study
from ivt_stream.messages.state import Clock, Gaze, Info, Quality, SourceInfo, Status
from ivt_stream.messages.wire import encode
from ivt_stream.monitor.server import serve
from ivt_stream.mqtt.topics import RETAINED, topic
from ivt_stream.screen import Screen
from tools.support.programs import IVT, free_port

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
def monitoring_in_thread(broker, **flags):
    """The same without the cost of a process. Gives the page's address."""
    settings = load_settings(None, {"broker": broker.url, "monitor_port": free_port(), **flags})
    ready, loop = Future(), asyncio.SelectorEventLoop()
    task = loop.create_task(serve(settings, ready.set_result))
    task.add_done_callback(lambda _: ready.done() or ready.set_exception(task.exception()))
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])])
    thread.start()
    try:
        yield ready.result()
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()
    with suppress(asyncio.CancelledError):
        task.result()


def launch(playwright, path, host="127.0.0.1"):
    """A Chromium that can reach no host but the one given."""
    quiet = [f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {host}"]
    return playwright.chromium.launch(executable_path=path, args=quiet)


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        yield launch(playwright, path)


def sparse(kind, **given):
    """A message in which every required field that is not given is null."""
    return kind(**{field.name: None for field in fields(kind) if field.required} | given)


def status(state="streaming", **given):
    usual = {"recording": False, "shared": False, "alarms": (), "counters": {}}
    return sparse(Status, state=state, **usual | given)


def study(**given):
    usual = {"calibrating": False, "sessions_possible": True, "needs_consent": False}
    return sparse(Study, **usual | given)


def gaze(from_us, to_us, x_mm, y_mm, step_us=10_000):
    time_us = list(range(from_us, to_us, step_us))
    x, y, velocity = ([value] * len(time_us) for value in (x_mm, y_mm, 5.0))
    return sparse(Gaze, time_us=time_us, x_mm=x, y_mm=y, velocity_deg_per_sec=velocity)


class Puppet:
    """Publishes as a service does, but only what it is told to, so that a moment can be held."""

    def __init__(self, broker, name="main", screen=SCREEN, source=None, **state):
        self.name, self.state, self.beating = name, state, True
        #: Sent again at each beat: changes to the usual quality, and any further messages.
        self.quality, self.gaze, self.study, self.head = {}, None, study(), None
        self._seq, self.run_id, self._done = 0, os.urandom(4).hex(), threading.Event()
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
                settings={"threshold": 30.0, "alarm_precision_deg": 0.5},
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
            "run_id": self.run_id,
            "sent_unix_us": unix_us(),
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
            figures |= self.quality
            self.send(sparse(Quality, window_ms=2000, tracking="left", alarms=alarms, **figures))
            for message in filter(None, (self.gaze, self.study, self.head)):
                self.send(message)

    def close(self):
        self._done.set()
        self._heart.join()
        self._client.disconnect()
        self._client.loop_stop()
