"""Tables on their way out: files that appear whole or not at all, and text that stays text."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from ivt_stream.errors import UserError

#: A spreadsheet runs a cell that begins like this as a formula, unless it is a number.
FORMULA_START = r"[=+\-@\t\r]"
NUMBER = r"[-+]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?|inf)"


def as_text(cells: pl.Expr) -> pl.Expr:
    """Users' text, with an apostrophe before what a spreadsheet would run."""
    runs = cells.str.contains(f"^{FORMULA_START}") & ~cells.str.contains(f"^{NUMBER}$")
    return pl.when(runs).then("'" + cells).otherwise(cells)


def series_as_text(cells: pl.Series) -> pl.Series:
    return cells.to_frame("text").select(text=as_text(pl.col("text"))).to_series().alias(cells.name)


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
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a regular file; give the output a file's name")
        if path.exists() and not force:
            raise UserError(f"{path} exists; add --force to replace it")
        if not path.parent.is_dir():
            raise UserError(f"cannot write {path}: the folder {path.parent} does not exist")


def _identity(path: Path) -> object:
    """The same for every name of one file, links and letter case included."""
    try:
        status = path.stat()
    except OSError:
        return os.path.normcase(path.resolve())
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
        if isinstance(error, BrokenPipeError) or not paths:
            raise
        raise UserError(f"cannot write {', '.join(map(str, paths))}: {error.strerror}") from None
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
