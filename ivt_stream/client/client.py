"""The asyncio client."""

import re
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping
from math import inf
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

from ivt_stream.client import looking, procedures
from ivt_stream.client.areas import Tables, as_list, name_of
from ivt_stream.client.calls import ImmediateCalls, Script
from ivt_stream.client.connection import MAX_STREAMS as MAX_STREAMS
from ivt_stream.client.connection import Connection
from ivt_stream.client.pending import WAIT_SLICE_S
from ivt_stream.client.procedures import Points, Show
from ivt_stream.errors import UserError
from ivt_stream.messages.base import Message
from ivt_stream.messages.control import Reply
from ivt_stream.messages.events import AoiDwell, FixationStart
from ivt_stream.messages.procedures import CalibrationResult, Validation
from ivt_stream.screen import Screen

if TYPE_CHECKING:
    from ivt_stream.config.broker import BrokerSettings

#: Closing waits for what is under way, until no answer has come for this long.
CLOSE_PATIENCE_S = 5.0
#: Sessions wait for the disk.
SESSION_TIMEOUT_S = 30.0

T = TypeVar("T")


class Client(ImmediateCalls):
    """Yields a stream's events, each once and in order, across any loss of the broker.

    `also` names further topics to yield, such as "gaze" or "status". A run that is under way is
    joined where it stands, or at `from_seq`; with `run_id`, any other run is read from its start.
    `login` takes the other broker settings, such as `broker_username`.
    """

    def __init__(
        self,
        broker: "str | BrokerSettings | None" = None,
        stream: str | None = None,
        *,
        also: Iterable[str] = (),
        from_seq: int | None = None,
        run_id: str | None = None,
        until_finished: bool = False,
        **login: Any,
    ) -> None:
        # The settings' library takes longer to import than all the rest of the client.
        from ivt_stream.client.arguments import check_arguments

        arguments = check_arguments(broker, stream, also, from_seq, run_id, until_finished, login)
        self.script = Script(Connection(arguments))
        super().__init__(self.script)
        self.inbox = self._connection.inbox

    async def __aenter__(self) -> "Client":
        await self._connection.open()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        await self.close(raise_unseen=kind is None)

    async def close(self, raise_unseen: bool = True) -> None:
        """Ends an open trial as not completed. Raises a failure that nobody has seen yet."""
        connection = self._connection
        if connection.closed:
            return
        try:
            if trials := self._script.started_trials():
                trials.abandon()
            await self._wait_for_answers()
        finally:
            self._script.samples.close()
            await connection.close()
        if raise_unseen:
            connection.raise_failure()
            for stream in connection.streams.values():
                stream.raise_unseen()

    def __aiter__(self) -> AsyncIterator[Message]:
        return self

    async def __anext__(self) -> Message:
        while not self.inbox:
            self._connection.raise_failure()
            if self._connection.abandoned:
                raise self._connection.abandoned
            if self.finished:
                raise StopAsyncIteration
            self._connection.check_open()
            await self._connection.news()
        return self.inbox.take()

    @property
    def finished(self) -> bool:
        """With `until_finished`: the run has ended, and its last event has arrived."""
        return self._connection.finished or self._connection.closed

    async def request(
        self,
        name: str,
        payload: Mapping[str, Any] | None = None,
        timeout: float = 5,
        stream: str | None = None,
    ) -> Reply:
        """Send `payload` to `control/NAME`. A refusal raises `UserError`, and no answer within
        `timeout` seconds raises `StreamDown`. In that case it may still have been obeyed."""
        if not re.fullmatch(r"\w+", name):
            raise UserError(f"{name!r} is not the name of a request, such as 'marker'")
        return await self._connection.stream(stream).submit(name, payload or {}, timeout)

    def mark(
        self, text: str, time_us: float | None = None, stream: str | None = None, timeout: float = 5
    ) -> Coroutine[Any, Any, Reply]:
        """Place a marker at the moment of this call, or at `time_us`. Await the answer."""
        fields = {"text": text, "time_us": time_us}
        return self._connection.stream(stream).submit("marker", fields, timeout).answer()

    async def set_aois(self, aois: Tables, stream: str | None = None, timeout: float = 5) -> Reply:
        """Replace the areas of interest. They are set again if the service is restarted."""
        target, tables = self._connection.stream(stream), as_list(aois)
        request = target.submit("aois", {"aois": tables}, timeout)
        target.areas.expect(request, frozenset(map(name_of, tables)))
        if trials := self._script.started_trials():
            trials.areas_were_set()
        reply = await request
        target.raise_unseen()
        return reply

    async def wait_for_fixation(
        self, area: str | None = None, timeout: float | None = None
    ) -> AoiDwell | FixationStart | None:
        """Wait until gaze has dwelt in the area, or without one, rests anywhere. Returns at once if
        it does now, and None after `timeout` seconds. It takes no event from the iterator."""
        return await looking.wait_for_fixation(self._connection, area, timeout)

    async def start_session(
        self, participant: str, session: str | None = None, consent_confirmed: bool = False
    ) -> Reply:
        """Begin one participant's recording. The reply's `result` has its `folder`."""
        fields = {
            "participant": _as_name(participant),
            "session": _as_name(session),
            "consent_confirmed": consent_confirmed,
        }
        return await self._change_session("start_session", fields)

    async def end_session(self) -> Reply:
        """Returns when the recording is on the disk."""
        return await self._change_session("end_session", {})

    async def look_at(self, x: float | None, y: float | None = None, **units: Any) -> None:
        """Steer the simulated participant. `look_at(None)` frees it."""
        await self._run(procedures.look_at(await self.screen(), x, y, **units))

    async def validate(self, show: Show, points: Points = 5, **options: Any) -> Validation:
        """Calls `show(x, y)` for each target, and measures how well gaze meets it."""
        return await self._run(procedures.validate(await self.screen(), show, points, **options))

    async def check_drift(
        self, show: Show, point: Iterable[float] | None = None, **options: Any
    ) -> Validation:
        """A validation with one target."""
        return await self._run(procedures.check_drift(await self.screen(), show, point, **options))

    async def calibrate(self, show: Show, points: Points = 5, **options: Any) -> CalibrationResult:
        """Runs the tracker's own calibration, and calls `show(x, y)` for each target."""
        return await self._run(procedures.calibrate(await self.screen(), show, points, **options))

    async def save_calibration(self) -> bytes:
        return await self._run(procedures.save_calibration())

    async def load_calibration(self, data: bytes) -> None:
        await self._run(procedures.load_calibration(data))

    async def screen(self) -> Screen | None:
        """The stream's screen. It waits for a service that is only just starting."""
        self._connection.stream().raise_unseen()
        if self.info is None:
            await self.request("alive")  # A service sends `info` before it answers.
        return self.info.screen if self.info else None

    async def _run(self, steps: procedures.Steps[T]) -> T:
        return await procedures.run_async(steps, self.request)

    async def _change_session(self, name: str, fields: Mapping[str, Any]) -> Reply:
        stream = self._connection.stream()
        reply = await stream.submit(name, fields, SESSION_TIMEOUT_S)
        self._script.trials().forget()
        stream.raise_unseen()
        return reply

    async def _wait_for_answers(self) -> None:
        streams = self._connection.streams.values()
        fewest, deadline_s = inf, inf
        while perf_counter() < deadline_s and any(s.awaits_answers() for s in streams):
            if (waiting := sum(len(stream.outbox) for stream in streams)) < fewest:
                fewest, deadline_s = waiting, perf_counter() + CLOSE_PATIENCE_S
            await self._connection.news(WAIT_SLICE_S)


def _as_name(name: Any) -> Any:
    """Participants and sessions are often numbered."""
    return str(name) if hasattr(name, "__index__") and not isinstance(name, bool) else name
