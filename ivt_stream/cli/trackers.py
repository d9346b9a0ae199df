"""`ivt-stream trackers`"""

import argparse

from ivt_stream.config import Settings
from ivt_stream.errors import UserError

SECTIONS = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.sources.tobii.device import choose, load_sdk

    sdk = load_sdk()
    try:
        found = sdk.find()
    except Exception as error:  # The SDK's errors share no base class.
        raise UserError(f"cannot look for trackers: {error}") from None
    for tracker in found or [choose(found, None)]:
        print(f"{tracker.serial}\t{tracker.model}\t{tracker.address}")
    return 0
