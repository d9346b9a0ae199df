"""`ivt-stream report`: a study's tables for statistics, and a page to look at."""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ivt_stream.cli import inputs
from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.config.report import ReportSettings
from ivt_stream.errors import UserError
from ivt_stream.formats import runs

if TYPE_CHECKING:
    from ivt_stream.analysis.study.sessions import Session

SECTIONS = (ReportSettings, FilterSettings, FileSettings, GeometrySettings)
WITHOUT = ("early_onsets",)

Kept = TypeVar("Kept")

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser, several=True)
    parser.add_argument(
        "--output", required=True, type=Path, metavar="DIR", help="the folder to write into"
    )
    inputs.add_force(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.analysis.study.study import FILES, part_of, write_report
    from ivt_stream.formats.write.output import check_outputs, make_folder, whole_files

    paths = inputs.study_paths(args)
    outputs = [args.output / name for name in FILES]
    make_folder(args.output)
    check_outputs(outputs, inputs.protected(paths, args), args.force)
    batch = inputs.Batch(paths)
    parts = measure_all(batch, settings, part_of)
    with whole_files(outputs) as files:
        write_report(parts, settings, batch.problems, files)
    log.info("Wrote %s in %s", ", ".join(FILES), args.output)
    return batch.finish()


def measure_all(
    batch: inputs.Batch, settings: Settings, keep: Callable[["Session"], Kept]
) -> list[Kept]:
    """What `keep` makes of each session. An input that fails gives nothing at all."""
    from ivt_stream.analysis.study.sessions import sessions_of
    from ivt_stream.formats.read.reader import naming, open_table

    if settings.trial_end and not settings.trial_start:
        raise UserError("--trial-end needs --trial-start, for the markers that start a trial")
    names, kept = inputs.unique_names(batch.paths), list[Kept]()

    def work(path: Path, progress: Callable[[float], None]) -> None:
        found = []
        for recording in open_table(path, inputs.settings_for(path, settings)).recordings():
            name = names[path] if recording.name == runs.name_of(path) else recording.name
            with naming(recording.place):
                found += [keep(session) for session in sessions_of(recording, name, progress)]
        kept.extend(found)
        log.info("%s: done (%d of %d)", path, batch.paths.index(path) + 1, len(batch.paths))

    batch.each(work)
    return kept
