"""The folder that `--record` writes for a run, as far as reading its samples needs to know it."""

from pathlib import Path

import msgspec

from ivt_stream.errors import UserError

RUN_VERSION = 2
SAMPLES, SETTINGS, EVENTS, FACTS = "samples.tsv", "settings.toml", "events.jsonl", "run.json"
NOTES = "notes.jsonl"

#: The plain tables, which are for people and their programs. Nothing of ours reads them.
TABLES = ("markers", "areas", "trials", "trial_variables", "validations", "calibrations", "clock")

#: The files that grow during a run, and all of its files.
GROWING_FILES = (SAMPLES, NOTES, EVENTS, *(f"{table}.tsv" for table in TABLES))
FILES = (*GROWING_FILES, SETTINGS, FACTS)

#: Written out again, the areas of the largest config file take several times its size.
MAX_SETTINGS_BYTES = 64 * 2**20


class _Facts(msgspec.Struct):
    format_version: int


def samples_of(path: Path) -> Path:
    """The table that a user means by `path`, which may be a run's folder."""
    try:
        return path / SAMPLES if (path / SAMPLES).is_file() else path
    except OSError:
        return path


def run_folder(path: Path) -> Path | None:
    """The recorded run that `path` is, or is the samples of."""
    samples = samples_of(path)
    recorded = samples.name == SAMPLES and samples.with_name(FACTS).is_file()
    return samples.parent if recorded else None


def name_of(path: Path) -> str:
    """What a recording is called whose table does not name it."""
    folder = run_folder(path)
    return (folder.resolve().name if folder else "") or Path(path.name.removesuffix(".gz")).stem


def version_of(folder: Path) -> int:
    try:
        return msgspec.json.decode((folder / FACTS).read_bytes(), type=_Facts).format_version
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(
            f"the {FACTS} beside it is damaged ({error}); move that away to read the samples alone"
        ) from None


def check_version(path: Path) -> None:
    if (folder := run_folder(path)) and (version := version_of(folder)) > RUN_VERSION:
        raise UserError(
            f"it was recorded in format version {version}, and this ivt-stream reads version "
            f"{RUN_VERSION}; update ivt-stream"
        )
