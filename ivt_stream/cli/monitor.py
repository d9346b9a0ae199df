"""`ivt-stream monitor`: the live page, for whatever streams a broker carries."""

import argparse

from ivt_stream.config import Settings
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.config.monitor import MonitorSettings

SECTIONS = (MonitorSettings, BrokerSettings)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only settings."""


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream import loop
    from ivt_stream.monitor.server import serve

    loop.run(serve(settings, lambda url: print(url, flush=True)))
    return 0
