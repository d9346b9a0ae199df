"""Whether noise is cutting fixations into fragments, as far as the final events can tell."""

from collections.abc import Iterable

from ivt_stream.messages.events import End, SaccadeEnd

#: Smaller saccades are rare in the eye, but are what a fixed threshold makes of noise.
TINY_DEG = 0.7

#: Above this share of tiny ones, among at least this many saccades, the data counts as fragmented.
TINY_SHARE, LEAST_SACCADES = 0.2, 20


class Fragmentation:
    """Counts final events that were found with a fixed threshold."""

    def __init__(self) -> None:
        self._saccades = self._tiny = 0

    def add(self, ends: Iterable[End]) -> None:
        for end in ends:
            if isinstance(end, SaccadeEnd) and not (end.touches_gap or end.amplitude_deg is None):
                self._saccades += 1
                if end.amplitude_deg < TINY_DEG:
                    self._tiny += 1

    @property
    def tiny_share(self) -> float:
        """The share of tiny saccades, or 0 while there are too few saccades to tell."""
        return self._tiny / self._saccades if self._saccades >= LEAST_SACCADES else 0.0

    @property
    def suggests_adaptive(self) -> bool:
        return self.tiny_share > TINY_SHARE

    @property
    def advice(self) -> str:
        return (
            f"noise seems to cut fixations into fragments ({self.tiny_share:.0%} of the saccades "
            f"are smaller than {TINY_DEG} degrees); try --preset adaptive"
        )
