"""Run the monitor: an ordinary subscriber that relays what it hears to web pages."""

import asyncio
import errno
from collections.abc import Callable
from time import perf_counter
from urllib.parse import quote

from aiohttp import web

from ivt_stream.client import ALL_STREAMS, Client
from ivt_stream.config import Settings
from ivt_stream.config.hosts import is_loopback
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.monitor.access import Access
from ivt_stream.monitor.controls import Controls
from ivt_stream.monitor.relay import Relay
from ivt_stream.monitor.site import Site
from ivt_stream.mqtt.address import address_of

_TOPICS = ("info", "status", "aois", "gaze", "fixation", "quality", "study", "head")

#: When the monitor ends, the most time that it waits for a run's last status, and then for pages.
_LAST_STATUS_S, _LAST_FRAME_S = 1.0, 2.0


async def serve(settings: Settings, ready: Callable[[str], None]) -> None:
    """Run until cancelled. `ready` gets the page's address."""
    access, relay = Access(settings), Relay()
    # With the broker on another machine, gaze crosses the network even if the page does not.
    shared = access.shared or not is_loopback(address_of(settings).host)
    async with Client(settings, ALL_STREAMS, also=_TOPICS) as client:
        controls = Controls(settings, relay, client)
        facts = {"shared": shared, "trial_loss_limit": settings.monitor_trial_loss}
        site = Site(access, relay, controls, client, facts)
        runner = web.AppRunner(site.application(), access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        tasks = [asyncio.create_task(_relay(client, relay))]
        if shared:
            tasks.append(asyncio.create_task(controls.announce_sharing()))
        try:
            await _listen(runner, settings.monitor_host, settings.monitor_port)
            chosen = "stream" in settings.model_fields_set
            ready(str(access.url()) + (f"#stream={quote(settings.stream)}" if chosen else ""))
            # Unlike `gather`, this leaves the tasks running when the monitor is told to end.
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            await controls.close()
            await _tell_the_end(relay, site)
            await cancel(*tasks)
            await runner.cleanup()


async def _relay(client: Client, relay: Relay) -> None:
    async for message in client:
        relay.take(message, perf_counter())


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        if error.errno in (errno.EADDRINUSE, errno.EACCES):
            raise UserError(
                f"the monitor's port {port} is taken or reserved; give another --monitor-port"
            ) from None
        raise UserError(
            f"the monitor cannot listen on {host}; give --monitor-host an address of this machine"
        ) from None


async def _tell_the_end(relay: Relay, site: Site) -> None:
    """With --monitor, the monitor ends with the run, and pages must learn how that went."""
    if site.viewers:
        streams = relay.streams.values()
        await _wait_while(lambda: any(each.run.going_on for each in streams), _LAST_STATUS_S)
        ended_s = perf_counter()
        await _wait_while(
            lambda: any(viewer.summarised_s < ended_s for viewer in site.viewers), _LAST_FRAME_S
        )


async def _wait_while(condition: Callable[[], bool], at_most_s: float) -> None:
    deadline_s = perf_counter() + at_most_s
    while condition() and perf_counter() < deadline_s:
        await asyncio.sleep(0.02)
