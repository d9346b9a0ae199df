"""Child processes that are restarted if they die, and never outlive the service.

A child ends when its standard input closes, which the system does however the parent ends.
"""

import asyncio
import logging
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from ivt_stream import loop
from ivt_stream.errors import UserError

log = logging.getLogger(__name__)

# A child has a process group of its own: Ctrl-C is for the service alone, which needs its broker
# until the last event is out. After `setsid`, Linux would favour it over subscribers.
# It looks for modules where the parent does, and not in the current folder.
_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
_LOW_PRIORITY = getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
_START = f"""import os, sys
if os.name == "posix":
    os.setpgrp()
sys.path[:] = sys.argv[1:]
from {__name__} import _main
_main()"""

#: The most time that a child has to hand over what it still holds.
_LAST_WORDS_S = 30


class Child:
    """Runs `await target(*arguments, ready)`, where `ready` takes the URL that it serves.

    A `modest` child gives way whenever another process needs its core.
    """

    def __init__(self, name: str, target: str, *arguments: Any, modest: bool = False) -> None:
        self._modest = modest
        self._name, self._job = name, pickle.dumps((target, arguments))
        self._spawn()

    async def ready(self) -> str:
        assert self._process.stdout
        line: str = (await loop.in_thread(self._process.stdout.readline)).decode()
        word, _, rest = line.strip().partition(" ")
        if word != "ready":
            raise UserError(rest or f"the {self._name} could not start")
        if self._modest and sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, 10)
        return rest

    async def supervise(self) -> None:
        while True:
            await loop.in_thread(self._process.wait)
            log.warning("The %s ended, and is started again.", self._name)
            self.close()
            self._spawn()
            try:
                await self.ready()
            except UserError as error:
                log.error("ivt-stream: %s", error)
                await asyncio.sleep(2)

    def close(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(_LAST_WORDS_S + 1)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _spawn(self) -> None:
        command = [sys.executable, "-c", _START, *sys.path]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=_OWN_GROUP | _LOW_PRIORITY * self._modest,
        )
        assert self._process.stdin
        # Through the pipe, as a password must not show among a process's arguments.
        with suppress(OSError):
            self._process.stdin.write(self._job)
            self._process.stdin.flush()


def _main() -> None:
    def tell(word: str, text: object) -> None:
        os.write(sys.stdout.fileno(), f"{word} {text}\n".encode())

    async def serve_until_parent_ends(target: str, arguments: tuple[Any, ...]) -> None:
        serving = resolve_name(target)(*arguments, lambda url: tell("ready", url))
        parent = loop.in_thread(os.read, sys.stdin.fileno(), 1)
        tasks = [asyncio.ensure_future(job) for job in (serving, parent)]
        for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
            task.result()
        tasks[0].cancel()
        await asyncio.wait(tasks[:1], timeout=_LAST_WORDS_S)
        os._exit(0)

    logging.basicConfig(format="%(message)s")
    with suppress(EOFError, BrokenPipeError):
        try:
            loop.run(serve_until_parent_ends(*pickle.load(sys.stdin.buffer)))
        except UserError as error:
            tell("failed", error)
