"""Every figure, beside its peer or floor: `python -m benchmarks [--quick]`."""

from importlib import import_module

from benchmarks.report import main

PARTS = ("latency", "service", "engine", "files", "chaos", "monitor", "accuracy", "onsets")


def measure(quick):
    for part in PARTS:
        yield from import_module(f"benchmarks.{part}").measure(quick)


main(measure)
