"""The `gaze` message, from the engine's trace."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivt_stream.messages.state import Gaze
from ivt_stream.samples import NO_TIME
from ivt_stream.screen import Screen


def gaze_message(trace: NDArray[np.void], screen: Screen) -> Gaze | None:
    time_us = trace["time_us"].tolist()
    if NO_TIME in time_us:
        return gaze_message(trace[trace["time_us"] != NO_TIME], screen)
    if not time_us:
        return None
    sources, factors, powers, known = _units(screen)
    # All columns in one go, as each call into NumPy costs more than a batch's arithmetic.
    values = np.array([trace["x_mm"], trace["y_mm"], trace["velocity"]])[sources]
    lists = (np.rint(values * factors) / powers).tolist()
    columns: list[Any] = [column if ok else None for column, ok in zip(lists, known, strict=True)]
    return Gaze(time_us, *columns)


@lru_cache(maxsize=1)
def _units(screen: Screen) -> tuple[Any, Any, Any, list[bool]]:
    """For each column: what it is made from, its scale, its rounding, and whether it is known."""
    far_mm = 1e9  # so that rounding does not show in the scales
    scales = [*(unit and unit / far_mm for unit in screen.position(far_mm, far_mm)), 1.0]
    powers = 10.0 ** np.array([[6], [6], [3], [3], [2], [2], [2]])
    factors = np.array([[scale or 0] for scale in scales]) * powers
    return np.array([0, 1, 0, 1, 0, 1, 2]), factors, powers, [s is not None for s in scales]
