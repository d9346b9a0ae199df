"""A request on its way to the service."""

import asyncio
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import Any

import msgspec

from ivt_stream.errors import UserError
from ivt_stream.messages.control import Reply
from ivt_stream.messages.state import Clock

#: A request that nobody waits for is sent again for this long.
PATIENCE_S = 600.0
#: On Windows, Ctrl-C does not interrupt a wait for a lock, so waits are made of such slices.
WAIT_SLICE_S = 0.1


class StreamDown(UserError):
    """The service is absent, dead or finished, or it cannot be reached."""


def _plain(value: Any) -> Any:
    """Experiment scripts often hold their numbers and texts in NumPy's types."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not a text, a number, a list or a dictionary")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def encode(fields: Any) -> bytes:
    try:
        return _encode(fields)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise UserError(f"that cannot be sent as JSON: {error}") from None


class Pending(Future[Reply]):
    """Call `result()`, or await it, to get the service's `Reply`. A refusal raises `UserError`.

    One that is `patient` has no timeout. It is kept through an outage, even if a wait for it
    raises `StreamDown`.
    """

    def __init__(self, absence: Callable[[], str | None]) -> None:
        """Making one takes longer than all the rest of a call, so it is made ahead of its use."""
        super().__init__()
        self._absence = absence
        self.name, self.body, self.patient = "", b"", True
        self.made_s = self.deadline_s = inf
        self.request_id = ""
        #: The only run that may obey it. Without one, it is the run to which it is first sent.
        self.run_id: str | None = None
        #: Whether `made_s` still has to be turned into `time_us`, and the clock that held then.
        self.needs_time = False
        self.clock: Clock | None = None
        self.time_us: int | None = None
        self.first_sent_s = self.settled_s = inf
        #: Whether the caller has been given its outcome.
        self.seen = False

    def fill(self, name: str, fields: Mapping[str, Any], timeout_s: float | None) -> "Pending":
        self.made_s = perf_counter()
        self.name, self.body, self.patient = name, encode(fields), timeout_s is None
        self.deadline_s = self.made_s + (PATIENCE_S if timeout_s is None else timeout_s)
        return self

    def settle(self, outcome: Reply | BaseException) -> None:
        self.settled_s = perf_counter()
        with suppress(InvalidStateError):  # Its caller has cancelled it.
            if isinstance(outcome, Reply):
                self.set_result(outcome)
            else:
                self.set_exception(outcome)

    @property
    def failure(self) -> BaseException | None:
        return super().exception() if self.done() and not self.cancelled() else None

    @property
    def accepted(self) -> bool:
        return self.done() and not self.cancelled() and self.failure is None

    def exception(self, timeout: float | None = None) -> BaseException | None:
        error = super().exception(timeout)
        self.seen = True
        return error

    def result(self, timeout: float | None = None) -> Reply:
        deadline_s = perf_counter() + (inf if timeout is None else timeout)
        while not self.done() and (left_s := deadline_s - perf_counter()) > 0:
            self._check_service()
            wait([self], min(left_s, WAIT_SLICE_S))
        self.seen = self.done()
        return super().result(0)

    async def answer(self) -> Reply:
        loop, settled = asyncio.get_running_loop(), asyncio.Event()
        self.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(settled.set))
        try:
            while not self.done():
                self._check_service()
                timer = loop.call_later(WAIT_SLICE_S, settled.set)
                await settled.wait()
                settled.clear()
                timer.cancel()
        finally:
            if not self.patient:
                self.cancel()
        return self.result()

    def __await__(self) -> Generator[Any, None, Reply]:
        return self.answer().__await__()

    def _check_service(self) -> None:
        if self.patient and (cause := self._absence()) and not self.done():
            raise StreamDown(f"{cause}. The request is kept, in case that run comes back")
