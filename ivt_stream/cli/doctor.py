"""`ivt-stream doctor`"""

import argparse
import logging
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from ivt_stream.cli import streaming
from ivt_stream.config import Settings
from ivt_stream.config.tracker import TrackerSettings
from ivt_stream.doctor.findings import Finding
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.doctor.timed import Timed
    from ivt_stream.sources.base import Source
    from ivt_stream.sources.tobii.device import Found

SECTIONS = (TrackerSettings,)

_MAX_SECONDS = 300
#: Without a tracker, the latency is measured on a simulated participant.
_SIMULATED_HZ, _SIMULATED_S = 300.0, 3.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", dest="measure_s", type=float, default=10, metavar="X", help="how long (10)"
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not 1 <= args.measure_s <= _MAX_SECONDS:
        raise UserError(f"--seconds must be from 1 to {_MAX_SECONDS}")
    # What the service would say is either a finding here, or about the participant.
    logging.getLogger("ivt_stream").setLevel(logging.ERROR)
    problems = 0
    for finding in _check(settings, args.measure_s):
        print(finding, flush=True)
        problems += not finding.good
    print(f"\nProblems found: {problems}." if problems else "\nNo problem was found.")
    return 1 if problems else 0


def _check(settings: Settings, seconds: float) -> Iterator[Finding]:
    from ivt_stream import loop
    from ivt_stream.doctor import computer
    from ivt_stream.sources.tobii import discovery

    yield computer.versions()
    yield computer.clock()
    yield computer.bindings(installed := discovery.installed_bindings())
    if installed:
        try:
            if (found := loop.run(discovery.find_one(settings.tracker))) is None:
                raise SystemExit(130)  # The user has pressed Ctrl-C.
            yield Finding("Tracker", f"{found.model}, through the binding {found.binding}")
            yield from _check_tracker(found, settings, seconds)
            return
        except UserError as error:
            text, _, causes = str(error).partition("\n")
            yield Finding("Tracker", text, False, causes)
    try:
        yield _check_simulated(min(seconds, _SIMULATED_S))
    except UserError as error:
        yield Finding("Service", str(error), False)


def _check_tracker(found: "Found", settings: Settings, seconds: float) -> Iterator[Finding]:
    from ivt_stream.doctor import measures
    from ivt_stream.sources.tobii.source import NOTICE, Tracker

    request = f"Please sit in front of the tracker and look at the screen for {seconds:g} seconds."
    print(f"{request} Nothing is stored. {NOTICE}.", file=sys.stderr, flush=True)
    timed, latency = _measure(tracker := Tracker(settings, found), seconds)
    screen, samples = timed.setup.screen, timed.samples()
    size = f"{screen.width_mm:.0f} x {screen.height_mm:.0f} mm"
    yield Finding("Screen", f"{size}; if a ruler disagrees, correct it in Eye Tracker Manager")
    yield from measures.of_samples(samples, timed.setup.rate_hz)
    if len(samples):
        offset_s = tracker.now_us() / 1e6 - perf_counter()
        yield measures.of_delivery(
            (timed.arrivals_s() + offset_s - samples["time_us"] / 1e6) * 1000
        )
        yield latency
    for trouble in timed.troubles:
        yield Finding("Alarm", trouble, False, "See whether Eye Tracker Manager reports it too.")


def _check_simulated(seconds: float) -> Finding:
    from ivt_stream.sources.participant import Participant

    _, latency = _measure(Participant(_SIMULATED_HZ, Settings()), seconds)
    return latency._replace(name="Latency from a simulated sample to a subscriber")


def _measure(source: "Source", seconds: float) -> tuple["Timed", Finding]:
    """Runs a service of its own, which records nothing and stays on this computer."""
    from ivt_stream.doctor import measures, subscriber
    from ivt_stream.doctor.timed import Timed
    from ivt_stream.service.children import Child

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        where = f"mqtt://127.0.0.1:{port}", Path(folder, "arrivals.json")
        with closing(Child("subscriber", f"{subscriber.__name__}:serve", *where)) as child:
            timed = Timed(source, seconds, child.ready)
            streaming.stream(Settings(stream="doctor", broker_port=port, linger=0), lambda: timed)
        received_s = subscriber.read_arrivals(where[1])
    if not timed.finished:
        raise SystemExit(130)  # The user has pressed Ctrl-C.
    return timed, measures.of_latency(timed.samples(), timed.arrivals_s(), received_s)
