"""Say in which file, or which of its recordings, a fault is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ivt_stream.errors import UserError


class _NamedError(UserError):
    """Its message says already where the fault is."""


@contextmanager
def naming(where: object) -> Iterator[None]:
    """Put the file's name before what is wrong with it."""
    try:
        yield
    except _NamedError:
        raise
    except UserError as error:
        raise _NamedError(f"{where}: {error}") from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        with naming(path), np.errstate(invalid="ignore", over="ignore"):
            yield
    except OSError as error:
        raise _NamedError(f"cannot read {path}: {error.strerror or error}") from None
