"""`ivt-stream evaluate`: score the filter against the labels in files."""

import argparse
import logging
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ivt_stream.cli import inputs
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.analysis.reports import Report

SECTIONS = (FilterSettings, FileSettings, GeometrySettings)

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser, several=True)
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="SETTING=A,B",
        help="try each value and rank the results; repeat it to try all combinations",
    )
    parser.add_argument(
        "--exclude-calibration", action="store_true", help="leave Pro Lab's calibration unscored"
    )
    group = parser.add_argument_group("Saved evaluations")
    action = group.add_mutually_exclusive_group()
    action.add_argument("--save", type=Path, metavar="DIR", help="keep this evaluation there")
    action.add_argument("--list", type=Path, metavar="DIR", help="list those that are kept there")
    action.add_argument(
        "--compare",
        type=Path,
        nargs="+",
        metavar="SAVED",
        help="show saved files, or all in a folder, side by side",
    )
    group.add_argument("--name", help="what to save it as (the date and time)")


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.analysis import report_text, reports

    if args.name is not None and not args.save:
        raise UserError("--name is the name to save under; add --save DIR")
    if args.list or args.compare:
        if args.files or args.input or args.sweep:
            raise UserError("--list and --compare read saved evaluations, and take no other input")
        saved = _saved(args.compare or [args.list])
        if args.compare and len(saved) < 2:
            raise UserError("--compare needs at least two saved evaluations")
        as_text = report_text.comparison if args.compare else report_text.listing
        show(reports.as_json(saved) if args.json else as_text(saved))
        return 0

    # In `--sweep threshold=20,30 window=10,20` the second setting arrives among the files.
    more = [p for p in args.files if args.sweep and re.match(r"[\w-]+=", str(p)) and not p.exists()]
    args.files = [path for path in args.files if path not in more]
    if args.save:
        reports.check_place(args.save, args.name)
    batch = inputs.Batch(inputs.input_paths(args))
    report = score(batch, settings, [*args.sweep, *map(str, more)], args.exclude_calibration)
    if args.save:
        log.info("Saved as %s", reports.save(report, args.save, args.name))
    show(reports.as_json(report) if args.json else report_text.describe(report))
    return batch.finish()


def show(text: str) -> None:
    """As UTF-8, like every other result, whatever the system's encoding is."""
    sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def score(
    batch: inputs.Batch, settings: Settings, sweeps: Sequence[str], exclude_calibration: bool
) -> "Report":
    from ivt_stream.analysis.sweeps import candidates

    tried = candidates(settings, sweeps)

    from ivt_stream.analysis.evaluation import evaluate
    from ivt_stream.analysis.reports import make_report
    from ivt_stream.formats.read.reader import open_table

    scored, all_settings = {}, [candidate.settings for candidate in tried]

    def work(path: Path, progress: Callable[[float], None]) -> None:
        table = open_table(path, all_settings[0])
        scored[path] = evaluate(table, all_settings, exclude_calibration, progress)

    batch.each(work)
    return make_report(scored, tried, exclude_calibration)


def _saved(places: Sequence[Path]) -> dict[str, "Report"]:
    """By name. A folder gives its evaluations oldest first, and may hold other files too."""
    from ivt_stream.analysis.reports import load

    found: dict[Path, Report] = {}
    for place in places:
        if not place.is_dir():
            found[place] = load(place if place.exists() else Path(f"{place}.json"))
            continue
        inside = {}
        for path in sorted(place.glob("*.json")):
            try:
                inside[path] = load(path)
            except UserError as error:
                log.warning("Skipped: %s", error)
        if not inside:
            raise UserError(f"{place} holds no saved evaluation; make one with --save")
        found.update(sorted(inside.items(), key=lambda pair: pair[1].created))
    names = [path.name.removesuffix(".json") for path in found]
    unique = len(set(names)) == len(names)
    return dict(zip(names if unique else map(str, found), found.values(), strict=True))
