"""Whether the times are in order, and fine enough to tell the samples apart."""

import numpy as np
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.read.points import Floats, Mask

Ints = NDArray[np.int64]

#: No clock can give the samples their spacing back from times that are rounded to this.
_COARSE_US = 90_000

#: The order is judged from the first so many holes and jumps.
_MAX_JUMPS = 200_000
#: Rows that are nearer to their place than this were swapped on their way, and not sorted.
_NEAR_ROWS = 20

_UNSORTED = "its rows are not in time order{}; sort them by time, and save the file again"


def _rounded(header: str, device_header: str | None) -> str:
    mend = f'give --time-column "{device_header}", or ' if device_header else ""
    return (
        f"the times in {header!r} are rounded too coarsely to tell the samples apart, as happens "
        f"when a spreadsheet saves long numbers; {mend}use the file as it was first written"
    )


def check_first_times(
    time: Floats, moved: Mask, header: str, device: tuple[str, float] | None, is_ours: bool
) -> None:
    """Before their unit is known. `moved` says which steps change the gaze.

    `device` is the header of a sound device clock, and its step in microseconds.
    """
    steps = np.diff(time)
    # A recorded run holds whatever its source sent, and has to open.
    least, share = (50, 0.4) if is_ours else (3, 0.1)
    if np.count_nonzero(steps < 0) >= max(least, share * len(steps)):
        raise UserError(_UNSORTED.format(""))
    if device:
        is_rounded = len(steps) * device[1] / (np.count_nonzero(steps) + 1) > _COARSE_US
    else:
        # Whole milliseconds repeat in 60 % of the steps at the highest rate.
        is_rounded = np.count_nonzero(moved & (steps == 0)) >= max(least, 0.65 * moved.sum())
    if is_rounded and np.count_nonzero(steps == 0) >= least:
        raise UserError(_rounded(header, device[0] if device else None))
    if not (device or is_ours) and _alternates(steps):
        raise UserError(_rounded(header, None))


def _alternates(steps: Floats) -> bool:
    """Whether two sizes of step, such as 10 and 20 ms at 60 Hz, take turns like clockwork.

    Missing rows give such steps too, but at random.
    """
    sizes, counts = np.unique(steps[steps > 0].round(9), return_counts=True)
    if len(sizes) < 2:
        return False
    rare, usual = np.argsort(counts, kind="stable")[-2:]
    if counts[rare] < 10 or counts[rare] + counts[usual] < 0.95 * len(steps):
        return False
    grain = abs(sizes[rare] - sizes[usual])
    # The grain is 10 or 100 ms, in any unit. Whole milliseconds are mended when they are read.
    is_coarse = np.isclose(grain, [0.01, 0.1, 10, 100, 1e4, 1e5, 1e7, 1e8]).any()
    if not is_coarse or grain < sizes[[rare, usual]].max() / 5:
        return False
    turns = np.diff(np.flatnonzero(steps.round(9) == sizes[rare]))
    return bool((abs(turns - np.median(turns)) <= 1).mean() > 0.9)


class Times:
    """Follows a recording's times as the engine gets them."""

    def __init__(
        self, rate_hz: float, header: str, device_header: str | None, is_ours: bool
    ) -> None:
        self._interval_us, self._is_ours = 1e6 / rate_hz, is_ours
        self._headers = header, device_header
        self._steps = self._backward = self._moves = self._repeats = 0
        self._first_us = self._last_us = 0
        #: For each hole or jump: the number of steps before it, and the times on its two sides.
        self._jumps: list[Ints] = []
        self._jump_count = 0
        self._line_unsorted: int | None = None

    def add(self, time_us: Ints, x_mm: Floats, lines: Ints) -> None:
        if not len(time_us):
            return
        if not self._steps:
            self._first_us = self._last_us = int(time_us[0])
        steps = np.diff(time_us, prepend=self._last_us)
        moved = abs(np.diff(x_mm)) > 0
        self._moves += int(np.count_nonzero(moved))
        self._repeats += int(np.count_nonzero(moved & (steps[1:] == 0)))
        at = np.flatnonzero((steps < 0) | (steps > 1.5 * self._interval_us))
        back = at[steps[at] < 0]
        self._backward += len(back)
        if len(back) and self._line_unsorted is None:
            self._line_unsorted = int(lines[back[0]])
        if len(at) and self._jump_count < _MAX_JUMPS:
            after = time_us[at]
            self._jumps.append(np.column_stack([self._steps + at, after - steps[at], after]))
            self._jump_count += len(at)
        self._steps, self._last_us = self._steps + len(steps), int(time_us[-1])

    def fault(self) -> str | None:
        often_back = self._backward >= max(10, 0.1 * self._steps) and not self._is_ours
        if often_back or (self._backward and self._stretches_join_up()):
            return _UNSORTED.format(f" (see line {self._line_unsorted})")
        if self._repeats >= max(10, 0.05 * self._moves) and not self._is_ours:
            return _rounded(*self._headers)
        return None

    def goes_back_for_good(self) -> bool:
        """Whether a long stretch of rows lies before the end of an earlier long one."""
        rows, starts, ends = self._stretches()
        long = np.diff(rows) > _NEAR_ROWS
        return bool((starts[long][1:] < ends[long][:-1]).any())

    def _stretches(self) -> tuple[Ints, Ints, Ints]:
        """Of the runs of even steps: the rows between which they lie, and their times."""
        rows, ends, starts = np.vstack([np.empty((0, 3), np.int64), *self._jumps]).T
        last_us = self._last_us if self._jump_count < _MAX_JUMPS else starts[-1]
        return np.r_[0, rows, self._steps], np.r_[self._first_us, starts], np.r_[ends, last_us]

    def _stretches_join_up(self) -> bool:
        """Sorting by another column cuts a recording into stretches that fit each other's holes.

        After a clock has started again, the stretches overlap instead.
        """
        rows, starts, ends = self._stretches()
        order = np.argsort(starts, kind="stable")
        earlier, later = order[:-1], order[1:]
        steps = starts[later] - ends[earlier]
        is_far = abs(rows[later] - rows[earlier + 1]) > _NEAR_ROWS
        joins = np.count_nonzero(is_far & (abs(steps / self._interval_us - 1) < 0.5))
        return bool(joins >= 3 and np.count_nonzero(steps < 0) <= joins / 10)
