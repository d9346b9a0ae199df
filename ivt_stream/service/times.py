"""Tells a time on the stream's clock from one that a script took from another clock."""

from ivt_stream.clock import unix_us
from ivt_stream.errors import UserError
from ivt_stream.sources.base import Source

#: How far before the run's start, and how far ahead of now, a time may lie.
_SLACK_US = 10_000_000
_DAY_US = 86_400_000_000
#: A time in another unit is known by this near a miss, once it is converted.
_NEAR_US = 1_000_000
#: Below this, a number with decimals is surely not one of microseconds.
_FEW_US = 100_000

_UNITS = (("seconds", 1e6), ("milliseconds", 1e3), ("nanoseconds", 1e-3))


class StreamTimes:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._earliest_us = self._latest_us = source.now_us()

    def now_us(self) -> int:
        """Also keeps track of the times that the clock has shown, as it may jump."""
        now_us = self._source.now_us()
        self._earliest_us = min(self._earliest_us, now_us)
        self._latest_us = max(self._latest_us, now_us)
        return now_us

    def checked(self, time_us: float | None, arrived_us: int) -> int:
        """A request's own time, or else that of its arrival."""
        if time_us is None:
            return arrived_us
        now_us, speed = self.now_us(), self._source.speed
        ahead_us = _SLACK_US * max(speed, 1) if speed else _DAY_US
        in_run = self._earliest_us - _SLACK_US <= time_us <= self._latest_us + ahead_us
        is_now = abs(time_us - now_us) <= _NEAR_US
        if not is_now and (cause := _other_clock(time_us, now_us, in_run)):
            raise UserError(
                f"time_us {time_us:.16g} {cause}. The stream's clock counts microseconds and shows "
                f"{now_us} now; read it with now_us()"
            )
        return round(time_us)


def _other_clock(time_us: float, now_us: int, in_run: bool) -> str | None:
    if not in_run:
        for unit, factor in (("microseconds", 1.0), *_UNITS):
            if abs(time_us * factor - unix_us()) < _DAY_US:
                return f"looks like Unix time in {unit}"
    # While the clock is still near 0, nearly any number would be that near once it is converted.
    near_us = min(_NEAR_US, abs(now_us) / 2)
    for unit, factor in _UNITS:
        if abs(time_us * factor - now_us) < near_us:
            return f"looks like {unit}"
    if abs(time_us) < _FEW_US and time_us % 1:
        return "looks like seconds"
    return None if in_run else "is not a time of this run"
