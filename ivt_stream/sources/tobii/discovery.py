"""Finding trackers, through every installed binding at once.

Each binding searches in a process of its own. A search takes seconds, during which TittaPy lets no
other thread run, and a search that hangs or crashes can then be ended without harm.
"""

import asyncio
import json
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from ivt_stream.errors import UserError
from ivt_stream.loop import in_thread, within
from ivt_stream.sources.tobii import probe
from ivt_stream.sources.tobii.device import BINDINGS, Found

SEARCH_S = 30.0

# It looks for modules where this process does, and not in the current folder.
_START = f"""import sys
sys.path[:] = sys.argv[3:]
from {probe.__name__} import main
main(*sys.argv[1:3])"""

INSTALL = 'install it with pip install "ivt-stream[tobii]"'
_LIKELY_CAUSES = """The likely causes are:
  - The tracker has no power, its cable is loose, or it is still starting.
  - Its driver is missing. Install it in Tobii Pro Eye Tracker Manager, which must show the tracker.
  - It is a Spectrum, which needs Tobii's network runtime to be installed on this computer.
  - It is on a network, and a firewall blocks the search. Give its address with --tracker.
  - It is a gaming model such as the 4C, which needs a licence for research from Tobii."""


class Search(NamedTuple):
    found: list[Found]
    #: One sentence for each binding that failed.
    problems: list[str]


def installed_bindings() -> list[str]:
    return [binding for binding in BINDINGS if find_spec(binding)]


def require_bindings() -> list[str]:
    if not (bindings := installed_bindings()):
        raise UserError(f"a tracker needs the tobii extra; {INSTALL}")
    return bindings


async def search(bindings: Sequence[str], address: str | None = None) -> Search:
    """A tracker that several bindings find is listed once, with the first of them."""
    answers = await asyncio.gather(*(_ask(binding, address) for binding in bindings))
    by_serial: dict[str, Found] = {}
    for found, _ in answers:
        for tracker in found:
            by_serial.setdefault(tracker.serial, tracker)
    named = zip(bindings, answers, strict=True)
    problems = [f"{binding} {problem}" for binding, (_, problem) in named if problem]
    return Search(list(by_serial.values()), problems)


async def find_one(wanted: str | None, before: Found | None = None) -> Found:
    """`wanted` is an address or a serial number. With `before`, only that tracker will do."""
    address = wanted.strip() if wanted and "://" in wanted else None
    if before:
        # A tracker that is plugged in again may have another address.
        return choose(await search([before.binding], address), before.serial)
    return choose(await search(require_bindings(), address), None if address else wanted)


def choose(result: Search, serial: str | None) -> Found:
    """The only tracker, or the one with that serial number."""
    if not result.found:
        raise UserError(none_found(result))
    fitting = [f for f in result.found if not serial or f.serial.lower() == serial.strip().lower()]
    if len(fitting) == 1:
        return fitting[0]
    problem = "several trackers were found" if fitting else f"no tracker has the serial {serial!r}"
    choices = ", ".join(f"{f.serial} ({f.model})" for f in result.found)
    raise UserError(f"{problem}; choose with --tracker from {choices}")


def none_found(result: Search) -> str:
    causes = list(result.problems)
    if "TittaPy_v1" not in installed_bindings():
        causes.append(f"It is an older model such as the TX300, which needs TittaPy; {INSTALL}")
    listed = "".join(f"\n  - {cause}." for cause in causes)
    return f"no tracker was found.\n{_LIKELY_CAUSES}{listed}"


async def _ask(binding: str, address: str | None) -> tuple[list[Found], str | None]:
    process = subprocess.Popen(
        [sys.executable, "-c", _START, binding, address or "", *sys.path],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    try:
        printed, _ = await within(SEARCH_S, in_thread(process.communicate))
    except asyncio.TimeoutError:
        return [], f"gave no answer in {SEARCH_S:g} seconds"
    finally:
        process.kill()
    for line in printed.splitlines():
        if line.startswith(probe.ANSWER):
            found, problem = json.loads(line.removeprefix(probe.ANSWER))
            return [Found(*fields) for fields in found], problem
    last_words = printed.strip().rpartition("\n")[2]
    return [], f"crashed with the code {process.returncode} {last_words}".strip()
