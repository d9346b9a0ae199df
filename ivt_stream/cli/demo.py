"""`ivt-stream demo`"""

import argparse
from typing import TYPE_CHECKING

from ivt_stream.cli import streaming
from ivt_stream.config import Settings
from ivt_stream.config.areas import Area
from ivt_stream.config.service import ReplaySettings
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.sources.base import Source

SECTIONS = (ReplaySettings, *streaming.SECTIONS)
WITHOUT = ("loop",)

_AREAS = (
    {"name": "cross", "shape": "circle", "x": 0.5, "y": 0.5, "radius": 0.07},
    {"name": "left", "shape": "rectangle", "x": 0.08, "y": 0.25, "width": 0.26, "height": 0.5},
    {"name": "right", "shape": "rectangle", "x": 0.66, "y": 0.25, "width": 0.26, "height": 0.5},
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rate", type=float, default=120, help="samples a second (120)")
    parser.add_argument(
        "--offset-deg",
        type=float,
        default=0,
        help="how far gaze is off to the right, until a calibration removes it (0)",
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open the page")


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not 30 <= args.rate <= 1200:
        raise UserError("--rate must be from 30 to 1200")
    if not -10 <= args.offset_deg <= 10:
        raise UserError("--offset-deg must be from -10 to 10")
    unless_given = {"monitor": True, "aois": tuple(map(Area.model_validate, _AREAS))}
    settings = settings.model_copy(
        update={key: v for key, v in unless_given.items() if key not in settings.model_fields_set}
    )
    return streaming.stream(settings, lambda: _source(args, settings), not args.no_browser)


def _source(args: argparse.Namespace, settings: Settings) -> "Source":
    from ivt_stream.sources.participant import Participant

    return Participant(args.rate, settings, args.offset_deg)
