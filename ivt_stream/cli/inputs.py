"""What the commands on files share: their inputs, each one's settings, and the progress bar."""

import argparse
import glob
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.load import read_toml, validate
from ivt_stream.errors import UserError
from ivt_stream.formats import runs

log = logging.getLogger(__name__)


def add_inputs(parser: argparse.ArgumentParser, several: bool) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE..." if several else "FILE",
        help="a Pro Lab export, an SDK dump, a slim table or a recorded run's folder",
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


def protected(args: argparse.Namespace) -> list[Path]:
    """The files that no output may replace."""
    paths = [*input_paths(args), *filter(None, [args.config])]
    names = (runs.SAMPLES, runs.SETTINGS, runs.EVENTS, runs.FACTS)
    return paths + [run / name for run in map(runs.run_folder, paths) if run for name in names]


def settings_for(path: Path, settings: Settings) -> Settings:
    """A recorded run starts from the filter and areas that it ran with, not from the defaults."""
    if (folder := runs.run_folder(path)) is None:
        return settings
    runs.check_version(path)
    if not (file := folder / runs.SETTINGS).exists():
        log.warning("%s is missing, so the run is classified with the default settings", file)
        return settings
    own = set(AreaSettings.model_fields)
    if "preset" not in settings.model_fields_set:
        own |= set(FilterSettings.model_fields)
    recorded = {key: value for key, value in read_toml(file).items() if key in own}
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
        self._paths = paths
        self.failed = 0

    def each(self, work: Callable[[Path, Callable[[float], None]], None]) -> None:
        """`work` gets a path, and a function to tell the share of that file that is done."""
        sizes = [_size(runs.samples_of(path)) for path in self._paths]
        with _bar(sum(sizes)) as show:
            done = 0
            for path, size in zip(self._paths, sizes, strict=True):

                def progress(share: float, done: int = done, size: int = size) -> None:
                    show(done + int(share * size))

                try:
                    work(path, progress)
                except UserError as error:
                    if len(self._paths) == 1:
                        raise
                    self.failed += 1
                    log.error("ivt-stream: %s", error)
                done += size
                show(done)
        if self.failed == len(self._paths):
            raise UserError(f"none of the {self.failed} files gave a result")

    def finish(self) -> int:
        """The exit code."""
        if self.failed:
            log.error("ivt-stream: %d of %d files were left out", self.failed, len(self._paths))
        return int(self.failed > 0)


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
