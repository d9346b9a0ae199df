"""`ivt-stream classify`: labelled samples, final events and engine messages from files."""

import argparse
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ivt_stream.cli import batch_tool, evaluate, inputs
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.analysis.classification import Summary
    from ivt_stream.formats.write.sample_table import ColumnId

SECTIONS = (FilterSettings, FileSettings, GeometrySettings, AreaSettings)

#: Each output, and what its files are called in a folder.
_ENDINGS = {"output": "_classified.tsv", "events": "_events.tsv", "messages": "_messages.jsonl"}

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser, several=True)
    group = parser.add_argument_group(
        "Outputs",
        "Each is a file for all inputs, a folder for a file per input, or - for stdout. "
        "Without any, the events go to stdout.",
    )
    group.add_argument("--output", metavar="F", help="the input's sample rows, with their labels")
    group.add_argument("--events", metavar="F", help="a row for each final event")
    group.add_argument("--messages", metavar="F", help="every engine message, as JSON Lines")
    inputs.add_force(parser)
    batch_tool.add_arguments(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.cli.destinations import Destinations

    batch_tool.check(args)
    paths = inputs.input_paths(args)
    wanted = _wanted(args)
    destinations = Destinations(wanted, _ENDINGS, paths, args)

    from ivt_stream.analysis.classification import Sinks, classify
    from ivt_stream.formats.read.reader import open_table

    pooled = destinations.pooled
    all_columns = _all_columns(paths, settings) if "output" in pooled else None
    batch, done = inputs.Batch(paths), []

    def work(path: Path, progress: Callable[[float], None]) -> None:
        table = open_table(path, inputs.settings_for(path, settings))
        with destinations.files_for(path) as files:
            kept = all_columns or _own_columns(table.header)
            sinks = Sinks(
                files.get("output"), files.get("events"), files.get("messages"), kept, pooled
            )
            summaries = classify(table, sinks, progress)
        done.append(path)
        for summary in summaries:
            log.info("%s: %s", path, _describe(summary))
            if summary.advice:
                log.warning("%s: %s: %s", path, summary.recording, summary.advice)

    with destinations.open():
        batch.each(work)
    if not (wanted or args.evaluate):
        log.info("To get the events, add --events FILE, or send stdout to a pipe or a file.")
    if args.evaluate:
        from ivt_stream.analysis.report_text import describe

        scoring = inputs.Batch(done)
        evaluate.show(describe(evaluate.score(scoring, settings, (), args.exclude_calibration)))
        return max(batch.finish(), scoring.finish())
    return batch.finish()


def _wanted(args: argparse.Namespace) -> dict[str, str]:
    from ivt_stream.cli.destinations import is_folder

    wanted = {name: text for name in _ENDINGS if (text := getattr(args, name)) is not None}
    if args.with_events and "events" not in wanted and wanted.get("output", "-") != "-":
        output = Path(args.output)
        beside = str(output.parent / f"{output.stem}_events.tsv")
        wanted["events"] = args.output if is_folder(args.output) else beside
    elif args.with_events and "events" not in wanted and (wanted or args.evaluate):
        log.warning("--with-events writes beside the --output file, and there is none")
    if list(wanted.values()).count("-") + args.evaluate > 1:
        raise UserError("only one result can go to stdout; give the others a file's name")
    # Rows of 35 columns are of no use on a terminal, where the summary says more.
    return wanted or ({} if args.evaluate or sys.stdout.isatty() else {"events": "-"})


def _own_columns(header: list[str]) -> list["ColumnId"]:
    """Results of an earlier run make way for the new ones."""
    from ivt_stream.analysis.classification import RESULT_COLUMNS
    from ivt_stream.formats.write.sample_table import column_ids

    return [column for column in column_ids(header) if column[0] not in RESULT_COLUMNS]


def _all_columns(paths: list[Path], settings: Settings) -> list["ColumnId"]:
    from ivt_stream.analysis.classification import ORIGIN_COLUMNS
    from ivt_stream.formats.read.reader import open_table

    columns: dict[ColumnId, None] = {}
    for path in paths:
        try:
            columns.update(dict.fromkeys(_own_columns(open_table(path, settings).header)))
        except UserError:
            continue  # It is reported when its turn comes.
    return [column for column in columns if column[0] not in ORIGIN_COLUMNS]


def _describe(summary: "Summary") -> str:
    text = (
        f"{summary.recording}: {summary.samples:,} samples at {summary.rate_hz:.0f} Hz; "
        f"fixations {summary.fixations:,}, saccades {summary.saccades:,}, gaps {summary.gaps:,}, "
        f"blinks {summary.blinks:,}"
    )
    if summary.left_out:
        text += f"; {summary.left_out:,} left out, as their time repeats or is out of order"
    return text
