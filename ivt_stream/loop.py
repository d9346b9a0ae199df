"""Running asyncio in the same way on Windows, macOS and Linux."""

import asyncio
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing
from math import inf
from typing import Any, TypeVar

from ivt_stream.signals import on_stop_signals

T = TypeVar("T")


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        # The MQTT library watches sockets, which Windows' default loop cannot do.
        return asyncio.SelectorEventLoop()
    # Waking it for a sample takes half the time that asyncio's own needs.
    import uvloop

    return uvloop.new_event_loop()


def run(coroutine: Coroutine[Any, Any, T]) -> T | None:
    """Each Ctrl-C or SIGTERM cancels the coroutine. If that ends it, the result is None."""
    with closing(new_loop()) as loop:
        task = loop.create_task(coroutine)
        stopped_s = -inf

        def stop(*_: object) -> None:
            nonlocal stopped_s
            # A launcher that passes Ctrl-C on makes one press arrive twice.
            if time.monotonic() - stopped_s > 0.2:
                stopped_s = time.monotonic()
                loop.call_soon_threadsafe(task.cancel)

        with on_stop_signals(stop):
            try:
                return loop.run_until_complete(task)
            except asyncio.CancelledError:
                return None
            finally:
                loop.run_until_complete(cancel(*asyncio.all_tasks(loop)))


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """Cancel tasks and wait until they have cleaned up."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def within(seconds: float, work: Awaitable[T]) -> T:
    """Like `asyncio.wait_for`, which before Python 3.12 swallows a cancellation that comes just as
    the work ends. A loop that reconnects without end could then never be stopped."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task], timeout=seconds)
        if not task.done():
            raise asyncio.TimeoutError
        return task.result()
    finally:
        task.cancel()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """For a call that may never return: unlike an executor's, this thread cannot hold up exit."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def call() -> None:
        try:
            result.set_result(function(*arguments))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return await asyncio.wrap_future(result)
