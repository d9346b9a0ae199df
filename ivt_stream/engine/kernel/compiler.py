"""How the stages are compiled, and how the result is kept on disk."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model turns a division by zero into NaN, which the stages treat as "not known".
# No stage allocates, so Numba's runtime is turned off, as `register_jitable` documents.
_OPTIONS = {"error_model": "numpy", "_nrt": False}


def compiled(function: Function) -> Function:
    """Let compiled code call this function. For Python it stays an ordinary function."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, for what every sample passes: its code is copied into each caller."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def spliced(function: Function) -> Function:
    """For a function that only leads to large ones: its source is copied into each caller.

    Numba optimises each function together with all that it calls, so every further level of calls
    above a large function would add seconds to the first start.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


def with_attributes(dtype: np.dtype[np.void]) -> np.dtype[np.void]:
    """A record type whose fields are attributes. They always are in compiled code."""
    return np.dtype((np.record, dtype)) if numba.config.DISABLE_JIT else dtype


def fingerprint(sources: Iterable[Path]) -> str:
    """Changes with all that changes the machine code, but that Numba's cache does not notice."""
    text = b"".join(path.read_bytes() for path in sorted(sources))
    return hashlib.sha256(text).hexdigest() + os.environ.get("NUMBA_BOUNDSCHECK", "")


def load(function: Function, *arguments: Any) -> Function:
    """The function as machine code, from the cache if possible. It is called once with
    `arguments`, and must always get arguments of the same types."""
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)
    with event.install_listener("numba:compile", _CompileNotice()):
        try:
            return _load_with_cache(function, arguments)
        except (RuntimeError, OSError):
            log.warning("No folder can hold the compiled filter. Name one in NUMBA_CACHE_DIR.")
        machine_code = numba.njit(nogil=True, **_OPTIONS)(function)
        machine_code(*arguments)
        return cast(Function, machine_code)


def _load_with_cache(function: Function, arguments: tuple[Any, ...]) -> Function:
    machine_code = numba.njit(nogil=True, cache=True, **_OPTIONS)(function)
    try:
        machine_code(*arguments)
    except Exception:
        # A damaged cache file can raise nearly anything. `recompile` empties the cache, and a
        # fault that lies elsewhere is raised again by the second call.
        machine_code.recompile()
        machine_code(*arguments)
    return cast(Function, machine_code)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait. It is a warning, as those reach stderr even where nobody set up a log."""

    shown = False

    def on_start(self, event: object) -> None:
        if not self.shown:
            self.shown = True
            log.warning("Compiling the filter for this computer. That happens only once.")

    def on_end(self, event: object) -> None:
        pass
