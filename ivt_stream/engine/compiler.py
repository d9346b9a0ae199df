"""How the stages are compiled, and how the result is cached."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from ivt_stream import samples

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# No stage allocates, so Numba's reference counting would be pure cost. NumPy's error model turns
# a division by zero into NaN, which the stages treat as "not known".
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Let compiled code call this function. It stays an ordinary function for Python."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


def source_digest() -> str:
    """Changes whenever any code that the kernel is made of changes."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(samples.__file__)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def load(function: Function, *examples: Any) -> Function:
    """Machine code for arguments like `examples`, called without Numba's type dispatch."""
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        log.warning("No folder can hold the compiled filter; set NUMBA_CACHE_DIR to start sooner.")
    with numba.core.event.install_listener("numba:compile", _Notice()):
        return cast(Function, dispatcher.compile(tuple(map(numba.typeof, examples))))


class _Notice(numba.core.event.Listener):  # type: ignore[misc]
    """Explains the wait, when the cache cannot serve."""

    shown = False

    def on_start(self, event: object) -> None:
        if not self.shown:
            self.shown = True
            log.info("Compiling the filter for this machine. That happens once.")

    def on_end(self, event: object) -> None:
        pass
