"""A real service and a real client, through a seeded sequence of requests and faults.

The model knows where the participant looks, where the area is, and what was sent to which run.
`StreamDown` is never a wrong answer, so on a loaded machine a question may be asked again.
"""

import os
import random
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from typing import NamedTuple

import psutil
import pytest

from ivt_stream.client import BlockingClient, Pending, StreamDown
from ivt_stream.clock import unix_us
from tools.support.live import Embedded, Running, Tap
from tools.support.programs import Mosquitto, wait_until

PLACES, SPEED = (0.2, 0.8), 2
#: Set IVT_MODEL_SEEDS to a number to search for longer.
SEEDS = range(int(os.environ.get("IVT_MODEL_SEEDS", 2)))


class Sent(NamedTuple):
    """A marker, or the start or end of a trial."""

    run_id: str
    type: str
    name: str
    answer: Pending
    earliest_us: float
    latest_us: float


def area(x):
    return {"name": "dot", "shape": "circle", "x": x, "y": 0.5, "radius": 0.1, "dwell_ms": 80}


def insist(call):
    while True:
        with suppress(StreamDown):
            return call()


class Lab:
    def __init__(self, rng, broker, stack):
        self.rng, self.broker, self.stack = rng, broker, stack
        self.events, self.sent, self.cut_short = defaultdict(list), [], set()
        self.run_id = self.trial = self.trial_x = None
        self.client = BlockingClient(broker.url, from_seq=0)
        stack.push(self.client)
        self.start_service()
        self.set_areas()

    # What a script does.

    def mark(self):
        self.send("marker", text := f"marker {len(self.sent)}", lambda: self.client.mark(text))

    def switch_trial(self):
        if name := self.trial:
            self.trial = self.trial_x = None
            self.send("trial_end", name, self.client.end_trial)
            return
        name, x = f"trial {len(self.sent)}", self.rng.choice([None, *PLACES])
        with suppress(StreamDown):
            self.send(
                "trial_start", name, lambda: self.client.start_trial(name, aois=x and [area(x)])
            )
            self.trial, self.trial_x = name, x

    def set_areas(self):
        self.area_x, self.trial_x = self.rng.choice(PLACES), None
        insist(lambda: self.client.set_aois([area(self.area_x)], timeout=100))

    def move_area(self):
        x = self.rng.choice(PLACES)
        self.client.update_aois([{"name": "dot", "x": x}])
        self.trial_x, self.area_x = (x, self.area_x) if self.trial_x else (None, x)

    def look_elsewhere(self):
        self.gaze_x = self.rng.choice(PLACES)
        insist(lambda: self.client.look_at(self.gaze_x, 0.5))
        wait_until(lambda: (at := self.client.position()) and abs(at.x - self.gaze_x) < 0.05)
        # The filter needs a few samples more than the raw position.
        arrived_us = wait_until(self.client.position).time_us
        wait_until(lambda: (at := self.client.position()) and at.time_us > arrived_us + 300_000)

    def ask(self):
        if self.gaze_x == (self.trial_x or self.area_x):
            assert insist(lambda: self.client.wait_for_fixation("dot", 60)).aoi == "dot"
        else:
            timeout = self.rng.choice([0, 0, 0.1])
            assert insist(lambda: self.client.wait_for_fixation("dot", timeout)) is None

    def send(self, kind, name, call):
        clock, before_us = self.client.info.clock, unix_us()
        answer = call()
        span = [clock.time_us + (at - clock.unix_us) * SPEED for at in (before_us, unix_us())]
        self.sent.append(Sent(self.run_id, kind, name, answer, *span))

    def work_blindly(self):
        for _ in range(self.rng.randrange(2, 6)):
            self.rng.choice([self.mark, self.mark, self.switch_trial, self.move_area])()
            time.sleep(self.rng.uniform(0, 0.05))

    # What goes wrong.

    def stall(self, process):
        process.suspend()
        self.work_blindly()
        time.sleep(0.15)
        assert self.client.position() is None
        process.resume()

    def stall_broker(self):
        self.stall(psutil.Process(self.broker.process.pid))

    def stall_service(self):
        self.stall(self.service.process)

    def restart_broker(self):
        psutil.Process(self.broker.process.pid).suspend()
        self.work_blindly()
        self.broker.kill()
        self.work_blindly()
        self.broker.start()
        self.work_blindly()

    def cut_the_client(self):
        link = self.client._connection._link
        self.client._loop.call_soon_threadsafe(link.abort)
        self.work_blindly()

    def cut_the_service(self):
        """A broker throws a connection out when another comes under its name."""
        with Tap(self.broker.port, "none", client_id=f"ivt-main-{self.run_id}"):
            pass
        self.work_blindly()

    def restart_service(self):
        self.settle()
        if self.trial:
            self.switch_trial()
            self.settle()
        if self.rng.random() < 0.5:
            self.service.process.kill()
            self.service.wait()
            self.cut_short.add(self.run_id)
        else:
            assert self.service.stop() == 0, self.service.stderr
        late = self.client.mark("too late")
        wait_until(lambda: not self.client.live)
        with pytest.raises(StreamDown):
            self.client.wait_for_fixation("dot", 60)
        self.start_service()
        with pytest.raises(StreamDown):
            late.result()

    def start_service(self):
        words = "demo", "--no-monitor", "--speed", SPEED, "--linger", 0.5, "--broker-wait", 60
        self.service = self.stack.enter_context(Running(*words, "--broker", self.broker.url))
        self.service.says("Publishing")
        wait_until(lambda: self.client.now_us() and self.client.info.run_id != self.run_id)
        self.run_id = self.client.info.run_id
        self.look_elsewhere()

    # What must hold.

    def settle(self):
        """Everything that was sent is accepted, and its event has arrived."""
        for sent in self.sent:
            insist(sent.answer.result)
        last = insist(self.client.mark("settled").result)
        wait_until(lambda: self.collect() >= last.next_seq)

    def collect(self):
        for event in self.client.poll():
            self.events[event.run_id].append(event)
        return len(self.events[self.run_id])

    def check(self):
        self.settle()
        for run_id, events in self.events.items():
            if run_id in self.cut_short and events[-1].type == "events_lost":
                events.pop()
            assert [event.seq for event in events] == list(range(len(events)))
            assert "events_lost" not in {event.type for event in events}
            ours = [e for e in events if e.type in ("marker", "trial_start", "trial_end")]
            ours = [e for e in ours if getattr(e, "text", "") != "settled"]
            expected = [sent for sent in self.sent if sent.run_id == run_id]
            names = [(e.type, e.text if e.type == "marker" else e.name) for e in ours]
            assert names == [(sent.type, sent.name) for sent in expected]
            latest_us = 0
            for event, sent in zip(ours, expected, strict=True):
                latest_us = max(latest_us, sent.latest_us)  # The clock may have been corrected.
                assert sent.earliest_us - 2000 <= event.time_us <= latest_us + 2000
                assert getattr(event, "completed", True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_a_script_is_never_told_anything_false(seed, program):
    program("mosquitto")
    rng = random.Random(seed)
    with Embedded() if seed % 2 else Mosquitto() as broker, ExitStack() as stack:
        lab = Lab(rng, broker, stack)
        steps = [lab.mark, lab.switch_trial, lab.move_area, lab.set_areas] * 5
        steps += [lab.look_elsewhere, lab.stall_broker, lab.stall_service] * 2
        steps += [lab.cut_the_client, lab.cut_the_service, lab.restart_broker, lab.restart_service]
        rng.shuffle(steps)
        for step in steps:
            print(step.__name__)
            step()
            lab.ask()
        lab.check()
        lab.client.close()
    assert len(lab.events) == 2
