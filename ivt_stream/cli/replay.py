"""`ivt-stream replay`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ivt_stream.cli import streaming
from ivt_stream.cli.inputs import add_inputs, one_input, settings_for
from ivt_stream.config import Settings
from ivt_stream.config.files import FileSettings
from ivt_stream.config.geometry import GeometrySettings
from ivt_stream.config.service import ReplaySettings
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.sources.base import Source

SECTIONS = (ReplaySettings, FileSettings, GeometrySettings, *streaming.SECTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser, several=False)


def run(args: argparse.Namespace, settings: Settings) -> int:
    path = one_input(args)
    settings = settings_for(path, settings)
    return streaming.stream(settings, lambda: _source(path, settings))


def _source(path: Path, settings: Settings) -> "Source":
    from ivt_stream.formats.read.reader import open_table
    from ivt_stream.messages.state import SourceInfo
    from ivt_stream.sources.replay import Replay
    from ivt_stream.sources.schedule import looped

    table = open_table(path, settings)
    if settings.recording is None and len(names := table.recording_names()) > 1:
        raise UserError(
            f"{path} holds {len(names)} recordings; choose one with --recording: {', '.join(names)}"
        )
    recordings = table.recordings()
    recording = next(recordings)
    items = looped(recording.items) if settings.loop else recording.items()
    return Replay(items, SourceInfo("replay", recording.name, None), settings)
