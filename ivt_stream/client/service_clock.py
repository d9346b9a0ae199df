"""How the service's wall clock stands to this process's `perf_counter`.

The offset is ours less theirs. A message cannot arrive before it was sent, so each gives a most
that the offset can be. An answer cannot be sent before its request, so each gives a least.
"""

from math import inf
from time import perf_counter

from ivt_stream.clock import unix_us

#: Clocks drift, so a bound is forgotten after one to two such periods.
_PERIOD_S = 15.0
#: A message that takes longer than this on one machine raises doubt that the clocks are one.
_LOCAL_JOURNEY_S = 0.05


class ServiceClock:
    def __init__(self, on_loopback: bool) -> None:
        self._on_loopback = on_loopback
        self._most_s = self._earlier_most_s = inf
        self._least_s = self._earlier_least_s = -inf
        self._period_start_s = -inf
        #: The offset, or None while nothing speaks against the service sharing our wall clock.
        self._offset_s: float | None = None
        #: Whether a request has been answered, so that the offset is bounded on both sides.
        self.measured = False
        self.messages_heard = 0

    def heard(self, sent_unix_us: int, arrived_s: float, asked_s: float = -inf) -> None:
        """Takes a live message. For an answer, `asked_s` is when its request was first sent."""
        if arrived_s - self._period_start_s > _PERIOD_S:
            self._period_start_s = arrived_s
            self._earlier_most_s, self._most_s = self._most_s, inf
            if self._least_s > -inf:
                self._earlier_least_s, self._least_s = self._least_s, -inf
        most_s, least_s = arrived_s - sent_unix_us / 1e6, asked_s - sent_unix_us / 1e6
        if least_s > min(self._most_s, self._earlier_most_s):
            self._most_s = self._earlier_most_s = inf  # The service's clock was set back.
        if most_s < max(self._least_s, self._earlier_least_s):
            self._least_s = self._earlier_least_s = -inf  # It was set forward.
        self._most_s, self._least_s = min(self._most_s, most_s), max(self._least_s, least_s)
        self._offset_s = self._estimate()
        self.messages_heard += 1
        self.measured = self.measured or asked_s > -inf

    def offset_s(self) -> float:
        return _own_offset_s() if self._offset_s is None else self._offset_s

    def _estimate(self) -> float | None:
        most_s = min(self._most_s, self._earlier_most_s)
        least_s = max(self._least_s, self._earlier_least_s)
        if least_s == -inf:
            least_s = most_s - _LOCAL_JOURNEY_S
        # Loopback alone does not prove one clock: it may lead to a tunnel or a virtual machine.
        return None if self._on_loopback and least_s <= _own_offset_s() <= most_s else most_s


def _own_offset_s() -> float:
    """A thread that is interrupted between the two clocks reads them again."""
    while True:
        before_s, wall_us, after_s = perf_counter(), unix_us(), perf_counter()
        if after_s - before_s < 0.0002:
            return after_s - wall_us / 1e6
