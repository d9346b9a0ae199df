"""The client for a frame loop: the asyncio client on a thread of its own."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine, Iterable, Mapping
from concurrent.futures import CancelledError, wait
from time import perf_counter
from typing import Any, TypeVar

from ivt_stream.client import procedures
from ivt_stream.client.areas import Tables
from ivt_stream.client.calls import ImmediateCalls
from ivt_stream.client.client import Client
from ivt_stream.client.pending import WAIT_SLICE_S, Pending
from ivt_stream.client.procedures import Points, Show
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel, new_loop
from ivt_stream.messages.base import Message
from ivt_stream.messages.control import Reply
from ivt_stream.messages.events import AoiDwell, FixationStart
from ivt_stream.messages.procedures import CalibrationResult, Validation
from ivt_stream.screen import Screen

#: `poll` gives the receiving thread this long at the most.
_HAND_OVER_S = 0.002

T = TypeVar("T")


class BlockingClient(ImmediateCalls):
    """Takes the arguments of `Client`, and connects at once. Use it in `with`, or `close` it.

    Its methods do what those of `Client` do. `show` is called in the caller's thread.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._client = Client(*arguments, **options)
        super().__init__(self._client.script)
        self._loop = new_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        # PsychoPy scripts often end with `core.quit()`, and their last marker must still arrive.
        atexit.register(self._close, raise_unseen=False)
        try:
            self._wait(self._client.__aenter__())
        except BaseException:
            self._close(raise_unseen=False)
            raise

    def __enter__(self) -> "BlockingClient":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._close(raise_unseen=kind is None)

    def close(self) -> None:
        """Ends an open trial as not completed. Raises a failure that nobody has seen yet."""
        self._close(raise_unseen=True)

    @property
    def finished(self) -> bool:
        """With `until_finished`: the run has ended, and `poll` has returned its last event."""
        return self._client.finished and not (self._client.inbox or self._connection.abandoned)

    def poll(self) -> list[Message]:
        """What has arrived since the last call. It does not wait for the service."""
        self._let_the_thread_receive()
        abandoned, inbox = self._connection.abandoned, self._client.inbox
        if inbox:
            return [inbox.take() for _ in range(len(inbox))]
        self._connection.raise_failure()
        if abandoned:
            raise abandoned
        return []

    def mark(self, text: str, time_us: float | None = None) -> Pending:
        """Returns at once. Ask the result to wait for the answer; a failure is also logged."""
        return self._connection.stream().submit("marker", {"text": text, "time_us": time_us})

    def request(
        self, name: str, payload: Mapping[str, Any] | None = None, timeout: float = 5
    ) -> Reply:
        return self._wait(self._client.request(name, payload, timeout))

    def set_aois(self, aois: Tables, timeout: float = 5) -> Reply:
        return self._wait(self._client.set_aois(aois, timeout=timeout))

    def wait_for_fixation(
        self, area: str | None = None, timeout: float | None = None
    ) -> AoiDwell | FixationStart | None:
        return self._wait(self._client.wait_for_fixation(area, timeout))

    def start_session(
        self, participant: str, session: str | None = None, consent_confirmed: bool = False
    ) -> Reply:
        return self._wait(self._client.start_session(participant, session, consent_confirmed))

    def end_session(self) -> Reply:
        return self._wait(self._client.end_session())

    def look_at(self, x: float | None, y: float | None = None, **units: Any) -> None:
        self._wait(self._client.look_at(x, y, **units))

    def validate(self, show: Show, points: Points = 5, **options: Any) -> Validation:
        steps = procedures.validate(self.screen(), show, points, **options)
        return procedures.run(steps, self.request)

    def check_drift(
        self, show: Show, point: Iterable[float] | None = None, **options: Any
    ) -> Validation:
        steps = procedures.check_drift(self.screen(), show, point, **options)
        return procedures.run(steps, self.request)

    def calibrate(self, show: Show, points: Points = 5, **options: Any) -> CalibrationResult:
        steps = procedures.calibrate(self.screen(), show, points, **options)
        return procedures.run(steps, self.request)

    def save_calibration(self) -> bytes:
        return self._wait(self._client.save_calibration())

    def load_calibration(self, data: bytes) -> None:
        self._wait(self._client.load_calibration(data))

    def screen(self) -> Screen | None:
        return self._wait(self._client.screen())

    def _let_the_thread_receive(self) -> None:
        """A busy loop would otherwise keep the interpreter from it for 5 ms at each step."""
        deadline_s = perf_counter() + _HAND_OVER_S
        while self._connection.is_receiving() and (left_s := deadline_s - perf_counter()) > 0:
            turn_over = threading.Lock()
            turn_over.acquire()
            try:
                self._loop.call_soon_threadsafe(turn_over.release)
            except RuntimeError:
                return  # Another thread has closed the client.
            turn_over.acquire(timeout=left_s)

    def _wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            coroutine.close()
            self._connection.check_open()
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            while not future.done():
                wait([future], WAIT_SLICE_S)
            return future.result()
        except CancelledError:
            raise UserError("this client was closed while the call waited") from None
        finally:
            future.cancel()

    def _close(self, raise_unseen: bool) -> None:
        if self._loop.is_closed():
            return
        atexit.unregister(self._close)
        try:
            self._wait(self._finish(raise_unseen))
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _finish(self, raise_unseen: bool) -> None:
        try:
            await self._client.close(raise_unseen)
        finally:
            await cancel(*(asyncio.all_tasks() - {asyncio.current_task()}))
