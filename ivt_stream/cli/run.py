"""`ivt-stream run`"""

import argparse
import sys
from typing import TYPE_CHECKING

from ivt_stream.cli import streaming
from ivt_stream.config import Settings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.config.tracker import TrackerSettings
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.sources.base import Source

SECTIONS = (TrackerSettings, GeometrySettings, *streaming.SECTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Not a setting: consent is given for one participant, and must not live on in a config file.
    parser.add_argument(
        "--consent-confirmed",
        action="store_true",
        help="the participant has agreed to gaze being recorded or sent to other machines",
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.sources.tobii.device import load_sdk

    uses = ["recorded"] * bool(settings.record)
    uses += ["sent beyond this machine"] * streaming.leaves_machine(settings)
    if uses and not args.consent_confirmed:
        _ask_consent(" and ".join(uses))
    sdk = load_sdk()

    def source() -> "Source":
        from ivt_stream.sources.tobii.source import Tracker

        return Tracker(sdk, settings)

    return streaming.stream(settings, source)


def _ask_consent(uses: str) -> None:
    need = f"gaze will be {uses}, for which Tobii's licence needs the participant's consent"
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError(f"{need}; once you have it, add --consent-confirmed")
    print(f"{need[0].upper()}{need[1:]}. Is it given? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("consent was not confirmed, so nothing was started")
