"""The compiled code: its cache, and running without it."""

import ast
import os
import pickle
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from ivt_stream import samples
from ivt_stream.config.filter import PRESETS
from ivt_stream.engine import Channels, Engine, FilterSettings, Setup, warm_up
from ivt_stream.engine.kernel.compiler import fingerprint
from ivt_stream.engine.kernel.entry import SOURCES
from ivt_stream.sources.simulation import simulate
from tools.support.streams import play

ROOT = Path(samples.__file__).parents[1]


def python(code, folder, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_no_option_and_no_kind_of_block_needs_a_new_compile():
    simulated = simulate(1)
    switches = [n for n, field in FilterSettings.model_fields.items() if field.annotation is bool]
    for preset in PRESETS:
        for switch in switches:
            settings = FilterSettings(preset=preset, **{switch: True})
            play(Engine(simulated.setup, settings), simulated.samples)
    engine = Engine(simulated.setup)
    engine.push(0)
    engine.push_packed(simulated.samples[1:9].tobytes())
    engine.push_block(simulated.samples[9::2])
    assert len(warm_up().signatures) == 1


def test_the_fingerprint_covers_all_that_the_kernel_imports_of_this_package(monkeypatch):
    kernel = [path for path in SOURCES if "kernel" in path.parts]
    imported = {
        ROOT.joinpath(*node.module.split("."))
        for path in kernel
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ivt_stream.")
    }
    assert len(imported) > 20
    for module in imported:
        assert {module.with_suffix(".py"), module / "__init__.py"} & set(SOURCES), module

    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    checked = fingerprint(SOURCES)
    monkeypatch.delenv("NUMBA_BOUNDSCHECK")
    assert fingerprint(SOURCES) != checked


# The real kernel takes too long to compile this often, so a small one is loaded in the same way.
STAGE = """
from ivt_stream.engine.kernel.compiler import compiled

@compiled
def stage(number):
    return number + {}
"""
ENTRY = """
from pathlib import Path
from ivt_stream.engine.kernel.compiler import fingerprint, load
from stage import stage

def answer():
    sources = fingerprint(Path().glob("*.py"))

    def run(number):
        sources
        return stage(number)

    return load(run, 0)(40)
"""


@pytest.mark.slow
def test_the_cache_serves_a_read_only_install_and_is_rebuilt_after_an_edit_or_damage(tmp_path):
    (tmp_path / "entry.py").write_text(ENTRY)
    (tmp_path / "stage.py").write_text(STAGE.format(1))
    # A file in the folder's place stops even an administrator from writing there.
    (tmp_path / "__pycache__").touch()
    cache = tmp_path / "cache"

    def start():
        done = python("import entry; print(entry.answer())", tmp_path, NUMBA_CACHE_DIR=str(cache))
        return int(done.stdout), "Compiling" in done.stderr

    assert start() == (41, True)
    (tmp_path / "stage.py").write_text(STAGE.format(2))
    assert start() == (42, True)
    for pattern, kept_bytes in (("*.nbi", 0), ("*.nbc", 100)):
        for file in cache.rglob(pattern):
            file.write_bytes(file.read_bytes()[:kept_bytes])
        assert start() == (42, True)
    assert start() == (42, False)


UNCOMPILED = """
import pickle, msgspec
from pathlib import Path
from ivt_stream.engine import Engine
from tools.support.streams import play

for setup, settings, samples in pickle.loads(Path("inputs").read_bytes()):
    print(msgspec.json.encode(play(Engine(setup, settings), samples)).decode())
"""


@pytest.mark.slow
def test_the_events_are_the_same_without_compiling(tmp_path):
    inputs = []
    for at, preset in enumerate(PRESETS):
        options = {"blinks_per_minute": 90, "dropouts_per_minute": 90, "openness": at % 2 == 0}
        gaze = simulate(2.5, 60, seed=at, noise_deg=0.1, **options).samples
        gaze["time_us"][100:] += 200_000
        gaze["time_us"][[20, 120]] = 0
        inputs.append(
            (Setup(60.0, channels=Channels(eye_xy=at != 1)), FilterSettings(preset=preset), gaze)
        )
    (tmp_path / "inputs").write_bytes(pickle.dumps(inputs))
    lines = python(UNCOMPILED, tmp_path, NUMBA_DISABLE_JIT="1").stdout.splitlines()
    expected = [play(Engine(setup, settings), gaze) for setup, settings, gaze in inputs]
    assert lines == [msgspec.json.encode(messages).decode() for messages in expected]
    assert '"blink_end"' in "".join(lines)
