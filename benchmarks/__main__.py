"""Every figure, beside its peer or floor: `python -m benchmarks [--quick]`."""

from importlib import import_module

from benchmarks.report import main

PARTS = (
    "latency",
    "link",
    "client",
    "plugins",
    "service",
    "load",
    "monitor",
    "engine",
    "files",
    "dialects",
    "study_report",
    "accuracy",
    "adaptive",
    "onsets",
)


def measure(quick):
    for part in PARTS:
        yield from import_module(f"benchmarks.{part}").measure(quick)


main(measure)
