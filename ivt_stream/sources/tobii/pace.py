"""When to ask a binding without callbacks for its next sample.

A sample arrives one interval after the one before, give or take the jitter of its way here. Asking
too early wastes a wake-up, and asking too late adds latency. So we ask at the sample's expected
time plus a delay, which each empty poll makes longer and each sample makes shorter. The delay
settles near where the empty polls use up their budget, whatever the tracker's rate and jitter are.
"""

from collections import deque
from math import inf

EMPTY_POLLS_PER_S = 200
SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 0.0001, 0.01
#: What one empty poll adds to the delay.
_STEP_S = 0.00001
#: A tracker sends its samples in bursts if so many in a row have had the same size.
_SAME_BURSTS = 8


class Pace:
    def __init__(self, rate_hz: float) -> None:
        self.interval_s = 1 / rate_hz
        self._newest_s, self._due_s = -inf, -inf
        #: From a sample's own time until we ask for it. It includes the offset between the clocks.
        self._delay_s: float | None = None
        #: Empty polls since the newest sample.
        self._misses = 0
        #: How many samples the latest polls have brought, and how many we expect at once.
        self._counts: deque[int] = deque(maxlen=_SAME_BURSTS)
        self._burst = 1

    def next_poll_s(self, newest_s: float, now_s: float) -> float:
        """After a poll at `now_s`, by which the newest sample has the time `newest_s`."""
        if newest_s != self._newest_s:
            self._learn(newest_s, now_s)
        elif now_s >= self._due_s:
            self._misses += 1
        # The longer a sample is overdue, the less often it is asked for.
        pause_s = max(self._due_s - now_s, (now_s - self._due_s) / 4, SHORTEST_PAUSE_S)
        return now_s + min(pause_s, LONGEST_PAUSE_S)

    def _learn(self, newest_s: float, now_s: float) -> None:
        age_s = now_s - newest_s
        if self._delay_s is None:
            self._delay_s = age_s
        else:
            self._learn_burst(max(round((newest_s - self._newest_s) / self.interval_s), 1))
        period_s = self._burst * self.interval_s
        allowed = EMPTY_POLLS_PER_S * period_s
        # One stall says little about the next sample.
        delay_s = self._delay_s + _STEP_S * (min(self._misses, 2 * allowed + 1) - allowed)
        if age_s > period_s + self._delay_s:
            # We are late, so the lack of empty polls is no sign that samples come sooner.
            delay_s = max(delay_s, self._delay_s)
        # The limits matter after a jump of the tracker's clock.
        self._delay_s = min(max(delay_s, age_s - 0.1), age_s + self.interval_s)
        self._newest_s, self._misses = newest_s, 0
        # A sample is not overdue before the one before it has been taken.
        self._due_s = max(newest_s + period_s + self._delay_s, now_s)

    def _learn_burst(self, count: int) -> None:
        # Without an empty poll before it, a large count may only mean that we were late.
        if self._misses or count < self._burst:
            self._counts.append(count)
            self._burst = count if self._counts.count(count) == _SAME_BURSTS else 1
