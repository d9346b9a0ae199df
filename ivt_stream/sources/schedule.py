"""When each recorded sample is due. Times here count in microseconds from the replay's start."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ivt_stream.samples import NO_TIME, Break, Item, Mark, Samples, Setup

PIECE_SAMPLES = 600

#: Between two passes of a loop: a hole at any rate, and too long for a merge to bridge.
_LOOP_PAUSE_US = 300_000


@dataclass(frozen=True)
class Piece:
    """Samples, with when each was captured and when it is to arrive."""

    samples: Samples
    captured_us: NDArray[np.int64]
    due_us: NDArray[np.int64]

    @property
    def offsets_us(self) -> NDArray[np.int64]:
        """The stream's clock less the replay's own."""
        return np.asarray(self.samples["time_us"] - self.captured_us)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> "Piece":
        return Piece(self.samples[part], self.captured_us[part], self.due_us[part])


Cue = Piece | Item


def schedule(items: Iterable[Item]) -> Iterator[Cue]:
    """A stray time does not hold the replay up, and a jump back costs no time."""
    last_us: int | None = None
    elapsed_us = 0
    for item in items:
        if not isinstance(item, np.ndarray):
            yield item
        elif len(item):
            times = item["time_us"]
            last_us = int(times[0]) if last_us is None else last_us
            around = np.concatenate([[last_us], times, times[-1:]])
            steady = np.sort([around[:-2], times, around[2:]], axis=0)[1]
            captured_us = elapsed_us + np.diff(steady, prepend=last_us).clip(0).cumsum()
            last_us, elapsed_us = int(steady[-1]), int(captured_us[-1])
            whole = Piece(item, captured_us, captured_us)
            for start in range(0, len(item), PIECE_SAMPLES):
                yield whole[start : start + PIECE_SAMPLES]


def looped(one_pass: Callable[[], Iterable[Item]]) -> Iterator[Item]:
    """Pass after pass, with the clocks running on. Each pass begins with its `Setup`."""
    shift_us, setup = 0, None
    while True:
        first_us = last_us = None
        for item in one_pass():
            if isinstance(item, np.ndarray) and len(item):
                first_us = int(item["time_us"][0]) if first_us is None else first_us
                last_us = int(item["time_us"][-1])
                item = item.copy()
                item["time_us"] += shift_us
                item["device_us"][item["device_us"] != NO_TIME] += shift_us
            elif isinstance(item, Mark):
                item = Mark(item.time_us + shift_us, item.text, item.origin)
            elif isinstance(item, Setup):
                if item == setup:
                    continue
                setup = item
            yield item
        if first_us is None or last_us is None:
            return
        yield Break("loop")
        shift_us += last_us - first_us + _LOOP_PAUSE_US
