"""Each sample's final label, as soon as no merge or discard can change it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.output import TRACE
from ivt_stream.samples import NO_TIME, Label

_NAMES = TRACE.names or ()
LABELLED = np.dtype(
    [*((name, TRACE[name]) for name in _NAMES), ("event_label", np.int8), ("event_id", np.int64)]
)


class OpenEvent(NamedTuple):
    """An event that is sure but has not ended, with the samples that it has so far."""

    label: int = Label.Unclassified
    id: int = NO_ID
    sample_count: int = 0


class FinalLabels:
    """Matches the rows of the trace with the events that they belong to, by counting both."""

    def __init__(self) -> None:
        self._waiting_rows: NDArray[np.void] = np.empty(0, TRACE)
        self._finals: list[NDArray[np.void]] = []
        self._given = 0  # samples of the open event that have been handed out already

    def add(self, finals: NDArray[np.void]) -> None:
        self._finals.append(finals)

    def settle(self, rows: NDArray[np.void], open_event: OpenEvent) -> NDArray[np.void]:
        """The rows, of these and of earlier ones, whose event is now known."""
        labels, ids, counts = (
            np.concatenate([*(finals[name] for finals in self._finals), [last]])
            for name, last in open_event._asdict().items()
        )
        # An event that has ended but is held for a blink is neither final nor open.
        counts[0] = max(counts[0] - self._given, 0)
        self._given = open_event.sample_count if self._finals else self._given + int(counts[0])
        self._finals = []

        if len(self._waiting_rows):
            rows = np.frombuffer(self._waiting_rows.tobytes() + rows.tobytes(), TRACE)
        kept = np.flatnonzero(rows["time_us"] != NO_TIME)
        settled = int(counts.sum())
        until = kept[settled] if settled < len(kept) else len(rows)
        self._waiting_rows = rows[until:].copy()

        result = np.empty(until, LABELLED)
        for name in _NAMES:
            result[name] = rows[name][:until]
        result["event_label"], result["event_id"] = Label.Unclassified, NO_ID
        places = slice(None) if until == settled else kept[:settled]
        result["event_label"][places] = np.repeat(labels, counts)
        result["event_id"][places] = np.repeat(ids, counts)
        return result
