"""The entry point: choose a command, load its settings, and report a user's mistake in one line.

A command's module has `SECTIONS`, the groups of settings that it takes as flags,
`add_arguments(parser)` and `run(args, settings)`, which returns the exit code. `WITHOUT` may name
settings of those groups that would do nothing in it. It imports Numba, NumPy and Polars only inside
`run`, so that help is quick.
"""

import argparse
import atexit
import errno
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from ivt_stream import __version__
from ivt_stream.errors import UserError, reader_has_left
from ivt_stream.signals import on_stop_signals

COMMANDS = {
    "demo": "stream a simulated participant and open the monitor",
    "run": "stream live from a Tobii Pro tracker",
    "replay": "stream a recorded file as if it were live",
    "classify": "find the events in files, offline",
    "report": "turn a study's recordings into tables for statistics",
    "methods": "print a paragraph for a methods section",
    "evaluate": "score the filter against the labels in files",
    "plot": "draw a file's gaze, velocity and events",
    "convert": "write a file in the slim format",
    "listen": "print a stream's events",
    "mark": "send a marker to a stream",
    "monitor": "serve the live page for any broker",
    "broker": "run the embedded MQTT broker alone",
    "trackers": "list the Tobii Pro trackers that are found",
    "doctor": "check this computer and its tracker",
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
    if sys.stdout is None:
        # It was closed. What is written to this file fails, and is reported like any other write.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    try:
        with on_stop_signals(_stop):
            code = _run(words[0], words[1:])
        sys.stdout.flush()
        return code
    except UserError as error:
        return _refuse(str(error))
    except _Stopped as stopped:
        return 128 + stopped.number
    except KeyboardInterrupt:  # Polars raises its own.
        return 128 + signal.SIGINT
    except OSError as error:
        return _report_system_error(error)


class _Stopped(KeyboardInterrupt):
    """Raised for every signal to stop, so that each command cleans up as it does for Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, _: object) -> None:
    raise _Stopped(number)


def _refuse(text: str) -> int:
    print(f"ivt-stream: {text}", file=sys.stderr)
    return 1


def _report_system_error(error: OSError) -> int:
    if error.filename is not None:
        return _refuse(f"{error.filename}: {error.strerror}")
    with suppress(OSError):
        sys.stdout.flush()
    # Python would complain again when it flushes at exit.
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if reader_has_left(error):
        return 0
    if error.errno == errno.EBADF:
        return _refuse("cannot write the result, as standard output is closed")
    if error.errno in (errno.ENOSPC, errno.EFBIG, errno.EIO):
        return _refuse(f"cannot write the result: {error.strerror}")
    raise error


def _run(name: str, words: list[str]) -> int:
    from ivt_stream.cli.flags import CommandParser

    command = import_module(f"ivt_stream.cli.{name}")
    parser = CommandParser(name, COMMANDS[name])
    command.add_arguments(parser)
    parser.add_settings(command.SECTIONS, getattr(command, "WITHOUT", ()))
    args = parser.parse_intermixed_args(words)
    return int(command.run(args, parser.settings(args)))
