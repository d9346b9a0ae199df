"""The open trial."""

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.items import BeginTrial, EndTrial
from ivt_stream.messages.control import MAX_VARIABLE_BYTES, MAX_VARIABLES
from ivt_stream.messages.study import TrialEnd, TrialStart, Variables


class Trials:
    """Counts trials, and lets only one be open. A refused call changes nothing."""

    def __init__(self) -> None:
        self.open: TrialStart | None = None
        self._count = 0

    def begin(self, item: BeginTrial, decided_us: int) -> TrialStart:
        if self.open:
            raise UserError(
                f"trial {self.open.trial} ({self.open.name!r}) is still open; end it before the "
                "next one starts"
            )
        _check_size(item.variables)
        self._count += 1
        self.open = TrialStart(
            item.time_us, self._count, item.name, item.variables, decided_us=decided_us
        )
        return self.open

    def end(self, item: EndTrial, decided_us: int) -> TrialEnd:
        if (start := self.open) is None:
            raise UserError("no trial is open; start one first")
        _check_size(variables := start.variables | item.variables)
        self.open = None
        return TrialEnd(
            max(item.time_us, start.time_us),
            start.trial,
            start.name,
            variables,
            start.time_us,
            item.completed,
            decided_us=decided_us,
        )


def _check_size(variables: Variables) -> None:
    if len(variables) > MAX_VARIABLES or len(msgspec.json.encode(variables)) > MAX_VARIABLE_BYTES:
        raise UserError(
            f"a trial's variables are limited to {MAX_VARIABLES} names and "
            f"{MAX_VARIABLE_BYTES // 2**10} KiB; keep larger data in a file, and pass its name"
        )
