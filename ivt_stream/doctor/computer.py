"""The checks that need no tracker."""

import platform
from collections.abc import Callable, Sequence
from importlib.metadata import PackageNotFoundError, version
from time import perf_counter_ns

from ivt_stream import __version__
from ivt_stream.clock import unix_us
from ivt_stream.doctor.findings import Finding
from ivt_stream.sources.tobii.discovery import INSTALL

#: Markers are meant to be right to a millisecond.
MAX_CLOCK_STEP_US = 1000


def versions() -> Finding:
    python = platform.python_version()
    return Finding("Software", f"ivt-stream {__version__}, Python {python}, {platform.platform()}")


def clock() -> Finding:
    step_us = max(smallest_step(unix_us), smallest_step(perf_counter_ns) / 1000)
    return Finding(
        "Clock resolution",
        f"{step_us / 1000:.3f} ms",
        step_us <= MAX_CLOCK_STEP_US,
        "Markers can be wrong by this much. Do not run a study in a virtual machine.",
    )


def smallest_step(read: Callable[[], int]) -> int:
    steps = []
    for _ in range(20):
        before = read()
        while (after := read()) == before:
            pass
        steps.append(abs(after - before))
    return min(steps)


def bindings(installed: Sequence[str]) -> Finding:
    described = [f"{binding} {_version_of(binding)}" for binding in installed]
    lacking = "The older trackers, such as the TX300, need" if installed else "A tracker needs"
    return Finding(
        "Tobii bindings",
        ", ".join(described) or "none is installed",
        "TittaPy_v1" in installed,
        f"{lacking} the tobii extra; {INSTALL}",
    )


def _version_of(binding: str) -> str:
    try:
        return version("tobii-research" if binding == "tobii_research" else "TittaPy")
    except PackageNotFoundError:
        return "(version unknown)"
