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
# A tracker measures the distance, and tells its rate.
WITHOUT = ("distance_mm", "dt_calculation_method")

_DUTIES = """Tobii's licence then gives you three duties:
  1. Tell the participant what the data is for.
  2. Get the participant's consent.
  3. Delete the data if the participant refuses."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Not a setting: consent is given for one participant, and must not live on in a config file.
    parser.add_argument(
        "--consent-confirmed",
        action="store_true",
        help="the participant has agreed to gaze being recorded or sent to other machines",
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.sources.tobii.discovery import require_bindings

    uses = []
    # Each session confirms its own consent, and nothing is recorded before the first.
    if settings.record and not settings.wait_for_session:
        uses.append("recorded")
    if streaming.leaves_machine(settings):
        uses.append("sent beyond this machine")
    require_bindings()
    if uses and not args.consent_confirmed:
        _ask_consent(" and ".join(uses))

    def source() -> "Source":
        from ivt_stream.sources.tobii.source import Tracker

        return Tracker(settings)

    return streaming.stream(settings, source)


def _ask_consent(uses: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError(f"gaze will be {uses}. {_DUTIES}\nTo confirm them, add --consent-confirmed")
    question = "Has the participant consented, and do you accept these duties? [y/N] "
    print(f"Gaze will be {uses}. {_DUTIES}\n{question}", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("consent was not confirmed, so nothing was started")
