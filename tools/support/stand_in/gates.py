"""Building the stand-in, and loading each binding over it."""

import ctypes
import os
import subprocess
import sys
import zlib
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from tools.support.stand_in.desk import desk

#: Each binding, and its bit in a tracker's `bindings`.
BITS = {"tobii_research": 1, "TittaPy_v2": 2, "TittaPy_v1": 4}
#: Those that the tobii extra installs on this Python.
EXPECTED = [name for name in BITS if name != "tobii_research" or sys.version_info < (3, 11)]

_SOURCE, _ROOT = Path(__file__).with_name("library.c"), Path(__file__).parents[3]
_VERSION = zlib.crc32(_SOURCE.read_bytes() + Path(__file__).read_bytes() + sys.prefix.encode())
FOLDER = _ROOT / "build" / f"stand-in-{_VERSION:08x}"


def install():
    """From here on, this process and its children reach a binding only through its gate."""
    if str(FOLDER) in sys.path and FOLDER.is_dir():
        return
    assert not any(map(sys.modules.get, BITS)), "a binding was imported before the stand-in"
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in installed():
        draft = FOLDER / f"{name}.{os.getpid()}"
        draft.write_text(f"from {__name__} import load\n\nload(__name__)\n")
        draft.replace(FOLDER / f"{name}.py")
    sys.path[:0] = str(FOLDER), str(_ROOT)
    before = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(FOLDER), str(_ROOT), *before]))


def installed():
    return [name for name in BITS if _real_spec(name)]


@cache
def library(name):
    """The stand-in for one binding."""
    if not (path := FOLDER / f"{name}.library").exists():
        draft = path.with_suffix(f".{os.getpid()}")
        options = "-shared", "-fPIC", "-O1", "-Wall", "-Werror", f"-DBINDING={BITS[name]}"
        naming = f"-Wl,-Bsymbolic,-soname,{_needed_name(name)}"
        subprocess.run(["cc", *options, naming, "-o", draft, _SOURCE], check=True)
        draft.replace(path)
    loaded = ctypes.CDLL(str(path))
    loaded.stand_in_use(ctypes.byref(desk()))
    return loaded


def load(name):
    """What a gate does. The loader takes the stand-in, as it has the name that TittaPy needs."""
    stand_in = library(name)
    if name == "tobii_research":
        from tools.support.stand_in.research import NATIVE, native_module

        sys.modules[NATIVE] = native_module(stand_in)
    spec = _real_spec(name)
    sys.modules[name] = module = module_from_spec(spec)
    _prove_no_real_library()
    spec.loader.exec_module(module)
    _prove_no_real_library()
    version = module.__version__ if name == "tobii_research" else module.get_SDK_version()
    if version != f"0.0.0.{BITS[name]}":
        _end(f"{name} answers with version {version}")


def _prove_no_real_library():
    mapped = Path("/proc/self/maps").read_text()
    if "libtobii_research" in mapped or "tobii_research_interop" in mapped:
        _end("Tobii's real library is loaded")


def _end(reason):
    """An exception could be caught, and the real library then be called."""
    os.write(2, f"The stand-in is not in place: {reason}\n".encode())
    os._exit(70)


def _real_spec(name):
    return PathFinder.find_spec(name, [p for p in sys.path if Path(p).parent != FOLDER.parent])


def _needed_name(name):
    if name == "tobii_research":
        return "stand-in"
    libraries = Path(_real_spec(name).origin).with_name("tittapy.libs")
    (real,) = libraries.glob(f"libtobii_research*.so.{name[-1]}")
    return real.name
