"""A subscriber in a process of its own, as an experiment script is. It keeps times, and no gaze."""

import json
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from ivt_stream.client import Client
from ivt_stream.messages.present import Sample

#: The very first run compiles the filter before its broker is used.
_PATIENCE_S = 300


async def serve(url: str, path: Path, ready: Callable[[str], None]) -> None:
    """It is ready once samples come. At its end it writes each one's time and arrival."""
    arrivals: list[tuple[int, float]] = []
    try:
        async with Client(url, "doctor", also="sample", broker_wait=_PATIENCE_S) as client:
            async for message in client:
                if isinstance(message, Sample):
                    arrivals.append((message.time_us, perf_counter()))
                    if len(arrivals) == 1:
                        ready(url)
    finally:
        path.write_text(json.dumps(arrivals), "utf-8")


def read_arrivals(path: Path) -> dict[int, float]:
    """By `perf_counter`, which is the same in every process of a computer."""
    return dict(json.loads(path.read_text("utf-8"))) if path.exists() else {}
