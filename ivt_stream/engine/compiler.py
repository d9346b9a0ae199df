"""How the stages are compiled, and how the result is cached."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic, register_jitable

from ivt_stream import samples

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# No stage allocates, so Numba's reference counting would be pure cost. NumPy's error model turns
# a division by zero into NaN, which the stages treat as "not known".
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """A function that only the kernel calls. Numba would optimise it and make machine code of it,
    and do so again for each caller above it, which doubles the time that the first start takes."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps the copy that callers get
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _PartCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _Part(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


def _part(function: Function, inline: bool) -> Function:
    register = register_jitable(forceinline=inline, pipeline_class=_PartCompiler, **_OPTIONS)
    return cast(Function, register(function))


def compiled(function: Function) -> Function:
    """Compile a function into each of its callers. It stays an ordinary function for Python."""
    return _part(function, inline=True)


def seldom(function: Function) -> Function:
    """Like `compiled`, for what the usual sample does not need: one copy serves all callers."""
    return _part(function, inline=False)


def source_digest() -> str:
    """Changes whenever any code that the kernel is made of changes."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(samples.__file__)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba would first import all that it can compile, which takes longer than the loading."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def load(function: Function, *examples: Any) -> Function:
    """Machine code for arguments like `examples`, called without Numba's type dispatch."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _Cache(function)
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


def _copy(_: Any, target: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, records: Any) -> None:
        size = context.get_constant(numba.intp, source.size)
        cgutils.raw_memcpy(builder, *records, size, 1)

    return (numba.void(target, source), generate) if target.dtype == source.dtype else None


#: `copy(target, source)` for two records. Numba's own assignment moves them byte by byte.
copy: Callable[[Any, Any], None] = intrinsic(_copy)


def _prefetch(_: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, records: Any) -> None:
        byte, word = cgutils.voidptr_t, cgutils.int32_t
        kind = cgutils.ir.FunctionType(cgutils.ir.VoidType(), [byte, word, word, word])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        start = builder.bitcast(records[0], byte)
        for offset in range(0, record.size, 64):
            builder.call(fetch, [builder.gep(start, [word(offset)]), word(0), word(3), word(1)])

    return numba.void(record), generate


#: `prefetch(record)` has the processor load a record that will be needed soon.
prefetch: Callable[[Any], None] = intrinsic(_prefetch)
