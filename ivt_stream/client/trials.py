"""A script's trials. What can be checked here is refused at the call, without the service."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from ivt_stream.client.areas import Tables, as_list, name_of
from ivt_stream.client.pending import Pending, StreamDown, encode
from ivt_stream.client.stream import Stream
from ivt_stream.errors import UserError
from ivt_stream.messages.control import MAX_NAME_CHARACTERS, MAX_VARIABLE_BYTES, MAX_VARIABLES
from ivt_stream.messages.study import Variables

_decode_variables = msgspec.json.Decoder(Variables).decode


class Trial:
    """Use it in `with`, which never waits, or in `async with`, which waits for the service.

    Add results to `variables` before the block ends. An exception ends it as not completed.
    """

    def __init__(
        self,
        trials: "Trials",
        name: str,
        variables: Mapping[str, Any] | None,
        aois: Tables | None,
        time_us: float | None,
    ) -> None:
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_CHARACTERS:
            raise UserError(f"a trial's name is a text of 1 to {MAX_NAME_CHARACTERS} characters")
        self.name, self.variables = name, _checked(variables)
        self.aois = None if aois is None else as_list(aois)
        self._trials, self._time_us = trials, time_us

    def __enter__(self) -> "Trial":
        self._trials.start(self, self._time_us)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._trials.leave(self, completed=kind is None)

    async def __aenter__(self) -> "Trial":
        start = self._trials.start(self, self._time_us)
        try:
            await start
        except BaseException:
            self._trials.leave(self, completed=False)
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if (end := self._trials.leave(self, completed=kind is None)) and kind is None:
            await end


class _Open(msgspec.Struct):
    trial: Trial
    start: Pending
    names_before: frozenset[str] | None


class Trials:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._open: _Open | None = None

    def start(self, trial: Trial, time_us: float | None) -> Pending:
        stream = self._stream
        stream.raise_unseen()
        if cause := stream.gone():
            raise StreamDown(cause)
        if self._open and not self._open.start.failure and self._is_current(self._open):
            raise UserError(
                f"the trial {self._open.trial.name!r} is still open; end it before you start "
                f"{trial.name!r}"
            )
        names_before = stream.area_names()
        fields = {"name": trial.name, "variables": trial.variables, "aois": trial.aois}
        start = stream.submit("start_trial", fields | {"time_us": time_us})
        if trial.aois is not None:
            stream.areas.expect(start, frozenset(map(name_of, trial.aois)))
        self._open = _Open(trial, start, names_before)
        return start

    def end(
        self, results: Mapping[str, Any] | None, time_us: float | None, completed: bool
    ) -> Pending:
        """If the results are refused, the trial stays open."""
        if self._open is None:
            raise UserError("no trial is open, so none can end; call start_trial first")
        variables = _checked(self._open.trial.variables | _checked(results))
        end = self._end(self._open, variables, time_us, completed)
        self._stream.raise_unseen()
        return end

    def leave(self, trial: Trial, completed: bool) -> Pending | None:
        """The end of a `with` block ends its trial, whatever else goes wrong."""
        if (opened := self._open) is None or opened.trial is not trial:
            return None
        try:
            variables = _checked(trial.variables)
        except UserError:
            self._end(opened, _sendable(trial.variables), None, completed)
            if completed:
                raise
            return None
        end = self._end(opened, variables, None, completed)
        if completed:
            self._stream.raise_unseen()
        return end

    def abandon(self) -> None:
        if self._open:
            self.leave(self._open.trial, completed=False)

    def forget(self) -> None:
        """The service has ended the trial along with its session."""
        self._open = None

    def areas_were_set(self) -> None:
        """Only the service can now say which areas follow the trial."""
        if self._open:
            self._open.names_before = None

    def _is_current(self, opened: _Open) -> bool:
        view = self._stream.view
        return view is None or opened.start.run_id in (None, view.run_id)

    def _end(
        self, opened: _Open, variables: Variables, time_us: float | None, completed: bool
    ) -> Pending:
        if opened.start.failure:
            self._open = None
            return opened.start
        fields = {"variables": variables, "completed": bool(completed), "time_us": time_us}
        end = self._stream.submit("end_trial", fields, run_id=opened.start.run_id)
        self._open = None
        if opened.trial.aois is not None:
            self._stream.areas.expect(end, opened.names_before)
        return end


def _checked(variables: Mapping[str, Any] | None) -> dict[str, Any]:
    """A copy in plain types."""
    if variables is None:
        return {}
    if not hasattr(variables, "keys"):
        raise UserError('give a trial\'s variables as a dictionary, such as {"set_size": 8}')
    encoded = encode(variables := dict(variables))
    if len(variables) > MAX_VARIABLES or len(encoded) > MAX_VARIABLE_BYTES:
        raise UserError(
            f"the trial's variables are too large: {len(variables)} in {len(encoded)} bytes, "
            f"where the limit is {MAX_VARIABLES} variables in {MAX_VARIABLE_BYTES} bytes"
        )
    try:
        return _decode_variables(encoded)
    except msgspec.ValidationError:
        plain = msgspec.json.decode(encoded)
        name = next((key for key, value in plain.items() if isinstance(value, list | dict)), "")
        raise UserError(
            f"the variable {name!r} cannot fill one cell of a table; give a text, a number, "
            "True, False or None"
        ) from None


def _sendable(variables: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in variables.items():
        with suppress(UserError):
            kept = _checked(kept | {name: value})
    return kept
