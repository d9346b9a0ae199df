"""An evaluation as one record: what `--json` prints and what `--save` keeps."""

import hashlib
import platform
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from ivt_stream import __version__
from ivt_stream.analysis.measures import Measures, Tally
from ivt_stream.analysis.sweeps import Candidate
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.errors import UserError
from ivt_stream.formats import runs
from ivt_stream.formats.write.output import whole_files

if TYPE_CHECKING:
    from ivt_stream.analysis.evaluation import Scored

FORMAT_VERSION = 1


class RecordingResult(Measures):
    recording: str
    labelled_by: list[str]


class FileResult(Measures):
    file: str
    recordings: list[RecordingResult]


class Result(Struct):
    swept: dict[str, Any]
    settings: dict[str, Any]
    pooled: Measures
    files: list[FileResult]


class Report(Struct):
    """`results` are ranked by pooled kappa. `inputs` has each file's SHA-256, once it is saved."""

    format_version: int
    created: str
    versions: dict[str, str]
    inputs: dict[str, str | None]
    results: list[Result]


def make_report(
    scored: Mapping[Path, Sequence["Scored"]], tried: Sequence[Candidate], exclude_calibration: bool
) -> Report:
    results = []
    for i, (swept, settings) in enumerate(tried):
        files, pooled = [], Tally()
        for path, recordings in scored.items():
            whole = sum((each.tallies[i] for each in recordings), Tally())
            parts = [
                RecordingResult(*_measures(each.tallies[i]), each.recording, each.labelled_by)
                for each in recordings
            ]
            files.append(FileResult(*_measures(whole), str(path), parts))
            pooled += whole
        reading = {*FileSettings.model_fields, *GeometrySettings.model_fields}
        values = settings.filter_values() | settings.model_dump(mode="json", include=reading)
        values["exclude_calibration"] = exclude_calibration
        results.append(Result(swept, values, Measures.of(pooled), files))
    results.sort(key=_rank)
    versions = {"ivt-stream": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numba", "numpy", "polars")}
    created = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
    return Report(FORMAT_VERSION, created, versions, dict.fromkeys(map(str, scored)), results)


def _measures(tally: Tally) -> tuple[Any, Any]:
    measures = Measures.of(tally)
    return measures.samples, measures.events


def _rank(result: Result) -> tuple[float, int]:
    samples = result.pooled.samples
    # Kappa has no value only where the agreement is perfect, on a single label.
    return -(1.0 if samples.kappa is None else samples.kappa), samples.differ


def as_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def check_place(folder: Path, name: str | None) -> None:
    """Refuse, before any work, what `save` could not do."""
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UserError(f"--name {name!r} may hold only letters, digits, '.', '-' and '_'")
    if folder.exists() and not folder.is_dir():
        raise UserError(f"--save needs a folder, and {folder} is a file")
    if name and (folder / f"{name}.json").exists():
        raise UserError(f"{folder} has an evaluation called {name} already; choose another --name")


def save(report: Report, folder: Path, name: str | None) -> Path:
    try:
        report.inputs = {file: _sha256(runs.samples_of(Path(file))) for file in report.inputs}
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot save in {folder}: {error.filename}: {error.strerror}") from None
    stem = name or re.sub("[-:]", "", report.created[:19])
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.json" for n in count(1))
    path = next(path for path in paths if not path.exists())
    with whole_files([path]) as (file,):
        file.write(as_json(report).encode() + b"\n")
    return path


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while data := file.read(2**20):
            digest.update(data)
    return digest.hexdigest()


class _Versioned(Struct):
    format_version: int


def load(path: Path) -> Report:
    try:
        data = path.read_bytes()
        if msgspec.json.decode(data, type=_Versioned).format_version > FORMAT_VERSION:
            raise UserError(f"{path} was saved in a newer format; update ivt-stream")
        report = msgspec.json.decode(data, type=Report)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not a saved evaluation ({error})") from None
    if not report.results:
        raise UserError(f"{path} is not a saved evaluation (it has no results)")
    return report
