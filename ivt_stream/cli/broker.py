"""`ivt-stream broker`"""

import argparse
import logging

from ivt_stream.config import Settings
from ivt_stream.config.broker import BrokerSettings

log = logging.getLogger(__name__)

SECTIONS = (BrokerSettings,)
WITHOUT = ("stream", "broker", "broker_ca_file", "broker_wait")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has only settings."""


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream import loop
    from ivt_stream.mqtt import embedded
    from ivt_stream.mqtt.address import address_of

    def ready(url: str) -> None:
        log.info("The broker is at %s. Ctrl-C stops it.", url)

    login = address_of(settings.model_copy(update={"broker": None, "broker_ca_file": None}))
    host, port = settings.broker_host, settings.broker_port
    loop.run(embedded.serve(host, port, login.username, login.password, ready))
    return 0
