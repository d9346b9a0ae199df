import asyncio

import pytest

from ivt_stream.client import BlockingClient
from ivt_stream.loop import cancel
from ivt_stream.mqtt import embedded
from tools.support.live import Running
from tools.support.programs import Mosquitto, free_port, wait_until
from tools.support.puppet import Puppet


@pytest.fixture(scope="module")
def lab(program, tmp_path_factory):
    """One simulated participant for many tests. Its address is `lab.url`."""
    program("mosquitto")
    with Mosquitto() as broker:
        runs = tmp_path_factory.mktemp("runs")
        words = "demo", "--no-monitor", "--speed", 2, "--record", runs, "--wait-for-session"
        with Running(*words, "--broker", broker.url) as service:
            service.says("Publishing")
            yield broker


@pytest.fixture
def gaze(lab):
    with BlockingClient(lab.url) as client:
        wait_until(client.now_us)
        yield client


@pytest.fixture
async def puppet():
    """A service that says what the test tells it to, on an embedded broker."""
    port, ready = free_port(), asyncio.Future()
    broker = asyncio.create_task(embedded.serve("127.0.0.1", port, None, None, ready.set_result))
    await ready
    service = Puppet(port)
    await service.connect()
    yield service
    service.die()
    await cancel(broker)
