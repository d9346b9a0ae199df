"""Each sample's final label, as soon as no merge or discard can change it."""

import numpy as np
from numpy.typing import NDArray

from ivt_stream.config import FilterSettings
from ivt_stream.engine.area_engine import AreaEngine
from ivt_stream.engine.output import Events
from ivt_stream.engine.state import NO_ID, TRACE
from ivt_stream.samples import NO_TIME, AreaChange, Break, Label, Samples, Setup

_NAMES = TRACE.names or ()
LABELLED = np.dtype(
    [*((name, TRACE[name]) for name in _NAMES), ("event_label", np.int8), ("event_id", np.int64)]
)


class Labeller(AreaEngine):
    """An engine for `feed` and `flush` whose `take` gives the samples with their final events."""

    def __init__(self, setup: Setup, settings: FilterSettings | None = None) -> None:
        super().__init__(setup, settings, trace=True)
        self._rows: NDArray[np.void] = np.empty(0, TRACE)
        self._finals: list[NDArray[np.void]] = []
        self._given = 0  # samples of the open event that `take` has handed out already

    def feed(self, item: Samples | Setup | Break | AreaChange) -> Events:
        return self._note(super().feed(item))

    def flush(self) -> Events:
        return self._note(super().flush())

    def take(self) -> NDArray[np.void]:
        """The trace rows settled since the last call, with `event_label` and `event_id`."""
        head = self._state[0]["spans"][0]
        is_sure = self._state[0]["span_count"] > 0 and head["id"] != NO_ID
        open_count = int(head["count"]) if is_sure else 0
        labels, ids, counts = (
            np.concatenate([*(finals[name] for finals in self._finals), [last]])
            for name, last in (
                ("label", head["label"]),
                ("id", head["id"]),
                ("sample_count", open_count),
            )
        )
        counts[0] -= self._given
        self._finals, self._given = [], open_count

        rows = self.take_trace()
        if len(self._rows):
            rows = np.frombuffer(self._rows.tobytes() + rows.tobytes(), TRACE)
        kept = np.flatnonzero(rows["time_us"] != NO_TIME)
        settled = int(counts.sum())
        until = kept[settled] if settled < len(kept) else len(rows)
        self._rows = rows[until:].copy()

        result = np.empty(until, LABELLED)
        for name in _NAMES:
            result[name] = rows[name][:until]
        result["event_label"], result["event_id"] = Label.Unclassified, NO_ID
        places = slice(None) if until == settled else kept[:settled]
        result["event_label"][places] = np.repeat(labels, counts)
        result["event_id"][places] = np.repeat(ids, counts)
        return result

    def _note(self, events: Events) -> Events:
        self._finals.append(events.finals)
        return events
