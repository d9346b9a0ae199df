"""What the one seam into aiomqtt saves: a message through `Link`, beside aiomqtt's own calls.

Each message goes to Mosquitto and back to its sender. The two ways take turns, with a pause before
each message, as events have.
"""

import asyncio
import socket
from time import perf_counter

import aiomqtt
import numpy as np

from benchmarks.report import Row, main
from ivt_stream import loop
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.link import Link
from tools.support.programs import Mosquitto

PAYLOAD = b"x" * 300


async def journeys_ms(port, count):
    arrivals = asyncio.Queue()
    link = Link(Address("127.0.0.1", port), lambda _: arrivals.put_nowait(perf_counter()))
    await link.open([("link", 1)])
    no_delay = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", port, socket_options=no_delay) as client:
        await client.subscribe("public", 1)

        async def receive():
            async for _ in client.messages:
                arrivals.put_nowait(perf_counter())

        async def journey_ms(send):
            await asyncio.sleep(0.005)
            sent_s, sending = perf_counter(), send()
            arrived_s = await arrivals.get()
            if isinstance(sending, asyncio.Task):
                await sending
            return (arrived_s - sent_s) * 1000

        receiving = asyncio.create_task(receive())
        ways = (
            lambda: link.send("link", PAYLOAD),
            lambda: asyncio.create_task(client.publish("public", PAYLOAD, 1)),
        )
        taken = [await journey_ms(send) for _ in range(count) for send in ways]
        await loop.cancel(receiving)
    link.close()
    return np.median(taken[0::2]), np.median(taken[1::2])


def measure(quick):
    with Mosquitto() as broker:
        ours, public = loop.run(journeys_ms(broker.port, 300 if quick else 2000))
    yield Row(
        "An event to Mosquitto and back, p50",
        f"{ours:.3f} ms",
        f"aiomqtt's own `publish` and `messages`: {public:.3f} ms",
        "the seam must save over 0.1 ms",
        bool(public - ours > 0.1),
    )


if __name__ == "__main__":
    main(measure)
