"""The folder that `--record` writes for a run, as far as reading its samples needs to know it."""

from pathlib import Path

import msgspec

from ivt_stream.errors import UserError

RUN_VERSION = 1
SAMPLES, SETTINGS, EVENTS, FACTS = "samples.tsv", "settings.toml", "events.jsonl", "run.json"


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
    return (folder.resolve().name if folder else "") or path.stem


def check_version(path: Path) -> None:
    if (folder := run_folder(path)) is None:
        return
    try:
        version = msgspec.json.decode((folder / FACTS).read_bytes(), type=_Facts).format_version
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(
            f"the {FACTS} beside it is damaged ({error}); move that away to read the samples alone"
        ) from None
    if version > RUN_VERSION:
        raise UserError(
            f"it was recorded in format version {version}, and this ivt-stream reads version "
            f"{RUN_VERSION}; update ivt-stream"
        )
