"""`ivt-stream trackers`"""

import argparse
import logging

from ivt_stream.config import Settings
from ivt_stream.errors import UserError

log = logging.getLogger(__name__)

SECTIONS = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream import loop
    from ivt_stream.sources.tobii import discovery

    result = loop.run(discovery.search(discovery.require_bindings()))
    if result is None:
        return 130  # The user has pressed Ctrl-C.
    if not result.found:
        raise UserError(discovery.none_found(result))
    for problem in result.problems:
        log.warning("The list may not be complete, because %s", problem)
    for tracker in result.found:
        print(f"{tracker.serial}\t{tracker.model}\t{tracker.address}")
    return 0
