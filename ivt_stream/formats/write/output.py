"""Tables on their way out: files that appear whole or not at all, and text that stays text."""

import io
import os
import secrets
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, get_args

import polars as pl

from ivt_stream.errors import UserError, reader_has_left
from ivt_stream.formats import runs

#: A spreadsheet runs a cell that begins like this as a formula, unless it is a number.
FORMULA_START = r"[=+\-@\t\r]"
NUMBER = r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|inf)"


def as_text(cells: pl.Expr) -> pl.Expr:
    """Users' text, with an apostrophe before what a spreadsheet would run. Text that looks guarded
    already gets one too, so that a reader can always take one away."""
    risky = cells.str.contains(f"^'*{FORMULA_START}") & ~cells.str.contains(f"^{NUMBER}$")
    return pl.when(risky).then("'" + cells).otherwise(cells)


def frame_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(as_text(pl.col(pl.String)).name.keep())


def series_as_text(cells: pl.Series) -> pl.Series:
    return cells.to_frame("text").select(text=as_text(pl.col("text"))).to_series().alias(cells.name)


def dtype_of(annotation: Any) -> type[pl.DataType]:
    """The type of column for a field. What is no number or truth value is text."""
    kinds = (annotation, *get_args(annotation))
    known = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
    return next((dtype for kind, dtype in known.items() if kind in kinds), pl.String)


def write_rows(rows: pl.DataFrame, file: BinaryIO, **options: Any) -> None:
    """Through memory, so that the file's own buffering and errors apply."""
    text = io.BytesIO()
    rows.write_csv(text, separator="\t", **options)
    file.write(text.getbuffer())


def check_outputs(outputs: Sequence[Path], inputs: Iterable[Path], force: bool) -> None:
    """Refuse, before any work, a path that must not or cannot be written."""
    taken = {_identity(path) for path in inputs}
    seen = set()
    for path in outputs:
        identity = _identity(path)
        if identity in taken:
            raise UserError(f"{path} is an input, and is never replaced; choose another output")
        if identity in seen:
            raise UserError(f"two outputs would be written to {path}; give each its own name")
        seen.add(identity)
        try:
            _check_place(path, force)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None


def _check_place(path: Path, force: bool) -> None:
    try:
        is_file = stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        if not path.parent.is_dir():
            raise UserError(
                f"cannot write {path}: the folder {path.parent} does not exist"
            ) from None
        is_file = None
    target = path.resolve()
    if target.name.lower() in runs.FILES and target.with_name(runs.FACTS).is_file():
        raise UserError(f"{path} belongs to a recorded run, and is never replaced; choose another")
    if is_file is False:
        raise UserError(f"{path} is not a regular file; give the output a file's name")
    if is_file and not force:
        raise UserError(f"{path} exists; add --force to replace it")


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the folder {path}: {error.strerror}") from None


def _identity(path: Path) -> object:
    """The same for every name of one file, links and letter case included."""
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path.resolve())


@contextmanager
def whole_files(paths: Sequence[Path]) -> Iterator[list[BinaryIO]]:
    """Open files that take their names only once all of them are complete."""
    targets = [path.resolve() for path in paths]
    drafts = [path.with_name(f".{secrets.token_hex(6)}.part") for path in targets]
    try:
        with ExitStack() as stack:
            files: list[BinaryIO] = [stack.enter_context(draft.open("xb")) for draft in drafts]
            for draft, path in zip(drafts, targets, strict=True):
                if path.exists():
                    # Gaze is personal data: a file that was private stays so.
                    draft.chmod(path.stat().st_mode)
            yield files
        for draft, path in zip(drafts, targets, strict=True):
            draft.replace(path)
    except OSError as error:
        if reader_has_left(error) or not paths:
            raise
        raise UserError(f"cannot write {', '.join(map(str, paths))}: {error.strerror}") from None
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
