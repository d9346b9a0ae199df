"""Running asyncio in the same way on Windows, macOS and Linux."""

import asyncio
import signal
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing
from math import inf
from typing import Any, TypeVar

T = TypeVar("T")

_STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]


if sys.platform == "win32":
    # The MQTT library watches sockets, which Windows' default loop cannot do.
    new_loop = asyncio.SelectorEventLoop
else:
    # Waking it for a sample takes half the time that asyncio's own needs.
    from uvloop import new_event_loop as new_loop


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

        before = {
            number: signal.signal(number, stop)
            for number in _STOP_SIGNALS
            # Under nohup the user has asked for the run to outlast the terminal.
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
        }
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            return None
        finally:
            loop.run_until_complete(cancel(*asyncio.all_tasks(loop)))
            for number, handler in before.items():
                signal.signal(number, handler)


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """Cancel tasks and wait until they have cleaned up."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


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
