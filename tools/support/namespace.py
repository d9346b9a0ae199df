"""A network namespace that has nothing but loopback.

LSL and ioHub listen on every interface, and LSL looks for its peers by multicast. Tests and
benchmarks run them in here, with the broker and the service, so that nothing leaves the machine.
"""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tools.support.live import Running
from tools.support.programs import IVT, ROOT, find_program, wait_until

SCREEN_PX = (1280, 720)

# Loopback carries no multicast, so LSL must be told where to look.
_LSL_CONFIG = """\
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
MachineAddresses = {127.0.0.1}
[log]
level = -2
"""


def why_no_namespace():
    """None if this machine can make one."""
    if missing := [name for name in ("unshare", "nsenter", "ip") if not find_program(name)]:
        return f"a network namespace needs Linux with {' and '.join(missing)}"
    tried = subprocess.run(["unshare", "-rn", "true"], capture_output=True, text=True)
    return f"no network namespace can be made: {tried.stderr}" if tried.returncode else None


class Namespace:
    """Leaving the `with` kills what was started with `start_screen`, and removes `folder`."""

    def __enter__(self):
        with ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (self.folder / "lsl_api.cfg").write_text(_LSL_CONFIG)
            # PsychoPy writes its preferences and monitors into the home folder.
            self._env = {"LSLAPICFG": str(self.folder / "lsl_api.cfg"), "HOME": str(self.folder)}
            hold = f"{find_program('ip')} link set lo up && echo up >&2 && exec cat"
            holder = Running(command=["unshare", "-rn", "sh", "-c", hold], stdin=subprocess.PIPE)
            self._pid = stack.enter_context(holder).says("up\n").process.pid
            stack.callback(holder.process.stdin.close)
            assert not Path(f"/proc/{self._pid}/ns/net").samefile("/proc/self/ns/net")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *words, command=IVT, env=None, **options):
        """A `Running` inside the namespace."""
        enter = ["nsenter", "--target", str(self._pid), "--user", "--net", "--preserve-credentials"]
        return Running(*words, command=[*enter, *command], env=self._env | (env or {}), **options)

    def start_screen(self):
        """Give later programs a virtual screen."""
        size = "{}x{}x24".format(*SCREEN_PX)
        # Only the abstract socket is used. It belongs to this namespace, so no number is taken.
        words = ":1", "-displayfd", 1, "-screen", 0, size, "-nolock", "-noreset"
        quiet = "-nolisten", "tcp", "-nolisten", "unix"
        screen = self._stack.enter_context(self.run(*words, *quiet, command=["Xvfb"]))
        wait_until(lambda: screen.stdout or screen.process.poll() is not None, "Xvfb")
        assert screen.stdout, screen.stderr
        # Further threads for drawing would only take time from the tests beside this one.
        self._env |= {"DISPLAY": ":1", "LP_NUM_THREADS": "0"}

    def run_psychopy(self, *words, env=None):
        """A script in the Python that has PsychoPy, with this checkout's ivt-stream."""
        # Without its compiled files, PsychoPy takes several times as long to start.
        ours = {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": ""}
        return self.run(*words, command=[psychopy_python()], env=ours | (env or {}))


def psychopy_python():
    """PsychoPy has an environment of its own, in which ivt-stream is installed too."""
    return os.environ.get("IVT_PSYCHOPY_PYTHON")
