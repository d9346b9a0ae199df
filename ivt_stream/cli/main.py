"""The entry point: choose a command, load its settings, and report a user's mistake in one line.

A command's module has `SECTIONS`, the groups of settings that it takes as flags,
`add_arguments(parser)` and `run(args, settings)`, which returns the exit code. It imports Numba,
NumPy and Polars only inside `run`, so that help is quick.
"""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ivt_stream import __version__
from ivt_stream.errors import UserError

COMMANDS = {
    "demo": "stream a simulated participant and open the monitor",
    "run": "stream live from a Tobii Pro tracker",
    "replay": "stream a recorded file as if it were live",
    "classify": "find the events in files, offline",
    "evaluate": "score the filter against the labels in files",
    "plot": "draw a file's gaze, velocity and events",
    "convert": "write a file in the slim format",
    "listen": "print a stream's events",
    "mark": "send a marker to a stream",
    "monitor": "serve the live page for any broker",
    "broker": "run the embedded MQTT broker alone",
    "trackers": "list the Tobii Pro trackers that are found",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="ivt-stream", description="Tobii's I-VT fixation filter, live, over MQTT."
    )
    parser.add_argument("--version", action="version", version=f"ivt-stream {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    parser.parse_args(words[:1] or ["--help"])

    # Looking for garbage among the libraries' objects, as they load and again at exit, would take
    # a third of the time that a short command needs.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ivt_stream").setLevel(logging.INFO)
    try:
        return _run(words[0], words[1:])
    except UserError as error:
        print(f"ivt-stream: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader of stdout has left. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _run(name: str, words: list[str]) -> int:
    from ivt_stream.cli.flags import CommandParser

    command = import_module(f"ivt_stream.cli.{name}")
    parser = CommandParser(name, COMMANDS[name])
    command.add_arguments(parser)
    parser.add_settings(command.SECTIONS)
    args = parser.parse_intermixed_args(words)
    return int(command.run(args, parser.settings(args)))
