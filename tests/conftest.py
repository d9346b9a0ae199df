import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ivt_stream.engine import warm_up
from tools.support.live import Embedded, simulated_file
from tools.support.programs import Mosquitto, find_program
from tools.support.stand_in import gates

# No test, and no process that one starts, can reach a tracker's real library.
gates.install()

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has every program and file, so a skip there means that a check went missing."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def recordings():
    folder = os.environ.get("IVT_RECORDINGS")
    if not folder:
        pytest.skip("set IVT_RECORDINGS to the folder of public recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def program():
    """Gives the path of an installed program, or skips the test."""
    return lambda name: find_program(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def mosquitto(program):
    program("mosquitto")
    with Mosquitto() as broker:
        yield broker


@pytest.fixture(scope="session")
def shared_mosquitto(program):
    """For tests that use a stream of their own, and leave the broker running."""
    program("mosquitto")
    with Mosquitto() as broker:
        yield broker


@pytest.fixture(params=["mosquitto", "embedded"])
def broker(request):
    """Each of the two real brokers."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def embedded():
    with Embedded() as broker:
        yield broker


@pytest.fixture(scope="session")
def short_file(tmp_path_factory):
    return simulated_file(tmp_path_factory.mktemp("gaze") / "short.tsv", 20, 120, seed=5)


def pytest_configure():
    """Compile the filter once, before the workers start and would each do it."""
    warm_up()
