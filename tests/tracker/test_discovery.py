"""The search in processes of its own, each of which reaches its binding through a gate."""

import asyncio
import os
import subprocess
import sys

import psutil
import pytest

from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.sources.tobii import discovery
from tools.support.stand_in import gates
from tools.support.stand_in.desk import desk
from tools.support.tobii import Hardware
from tools.support.tracker_bench import until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("empty_desk")]


async def test_old_and_new_trackers_are_found_without_choosing_an_sdk():
    Hardware("TittaPy_v1", "TX300-1")
    Hardware("TittaPy_v2", "TPSP1-2").state.bindings = sum(gates.BITS.values())
    result = await discovery.search(discovery.installed_bindings())
    found = [(tracker.serial, tracker.binding) for tracker in result.found]
    assert (found, result.problems) == (
        [("TPSP1-2", gates.EXPECTED[0]), ("TX300-1", "TittaPy_v1")],
        [],
    )
    assert (await discovery.find_one("stand-in://TX300-1")).binding == "TittaPy_v1"
    assert desk().discovery_pid not in (0, os.getpid())


async def test_a_search_that_hangs_leaves_the_loop_running_and_is_ended(monkeypatch):
    desk().discovery_ms = 10**6
    searching = asyncio.create_task(discovery.search(["TittaPy_v2"]))
    await until(lambda: desk().discovery_pid)
    await cancel(searching)
    await until(lambda: not psutil.pid_exists(desk().discovery_pid))
    monkeypatch.setattr(discovery, "SEARCH_S", 0.01)
    assert "TittaPy_v2 gave no answer" in (await discovery.search(["TittaPy_v2"])).problems[0]


async def test_a_binding_that_fails_is_named_and_does_not_hide_the_others(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise ImportError('a library is missing')")
    (tmp_path / "crashing.py").write_text("import os; os._exit(9)")
    monkeypatch.syspath_prepend(tmp_path)
    Hardware("TittaPy_v1")
    result = await discovery.search(["broken", "crashing", "TittaPy_v1"])
    assert len(result.found) == 1
    with pytest.raises(
        UserError, match=r"(?s)broken cannot be loaded: a lib.*crashed with the code 9"
    ):
        discovery.choose(result._replace(found=[]), None)


def test_a_gate_ends_a_process_that_has_a_library_with_the_real_ones_name(tmp_path):
    """A copy of the stand-in plays the real library."""
    impostor = tmp_path / "libtobii_research.so"
    gates.library("TittaPy_v1")
    impostor.write_bytes((gates.FOLDER / "TittaPy_v1.library").read_bytes())
    code = f"import ctypes; ctypes.CDLL({str(impostor)!r}); import TittaPy_v2; print('imported')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (70, "") and "real library" in done.stderr
