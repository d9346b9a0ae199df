from contextlib import ExitStack
from pathlib import Path

import pytest

from tools.support.namespace import Namespace, psychopy_python, why_no_namespace
from tools.support.programs import free_port

PATIENTLY = Path(__file__).parent / "programs" / "patiently.py"


@pytest.fixture
def namespace():
    if reason := why_no_namespace():
        pytest.skip(reason)
    with Namespace() as made:
        yield made


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def lab(namespace, port, program):
    """A virtual screen, PsychoPy, and a place for a service."""
    if not psychopy_python():
        pytest.skip("set IVT_PSYCHOPY_PYTHON to a Python that has PsychoPy and ivt-stream")
    program("Xvfb")
    namespace.start_screen()
    with ExitStack() as stack:
        yield Lab(namespace, port, stack)


class Lab:
    def __init__(self, namespace, port, stack):
        self._namespace, self._stack = namespace, stack
        self.url, self.folder = f"mqtt://127.0.0.1:{port}", namespace.folder
        self._port = port

    def start_demo(self, *flags, stream="main"):
        words = "demo", "--no-monitor", "--broker-port", self._port, "--stream", stream, *flags
        self.demo = self._stack.enter_context(self._namespace.run(*words)).says("Publishing")
        words = "listen", "--broker", self.url, "--stream", stream, "--also", "info"
        listener = self._namespace.run(*words, "--from-seq", 0, "--until-finished")
        self._listener = self._stack.enter_context(listener)
        self._env = {"IVT_BROKER": self.url, "IVT_STREAM": stream}

    def start_script(self, *words):
        return self._stack.enter_context(
            self._namespace.run_psychopy(PATIENTLY, *words, env=self._env)
        )

    def run_script(self, *words):
        script = self.start_script(*words)
        assert script.wait() == 0, script.stdout + script.stderr
        # ioHub's process prints its errors, and the script goes on.
        assert "Traceback" not in script.stdout + script.stderr, script.stdout + script.stderr
        return script

    def stop_demo(self):
        """Returns every event of its run, and `info`."""
        assert self.demo.stop() == 0, self.demo.stderr
        assert self._listener.wait() == 0, self._listener.stderr
        return self._listener.lines
