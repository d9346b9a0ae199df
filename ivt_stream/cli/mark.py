"""`ivt-stream mark`"""

import argparse

from ivt_stream.config import Settings
from ivt_stream.config.broker import BrokerSettings

SECTIONS = (BrokerSettings,)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", help="the marker's text")
    parser.add_argument("--time-us", type=float, help="its time on the stream's clock (now)")


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream import loop
    from ivt_stream.client import Client

    async def mark() -> int:
        async with Client(settings) as client:
            return (await client.mark(args.text, args.time_us)).time_us

    if (time_us := loop.run(mark())) is None:
        return 130
    print(time_us)
    return 0
