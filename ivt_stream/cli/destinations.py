"""Where a batch's results go: one file for all inputs, a file for each in a folder, or stdout."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ivt_stream.cli.inputs import protected, unique_names
from ivt_stream.errors import UserError
from ivt_stream.formats.write.output import check_outputs, make_folder, whole_files


class Destinations:
    """`wanted` has each result's destination as the user typed it. Refuses bad ones at once."""

    def __init__(
        self,
        wanted: Mapping[str, str],
        endings: Mapping[str, str],
        paths: Sequence[Path],
        args: argparse.Namespace,
    ) -> None:
        self._printed = [name for name, text in wanted.items() if text == "-"]
        self._shared: dict[str, Path] = {}
        self._own: dict[Path, dict[str, Path]] = {path: {} for path in paths}
        names = unique_names(paths)
        for name, text in wanted.items():
            if not text:
                raise UserError(f"--{name} is empty; give it a file's name")
            if is_folder(text):
                make_folder(Path(text))
                for path, own in self._own.items():
                    own[name] = Path(text, names[path] + endings[name])
            elif text != "-":
                self._shared[name] = Path(text)
        own_files = [file for own in self._own.values() for file in own.values()]
        check_outputs([*self._shared.values(), *own_files], protected(paths, args), args.force)
        self.pooled = frozenset([*self._printed, *self._shared] if len(paths) > 1 else [])
        self._files: dict[str, BinaryIO] = {}

    @contextmanager
    def open(self) -> Iterator[None]:
        """Nothing is printed, and no shared file appears, unless this ends well."""
        with ExitStack() as stack:
            for name in self._printed:
                self._files[name] = stack.enter_context(tempfile.TemporaryFile())
            with whole_files(list(self._shared.values())) as files:
                self._files.update(zip(self._shared, files, strict=True))
                yield
            for name in self._printed:
                self._files[name].seek(0)
                shutil.copyfileobj(self._files[name], sys.stdout.buffer)
                sys.stdout.buffer.flush()

    @contextmanager
    def files_for(self, path: Path) -> Iterator[dict[str, BinaryIO]]:
        """An input that fails leaves nothing behind, in the shared files either."""
        ends = {name: file.tell() for name, file in self._files.items()}
        own = self._own[path]
        try:
            with whole_files(list(own.values())) as files:
                yield self._files | dict(zip(own, files, strict=True))
        except UserError:
            for name, file in self._files.items():
                file.seek(ends[name])
                file.truncate()
            raise


def is_folder(text: str) -> bool:
    return text.endswith(("/", os.sep)) or os.path.isdir(text)  # noqa: PTH112
