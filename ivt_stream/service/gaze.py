"""The `gaze` message, from the engine's trace."""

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
    x_mm, y_mm = trace["x_mm"], trace["y_mm"]
    columns: list[Any] = [None, None, _listed(x_mm, 3), _listed(y_mm, 3), None, None]
    if screen.width_mm and screen.height_mm:
        x, y = x_mm / screen.width_mm, y_mm / screen.height_mm
        columns[:2] = _listed(x, 6), _listed(y, 6)
        if screen.width_px and screen.height_px:
            columns[4:] = _listed(x * screen.width_px, 2), _listed(y * screen.height_px, 2)
    columns.append(_listed(trace["velocity"], 2))
    return Gaze(time_us, *columns)


def _listed(values: NDArray[np.float64], digits: int) -> Any:
    return values.round(digits).tolist()
