import pytest

from ivt_stream.sources.tobii import discovery, driver, source
from ivt_stream.sources.tobii.device import load_sdk
from tools.support import tobii
from tools.support.stand_in import gates


@pytest.fixture
def empty_desk():
    """The stand-in is in place of Tobii's library, and no tracker is plugged in."""
    if gates.installed() != gates.EXPECTED:
        pytest.skip("install the tobii extra")
    tobii.clear_desk()


@pytest.fixture(params=[*gates.EXPECTED, "TittaPy_v2 polled by a thread"])
def binding(request, monkeypatch, empty_desk):
    """Each real binding over the stand-in, with short waits and a search in this process."""

    async def ask(name, address):
        try:
            return load_sdk(name).find(address), None
        except Exception as error:
            return [], str(error)

    monkeypatch.setattr(discovery, "_ask", ask)
    monkeypatch.setattr(source, "WATCH_S", 0.005)
    # A test that wants a stall or a reconnection shortens these again.
    monkeypatch.setattr(source, "STALL_US", 600_000_000)
    monkeypatch.setattr(source, "RECONNECT_S", 600)
    name, _, as_on_windows = request.param.partition(" ")
    monkeypatch.setattr(driver, "HAS_FINE_TIMER", not as_on_windows)
    return name
