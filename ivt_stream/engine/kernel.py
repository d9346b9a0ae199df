"""The one compiled entry point, which serves a single live sample and a large block alike."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import TypeAlias

import numpy as np

from ivt_stream.engine.compiler import load, prefetch, source_digest
from ivt_stream.engine.pipeline import advance
from ivt_stream.engine.rate import set_interval
from ivt_stream.engine.state import BATCH, OUTPUT_LIMIT, STATE, TRACE_LIMIT
from ivt_stream.engine.timing import stop, take
from ivt_stream.samples import SAMPLE, Samples

PUSH, BREAK, FLUSH, SET_INTERVAL = range(4)

#: (state, samples, command, interval_us) -> the number of output records. A push stops early
#: when the output or the trace is nearly full; `counters.samples` tells how far it came.
Kernel: TypeAlias = Callable[[Samples, Samples, int, float], int]

_loading = Lock()


@cache
def _load() -> Kernel:
    digest = source_digest()

    def run(state: Samples, samples: Samples, command: int, interval_us: float) -> int:
        # Numba checks only this file for changes, but its cache key includes closure variables.
        digest  # noqa: B018
        s = state[0]
        s.output_count = 0
        if command == PUSH:
            for at in range(len(samples)):
                prefetch(samples[min(at + BATCH, len(samples) - 1)])
                take(s, samples[at])
                is_full = s.output_count >= OUTPUT_LIMIT or s.trace_count >= TRACE_LIMIT
                if is_full or s.admitted - s.replayed >= BATCH or at == len(samples) - 1:
                    advance(s, False)
                if is_full:
                    break
        elif command == SET_INTERVAL:
            set_interval(s, interval_us)
        else:
            stop(s, command == FLUSH)
        return int(s.output_count)

    samples = np.empty(1, SAMPLE)
    samples.flags.writeable = False
    return load(run, np.empty(1, STATE), samples, PUSH, 0.0)


def warm_up() -> Kernel:
    """Compile the filter or load it from the cache. An `Engine` does this when it is made."""
    with _loading:
        return _load()
