"""Eye openness is a stream of its own. It joins the samples here, where waiting delays no event."""

from math import nan

import numpy as np

from ivt_stream.samples import Item

#: Values that wait for their sample. More belong to samples that will never come.
_MAX_WAITING = 10_000


class OpennessJoin:
    def __init__(self) -> None:
        self._values: dict[int, tuple[float, float]] = {}
        self._in_use = False
        self._held = 0

    def add(self, device_us: int, left_mm: float, right_mm: float) -> None:
        self._values[device_us], self._in_use = (left_mm, right_mm), True

    def join(
        self, items: list[Item | bytes], last: bool
    ) -> tuple[list[Item | bytes], list[Item | bytes]]:
        """The items to write now, and those to bring again: each waits one call for its values."""
        if not self._in_use:
            return items, []
        cut = len(items) if last else self._held
        self._held = len(items) - cut
        for samples in items[:cut]:
            if isinstance(samples, np.ndarray):
                found = [self._values.pop(t, (nan, nan)) for t in samples["device_us"].tolist()]
                samples["left"]["openness_mm"], samples["right"]["openness_mm"] = np.array(found).T
        if len(self._values) > _MAX_WAITING:
            self._values = dict(list(self._values.items())[-_MAX_WAITING // 2 :])
        return items[:cut], items[cut:]
