"""The trials of a session, each with the data quality that the service measured for it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ivt_stream.messages.base import Event
from ivt_stream.messages.events import SessionStart, TrialEnd, TrialStart
from ivt_stream.messages.state import Quality

#: Beyond this, the oldest trial leaves the list.
MAX_TRIALS = 5000


class Row(Struct, frozen=True):
    """`completed` is None while the trial is open. `final` says that the measures are settled."""

    trial: int
    name: str
    start_us: int
    completed: bool | None = None
    loss: float | None = None
    precision_deg: float | None = None
    final: bool = False


class Trials:
    """`changes` counts the changes, so that each reader can ask for those that are new to it."""

    def __init__(self) -> None:
        self.changes = 0
        self._cleared_at = 0
        #: By trial: the count of changes when the row last changed, and the row.
        self._rows: dict[int, tuple[int, Row]] = {}

    def follow(self, event: Event) -> None:
        if isinstance(event, SessionStart):
            self._rows.clear()
            self.changes += 1
            self._cleared_at = self.changes
        elif isinstance(event, TrialStart) and not self._find(event.trial, event.time_us):
            self._put(Row(event.trial, event.name, event.time_us))
        elif isinstance(event, TrialEnd):
            row = self._find(event.trial, event.start_us)
            row = row or Row(event.trial, event.name, event.start_us)
            self._put(replace(row, completed=event.completed))

    def measure(self, quality: Quality) -> None:
        for each in quality.trials:
            if row := self._find(each.trial, each.start_us):
                new = replace(row, loss=each.loss, precision_deg=each.precision_deg)
                self._put(replace(new, final=each.final))

    def since(self, changes: int) -> dict[str, Any] | None:
        """The rows that have changed. With `afresh`, the reader drops those that it holds."""
        if changes == self.changes:
            return None
        rows = [row for changed_at, row in self._rows.values() if changed_at > changes]
        return {"afresh": changes <= self._cleared_at, "rows": rows}

    def _find(self, trial: int, start_us: int) -> Row | None:
        """The start tells a trial from the one that had its number in the session before."""
        _, row = self._rows.get(trial, (0, None))
        return row if row and row.start_us == start_us else None

    def _put(self, row: Row) -> None:
        if row == self._find(row.trial, row.start_us):
            return
        self.changes += 1
        self._rows[row.trial] = self.changes, row
        if len(self._rows) > MAX_TRIALS:
            del self._rows[next(iter(self._rows))]
