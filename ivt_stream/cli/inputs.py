"""What the commands on files share: their inputs, each one's settings, and the progress bar."""

import argparse
import glob
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.load import read_toml, validate
from ivt_stream.errors import UserError
from ivt_stream.formats import runs

_TABLE_ENDINGS = (".tsv", ".csv", ".txt", ".gazedata", ".xlsx", ".gz")
_REPORT_TABLES = ("trials.tsv", "areas.tsv", "fixations.tsv")
_FOLDERS_IN_A_NAME = 4

log = logging.getLogger(__name__)


def add_inputs(parser: argparse.ArgumentParser, several: bool) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE..." if several else "FILE",
        help="a recorded run's folder, or a table of gaze from Pro Lab, Tobii Studio, the Pro SDK, "
        "Titta, PyGaze, E-Prime, psychopy_tobii_controller or convert",
    )
    parser.add_argument(
        "--input", action="append", default=[], type=Path, metavar="FILE", help="the same as FILE"
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace outputs that exist")


def input_paths(args: argparse.Namespace) -> list[Path]:
    paths: dict[Path, None] = {}
    for path in (*args.input, *args.files):
        # Windows' shells leave patterns to the program.
        found = [] if _size(path) else sorted(glob.glob(str(path)))  # noqa: PTH207
        paths.update(dict.fromkeys(map(Path, found) if found else [path]))
    if not paths:
        raise UserError("name a file to read")
    return list(paths)


def one_input(args: argparse.Namespace) -> Path:
    path, *others = input_paths(args)
    if others:
        raise UserError(f"this command takes one file, not {len(others) + 1}")
    return path


def study_paths(args: argparse.Namespace) -> list[Path]:
    """As `input_paths`, with the recordings in a folder in place of that folder."""
    paths: dict[str, Path] = {}
    for given in input_paths(args):
        is_plain_folder = os.path.isdir(given) and not runs.run_folder(given)  # noqa: PTH112
        for path in _recordings_in(given) if is_plain_folder else [given]:
            # A recording that is named in two ways must not count twice.
            paths.setdefault(os.path.realpath(runs.samples_of(path)), path)
    return list(paths.values())


def _recordings_in(folder: Path) -> list[Path]:
    """Its recorded runs at any depth or, if it has none, its tables."""

    def refuse(error: OSError) -> None:
        raise UserError(f"cannot read the folder {error.filename}: {error.strerror}")

    found_runs, tables = [], list[Path]()
    for place, folders, files in os.walk(folder, onerror=refuse):
        if runs.SAMPLES in files and runs.FACTS in files:
            found_runs.append(Path(place))
            folders.clear()
            continue
        # Excel keeps a lock file, whose name begins with ~$, beside a table that is open.
        folders[:] = [name for name in folders if not name.startswith(".")]
        names = [name for name in files if not name.startswith((".", "~$"))]
        if "report.html" in names:
            names = [name for name in names if name not in _REPORT_TABLES]
        tables += [Path(place, name) for name in names if name.lower().endswith(_TABLE_ENDINGS)]
    if not (found_runs or tables):
        raise UserError(f"{folder} holds no recorded run and no table of gaze")
    if found_runs and tables:
        log.warning(
            "%s: only its recorded runs are read. To read a table such as %s too, name it.",
            folder,
            tables[0].name,
        )
    return sorted(found_runs or tables)


def unique_names(paths: Sequence[Path]) -> dict[Path, str]:
    """A name for each input: its own, or with as much of its path as tells it from the others."""
    choices = {}
    for path in paths:
        whole = Path(os.path.abspath(runs.run_folder(path) or path))  # noqa: PTH100
        name, folders = runs.name_of(path), whole.parts[1:-1]
        longer = ["_".join([*folders[-count:], name]) for count in range(1, len(folders) + 1)]
        choices[path] = [name, *longer[:_FOLDERS_IN_A_NAME], whole.name]
    names = {path: own.pop(0) for path, own in choices.items()}
    while True:
        # Windows and macOS take names that differ only in letter case for one.
        counts = Counter(name.casefold() for name in names.values())
        shared = [path for path, name in names.items() if counts[name.casefold()] > 1]
        if not shared:
            return names
        for number, path in enumerate(shared, 1):
            names[path] = choices[path].pop(0) if choices[path] else f"{names[path]}_{number}"


def protected(paths: Sequence[Path], args: argparse.Namespace) -> list[Path]:
    """The files that no output may replace, under any of their names."""
    files = [run / name for run in map(runs.run_folder, paths) if run for name in runs.FILES]
    return [*paths, *files, *filter(None, [args.config])]


def settings_for(path: Path, settings: Settings) -> Settings:
    """A recorded run starts from the filter and areas that it ran with, not from the defaults."""
    if (folder := runs.run_folder(path)) is None:
        return settings
    runs.check_version(path)
    if not (file := folder / runs.SETTINGS).exists():
        log.warning("%s is missing, so the run is classified with the default settings", file)
        return settings
    own = {*AreaSettings.model_fields, "distance_mm"}
    if "preset" not in settings.model_fields_set:
        own |= set(FilterSettings.model_fields)
    recorded = {
        key: value for key, value in read_toml(file, runs.MAX_SETTINGS_BYTES).items() if key in own
    }
    given = {key: getattr(settings, key) for key in settings.model_fields_set}
    origins = {key: f"{key} in {file}" for key in recorded.keys() - given.keys()}
    changed = sorted(given.keys() & (own | {"preset"}))
    log.info(
        "%s: using the run's own settings from %s%s",
        path,
        file.name,
        f", except for your {', '.join(changed)}" if changed else "",
    )
    return validate(Settings, recorded | given, origins)


class Batch:
    """Files under one progress bar. With several, a bad one is reported and the rest go on."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.problems: list[str] = []

    def each(self, work: Callable[[Path, Callable[[float], None]], None]) -> None:
        """`work` gets a path, and a function to tell the share of that file that is done."""
        sizes = [_size(runs.samples_of(path)) for path in self.paths]
        with _bar(sum(sizes)) as show:
            done = 0
            for path, size in zip(self.paths, sizes, strict=True):

                def progress(share: float, done: int = done, size: int = size) -> None:
                    show(done + int(share * size))

                try:
                    work(path, progress)
                except UserError as error:
                    if len(self.paths) == 1:
                        raise
                    self.problems.append(str(error))
                    log.error("ivt-stream: %s", error)
                done += size
                show(done)
        if len(self.problems) == len(self.paths):
            raise UserError(f"none of the {len(self.paths)} files gave a result")

    def finish(self) -> int:
        """The exit code."""
        if failed := len(self.problems):
            log.error("ivt-stream: %d of %d files were left out", failed, len(self.paths))
        return int(failed > 0)


@contextmanager
def _bar(total_bytes: int) -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    bar = tqdm(total=total_bytes, unit="B", unit_scale=True, leave=False)
    with bar, logging_redirect_tqdm():
        yield lambda done: bar.update(done - bar.n)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
