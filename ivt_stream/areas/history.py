"""Which areas were where at which time. A fixation is final only after they may have changed."""

from collections import deque
from typing import NamedTuple

from ivt_stream.areas.shapes import Shapes
from ivt_stream.samples import NO_TIME

#: Places that areas have left. At 240 moves a second, they cover a fixation of seven minutes.
_MAX_PAST = 100_000


class _Past(NamedTuple):
    shapes: Shapes
    since_us: dict[str, int]
    until_us: int


class AreaHistory:
    def __init__(self, shapes: Shapes) -> None:
        #: The areas in force.
        self.shapes = shapes
        self._since_us = dict.fromkeys(shapes.by_name, NO_TIME)
        self._past: deque[_Past] = deque(maxlen=_MAX_PAST)
        self._changed_us = NO_TIME

    def replace(self, shapes: Shapes, time_us: int) -> None:
        time_us = self._retire(self.shapes, self._since_us, time_us)
        self.shapes, self._since_us = shapes, dict.fromkeys(shapes.by_name, time_us)

    def move(self, moved: Shapes, time_us: int) -> None:
        before = Shapes(self.shapes.by_name[name] for name in moved.by_name)
        since_us = {name: self._since_us[name] for name in moved.by_name}
        time_us = self._retire(before, since_us, time_us)
        for name, shape in moved.by_name.items():
            self.shapes.move(shape)
            self._since_us[name] = time_us

    def holding(self, x_mm: float, y_mm: float, start_us: int, end_us: int) -> tuple[str, ...]:
        """The areas that held the point at any moment between the two times."""
        if not (self.shapes or self._past):
            return ()
        versions = [_Past(self.shapes, self._since_us, end_us)]
        for past in reversed(self._past):
            if past.until_us <= start_us:
                break
            versions.append(past)
        names = [
            name
            for shapes, since_us, until_us in reversed(versions)
            for name in shapes.containing(x_mm, y_mm)
            if since_us[name] < min(end_us, until_us)
        ]
        return tuple(dict.fromkeys(names))

    def forget_before(self, time_us: int) -> None:
        while self._past and self._past[0].until_us < time_us:
            self._past.popleft()

    def _retire(self, shapes: Shapes, since_us: dict[str, int], time_us: int) -> int:
        """Returns the time of the change, which cannot lie before that of the one before it."""
        self._changed_us = max(self._changed_us, time_us)
        if shapes:
            self._past.append(_Past(shapes, since_us, self._changed_us))
        return self._changed_us
