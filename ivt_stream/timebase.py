"""Times on the stream's clock, as another program's clock shows them."""

from collections.abc import Callable
from math import inf

#: Two readings of one clock can disagree by their rounding.
_ROUNDING_S = 20e-6
#: A reading that took longer than this was interrupted, and is too vague to set the offset by.
_VAGUE_S = 200e-6
_READINGS = 10
#: A larger change of the offset is a jump. Times from before it may still come for a while.
_JUMP_S, _JUMP_REMEMBERED_S = 0.25, 1.0


class Timebase:
    """Call `compare`, and then `seconds` for each time that has just arrived.

    `stream_now_us` reads the stream's clock, which runs `speed` times as fast as the other one.
    """

    def __init__(
        self, stream_now_us: Callable[[], int], other_now_s: Callable[[], float], speed: float
    ) -> None:
        self._stream_now_us, self._other_now_s = stream_now_us, other_now_s
        self._seconds_per_us = 1e-6 / speed
        self._offset_s = inf
        self._now_s = 0.0
        self._offset_before_jump_s, self._jump_forgotten_s = inf, -inf

    def compare(self) -> None:
        """Read both clocks. The offset moves only if it is wrong, so times get no jitter."""
        old_offset_s = self._offset_s
        for _ in range(_READINGS):
            before_s = self._other_now_s()
            stream_s = self._stream_now_us() * self._seconds_per_us
            self._now_s = after_s = self._other_now_s()
            if before_s - _ROUNDING_S <= stream_s + old_offset_s <= after_s + _ROUNDING_S:
                self._offset_s = old_offset_s
                return
            self._offset_s = (before_s + after_s) / 2 - stream_s
            if after_s - before_s < _VAGUE_S:
                break
        if abs(self._offset_s - old_offset_s) > _JUMP_S:
            self._offset_before_jump_s = old_offset_s
            self._jump_forgotten_s = self._now_s + _JUMP_REMEMBERED_S

    def seconds(self, time_us: int) -> float:
        stream_s = time_us * self._seconds_per_us
        if self._now_s >= self._jump_forgotten_s:
            return stream_s + self._offset_s
        # The time may be from either side of the jump. It is recent, which tells the two apart.
        readings_s = stream_s + self._offset_s, stream_s + self._offset_before_jump_s
        return min(readings_s, key=lambda time_s: abs(time_s - self._now_s))
