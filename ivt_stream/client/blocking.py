"""The client for a frame loop: the asyncio client on a thread of its own."""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ivt_stream.client.client import Client
from ivt_stream.loop import cancel
from ivt_stream.messages.base import Message
from ivt_stream.messages.control import Reply
from ivt_stream.messages.events import AoiDwell, FixationStart
from ivt_stream.messages.state import Info, Status

log = logging.getLogger(__name__)

#: A marker is sent again for this long, and closing waits this long for those under way.
MARKER_PATIENCE_S, CLOSE_PATIENCE_S = 600.0, 5.0

T = TypeVar("T")


class BlockingClient:
    """Takes the arguments of `Client`, and connects at once. Use it in `with`, or `close` it."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._client = Client(*arguments, **options)
        self._markers: set[Future[Reply]] = set()
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self._start(self._client.__aenter__()).result()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "BlockingClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def poll(self) -> list[Message]:
        """What has arrived since the last call. It takes no lock and waits for nothing."""
        # A loop that only polls would otherwise keep the interpreter from the receiving thread.
        time.sleep(0)
        inbox = self._client.inbox
        return [inbox.take() for _ in range(len(inbox))]

    def wait_for_fixation(
        self, area: str | None = None, timeout: float | None = None
    ) -> AoiDwell | FixationStart | None:
        return self._start(self._client.wait_for_fixation(area, timeout)).result()

    def mark(self, text: str, time_us: int | None = None) -> Future[Reply]:
        """Returns at once. Ask the result to wait for the answer; a failure is also logged."""
        marker = self._start(self._client.mark(text, time_us, timeout=MARKER_PATIENCE_S))

        def settled(_: object) -> None:
            self._markers.discard(marker)
            if problem := "no answer came" if marker.cancelled() else marker.exception():
                log.error("The marker %r was not placed: %s", text, problem)

        self._markers.add(marker)
        marker.add_done_callback(settled)
        return marker

    def set_aois(self, aois: Sequence[Mapping[str, Any]], timeout: float = 5) -> Reply:
        return self._start(self._client.set_aois(aois, timeout=timeout)).result()

    def now_us(self) -> int | None:
        return self._client.now_us()

    @property
    def connected(self) -> bool:
        return self._client.connected

    @property
    def finished(self) -> bool:
        """With `until_finished`: the run has ended, and `poll` has returned its last event."""
        return self._client.finished and not self._client.inbox

    @property
    def info(self) -> Info | None:
        return self._client.info

    @property
    def status(self) -> Status | None:
        return self._client.status

    def close(self) -> None:
        if self._loop.is_closed():
            return
        wait(self._markers.copy(), CLOSE_PATIENCE_S)
        self._start(self._finish()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _finish(self) -> None:
        await self._client.__aexit__()
        await cancel(*(task for task in asyncio.all_tasks() if task is not asyncio.current_task()))

    def _start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
