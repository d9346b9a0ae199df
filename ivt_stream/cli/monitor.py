"""`ivt-stream monitor`: the live page, for whatever streams a broker carries."""

import argparse
import re

from ivt_stream.config import Settings
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.config.monitor import MonitorSettings

SECTIONS = (MonitorSettings, BrokerSettings)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only settings."""


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream import loop
    from ivt_stream.monitor.server import serve

    def ready(url: str) -> None:
        # Output ends up in logs, so the token stays out of it. The page asks for it.
        print(re.sub(r"\?[^#]*", "", url), flush=True)

    loop.run(serve(settings, ready))
    return 0
