"""The one compiled entry point, which serves a single live sample and a large block alike."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ivt_stream import samples
from ivt_stream.engine.kernel.compiler import fingerprint, load, spliced, with_attributes
from ivt_stream.engine.kernel.rate import set_interval
from ivt_stream.engine.kernel.stages import advance
from ivt_stream.engine.kernel.state import BATCH, OUTPUT_LIMIT, TRACE_LIMIT, State
from ivt_stream.engine.kernel.state.gaze import Sample
from ivt_stream.engine.kernel.state.layout import dtype_of
from ivt_stream.engine.kernel.timing import receive, stop

PUSH, BREAK, FLUSH, SET_RATE = range(4)

#: Every file that holds code or a constant of the kernel.
SOURCES = (*Path(__file__).parent.rglob("*.py"), Path(samples.__file__))

Bytes: TypeAlias = NDArray[np.uint8]

#: (state, read-only samples, command) -> the number of output records. Both arrays are passed as
#: bytes, whose type Numba recognises sooner than that of a record.
Kernel: TypeAlias = Callable[[Bytes, Bytes, int], int]

_STATE, _SAMPLE = with_attributes(dtype_of(State)), with_attributes(dtype_of(Sample))
_loading = Lock()


@spliced
def _push(state: State, block: list[Sample]) -> None:
    """Stops early when the output or the trace is nearly full. The counters tell how far it got."""
    cursors = state.cursors
    for at in range(len(block)):
        receive(state, block[at])
        is_full = state.output_count >= OUTPUT_LIMIT or state.trace_count >= TRACE_LIMIT
        if is_full or cursors.admitted - cursors.decided >= BATCH or at == len(block) - 1:
            advance(state, False)
        if is_full:
            break


@cache
def _load() -> Kernel:
    sources = fingerprint(SOURCES)

    def run(state_bytes: Bytes, sample_bytes: Bytes, command: int) -> int:
        # Numba checks only this file for changes, but its cache key includes closure variables.
        sources  # noqa: B018
        state: State = state_bytes.view(_STATE)[0]
        state.output_count = 0
        if command == PUSH:
            _push(state, sample_bytes.view(_SAMPLE))  # type: ignore[arg-type]
        elif command == SET_RATE:
            set_interval(state, state.rules.declared_interval_us)
        else:
            stop(state, command == FLUSH)
        return state.output_count

    return load(run, np.zeros(_STATE.itemsize, np.uint8), np.frombuffer(b"", np.uint8), PUSH)


def warm_up() -> Kernel:
    """Compile the filter or load it from the cache. An `Engine` does this when it is made."""
    with _loading:
        return _load()
