"""`ivt-stream plot`: a picture of a recording's gaze, velocity and events."""

import argparse
import logging
from collections.abc import Callable
from importlib.util import find_spec
from math import inf
from pathlib import Path

from ivt_stream.cli import inputs
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.errors import UserError
from ivt_stream.formats import runs

SECTIONS = (FilterSettings, FileSettings, GeometrySettings)

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser, several=False)
    parser.add_argument(
        "--output", type=Path, metavar="F", help="a .png or .svg file (NAME.png in this folder)"
    )
    inputs.add_force(parser)
    parser.add_argument(
        "--kind",
        type=str.lower,
        choices=("all", "timeline", "scanpath", "main-sequence"),
        default="all",
        help="what to draw (all)",
    )
    for flag, default in (("--start", 0.0), ("--end", inf)):
        text = f"where to {flag[2:]}, in seconds from the first sample"
        parser.add_argument(flag, type=seconds, default=default, metavar="S", help=text)


def seconds(text: str) -> float:
    return float(text.replace(",", "."))


def run(args: argparse.Namespace, settings: Settings) -> int:
    if find_spec("matplotlib") is None:
        raise UserError('plot needs Matplotlib; install it with pip install "ivt-stream[plot]"')
    path = inputs.one_input(args)
    output = args.output or Path()
    if output.is_dir():
        output /= f"{runs.name_of(path)}.png"
    if (file_format := output.suffix.lower()[1:]) not in ("png", "svg"):
        raise UserError(f"--output {output} must end in .png or .svg")
    if not 0 <= args.start < args.end:
        raise UserError("--start must be at least 0, and less than --end")

    from ivt_stream.analysis.overview import overview
    from ivt_stream.analysis.pictures import draw
    from ivt_stream.formats.read.reader import open_table
    from ivt_stream.formats.write.output import check_outputs, whole_files

    check_outputs([output], inputs.protected([path], args), args.force)

    def work(path: Path, progress: Callable[[float], None]) -> None:
        recordings = open_table(path, inputs.settings_for(path, settings)).recordings()
        first = next(recordings)
        view = overview(first, args.start, args.end, progress)
        if others := [recording.name for recording in recordings]:
            names = ", ".join([first.name, *others])
            raise UserError(f"{path} has several recordings; choose one with --recording: {names}")
        with whole_files([output]) as (file,):
            draw(view, args.kind, file, file_format)

    inputs.Batch([path]).each(work)
    log.info("Drew %s", output)
    return 0
