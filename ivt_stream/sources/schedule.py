"""When each recorded sample is due. Times here count in microseconds from the replay's start."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from ivt_stream.items import Item, Note, Outcome
from ivt_stream.messages.procedures import Validation
from ivt_stream.samples import NO_TIME, STALL_US, Break, Samples, Setup

PIECE_SAMPLES = 600

#: Between two passes of a loop: a hole at any rate, and too long for a merge to bridge.
_LOOP_PAUSE_US = 300_000

#: A longer hole is a jump of the clock or a pause in the recording. It is played as a short stall.
_LONGEST_HOLE_US, _SHORTENED_HOLE_US = 60_000_000, 2 * STALL_US


@dataclass(frozen=True)
class Piece:
    """Samples, with when each was captured and when it is to arrive. `offsets_us` is the stream's
    clock less the replay's own."""

    samples: Samples
    captured_us: NDArray[np.int64]
    due_us: NDArray[np.int64]
    offsets_us: NDArray[np.int64]

    def __getitem__(self, part: slice) -> "Piece":
        return Piece(
            self.samples[part], self.captured_us[part], self.due_us[part], self.offsets_us[part]
        )


Cue = Piece | Note


def schedule(items: Iterable[Item]) -> Iterator[Cue]:
    """A stray time does not hold the replay up, and a jump back costs no time."""
    last_us: int | None = None
    elapsed_us = 0
    for item in _with_steady_times(items):
        if not isinstance(item, tuple):
            yield item
            continue
        samples, steady_us = item
        steps_us = np.diff(steady_us, prepend=steady_us[0] if last_us is None else last_us).clip(0)
        steps_us[steps_us > _LONGEST_HOLE_US] = _SHORTENED_HOLE_US
        captured_us = elapsed_us + steps_us.cumsum()
        last_us, elapsed_us = int(steady_us[-1]), int(captured_us[-1])
        whole = Piece(samples, captured_us, captured_us, steady_us - captured_us)
        for start in range(0, len(samples), PIECE_SAMPLES):
            yield whole[start : start + PIECE_SAMPLES]


def looped(one_pass: Callable[[], Iterable[Item]]) -> Iterator[Item]:
    """Pass after pass, with the clocks running on. Each pass begins with its `Setup`."""
    shift_us, setup = 0, None
    while True:
        first_us = last_us = None
        for item in _with_steady_times(one_pass()):
            if isinstance(item, tuple):
                samples, steady_us = item[0].copy(), item[1]
                first_us = int(steady_us[0]) if first_us is None else first_us
                last_us = int(steady_us[-1])
                samples["time_us"] += shift_us
                samples["device_us"][samples["device_us"] != NO_TIME] += shift_us
                yield samples
            elif item != setup:
                setup = item if isinstance(item, Setup) else setup
                yield _shifted(item, shift_us)
        if first_us is None or last_us is None:
            return
        yield Break("loop")
        shift_us += last_us - first_us + _LOOP_PAUSE_US


def _with_steady_times(items: Iterable[Item]) -> Iterator[Note | tuple[Samples, NDArray[np.int64]]]:
    """Each block with the median of each time and its two neighbours, which no stray time survives.

    A block and the notes after it are held until the next block shows the last time's neighbour.
    """
    before_us: list[int] = []
    held: Samples | None = None
    notes: list[Note] = []
    for item in items:
        if not isinstance(item, np.ndarray):
            if held is None:
                yield item
            else:
                notes.append(item)
        elif len(item):
            if held is not None:
                yield held, _steady(before_us, held["time_us"], item["time_us"][:1].tolist())
                yield from notes
                before_us, notes = held["time_us"][-1:].tolist(), []
            held = item
    if held is not None:
        yield held, _steady(before_us, held["time_us"], [])
        yield from notes


def _steady(
    before_us: list[int], times_us: NDArray[np.int64], after_us: list[int]
) -> NDArray[np.int64]:
    """The first and the last time of all have one neighbour, and give way to it if it is far."""
    around = np.concatenate([np.array(before_us, np.int64), times_us, np.array(after_us, np.int64)])
    if len(around) == 1:
        return times_us
    first, second, last_but_one, last = around[[0, 1, -2, -1]].tolist()
    if not before_us:
        around = np.append(second if abs(second - first) > STALL_US else first, around)
    if not after_us:
        around = np.append(around, last_but_one if abs(last - last_but_one) > STALL_US else last)
    return np.asarray(np.sort([around[:-2], times_us, around[2:]], axis=0)[1])


def _shifted(note: Note, shift_us: int) -> Note:
    if isinstance(note, Setup | Break):
        return note
    if not isinstance(note, Outcome):
        return note if note.time_us is None else replace(note, time_us=note.time_us + shift_us)
    event = note.event
    if isinstance(event, Validation):
        points = tuple(
            msgspec.structs.replace(p, start_us=p.start_us + shift_us, end_us=p.end_us + shift_us)
            for p in event.points
        )
        event = msgspec.structs.replace(event, start_us=event.start_us + shift_us, points=points)
    return Outcome(msgspec.structs.replace(event, time_us=event.time_us + shift_us))
