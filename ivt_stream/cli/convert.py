"""`ivt-stream convert`: any supported table in the slim format."""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path

from ivt_stream.cli import inputs
from ivt_stream.config import Settings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings

SECTIONS = (FileSettings, GeometrySettings)

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser, several=False)
    parser.add_argument(
        "--output", required=True, metavar="F", help="the file to write, a folder, or - for stdout"
    )
    inputs.add_force(parser)
    parser.add_argument(
        "--keep-calibration", action="store_true", help="keep the rows of Pro Lab's calibration"
    )
    parser.add_argument(
        "--keep-no-stimulus", action="store_true", help="keep the rows whose stimulus is empty"
    )
    parser.add_argument(
        "--timestamp-unit",
        dest="time_unit",
        default=argparse.SUPPRESS,
        metavar="X",
        help="the same as --time-unit",
    )


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.analysis.conversion import convert
    from ivt_stream.cli.destinations import Destinations
    from ivt_stream.formats.read.reader import open_table

    paths = [inputs.one_input(args)]
    destinations = Destinations({"output": args.output}, {"output": "_slim.tsv"}, paths, args)

    def work(path: Path, progress: Callable[[float], None]) -> None:
        table = open_table(path, settings)
        with destinations.files_for(path) as files:
            counts = convert(
                table, files["output"], args.keep_calibration, args.keep_no_stimulus, progress
            )
        log.info("%s: %s samples written", path, f"{counts.written:,}")
        for count, what, flag in (
            (counts.calibration, "of calibration", "--keep-calibration"),
            (counts.no_stimulus, "without a stimulus", "--keep-no-stimulus"),
        ):
            if count:
                log.info("Left out %s rows %s; %s keeps them.", f"{count:,}", what, flag)

    with destinations.open():
        inputs.Batch(paths).each(work)
    return 0
