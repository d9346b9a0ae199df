"""What `demo`, `run` and `replay` share: the children, the warm engine and the service."""

import gc
import logging
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib import import_module
from typing import TYPE_CHECKING

from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.config.hosts import is_loopback
from ivt_stream.config.monitor import MonitorSettings
from ivt_stream.config.quality import QualitySettings
from ivt_stream.config.service import ServiceSettings
from ivt_stream.errors import UserError

if TYPE_CHECKING:
    from ivt_stream.sources.base import Source

log = logging.getLogger(__name__)

SECTIONS = (
    ServiceSettings,
    BrokerSettings,
    MonitorSettings,
    FilterSettings,
    AreaSettings,
    QualitySettings,
)


def leaves_machine(settings: Settings) -> bool:
    from ivt_stream.mqtt.address import address_of

    broker_host = address_of(settings).host if settings.broker else settings.broker_host
    monitor_shared = settings.monitor and settings.monitor_shared
    return not is_loopback(broker_host) or monitor_shared or settings.lsl


def stream(settings: Settings, make_source: Callable[[], "Source"], browser: bool = False) -> int:
    from ivt_stream import loop
    from ivt_stream.mqtt.address import address_of
    from ivt_stream.service.children import Child

    if settings.wait_for_session and settings.record is None:
        raise UserError("--wait-for-session is for recording; add --record FOLDER")
    if settings.lsl:
        from ivt_stream.outputs.lsl import import_pylsl

        import_pylsl()
    address = address_of(settings)
    with ExitStack() as stack:
        children: list[Child] = []

        def keep(child: Child) -> Child:
            children.append(stack.enter_context(closing(child)))
            return child

        # The children start while this process loads the engine.
        broker = monitor = None
        if settings.broker is None:
            where = settings.broker_host, settings.broker_port, address.username, address.password
            broker = keep(Child("embedded broker", "ivt_stream.mqtt.embedded:serve", *where))
        if settings.monitor:
            patient = settings.model_copy(update={"broker_wait": max(settings.broker_wait, 60)})
            monitor = keep(
                Child("monitor", "ivt_stream.monitor.server:serve", patient, modest=True)
            )
        source = make_source()

        from ivt_stream.engine import warm_up
        from ivt_stream.service.service import Service

        warm_up()
        if settings.record:
            import_module("ivt_stream.outputs.recording")  # It would hold up the event loop later.

        async def main() -> None:
            if broker:
                await broker.ready()
            service = await Service.open(source, settings, address, leaves_machine(settings))
            if monitor:
                log.info("The monitor is at %s", url := await monitor.ready())
                if browser:
                    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            # A sample must not wait 5 ms for another thread, nor for one long garbage collection.
            sys.setswitchinterval(0.0003)
            gc.freeze()
            gc.set_threshold(2000)
            await service.run([child.supervise for child in children])

        loop.run(main())
    return 0
