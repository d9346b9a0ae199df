"""One run, from opening its source to delivering its last event."""

import asyncio
import gc
import logging
import secrets
import sys
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from ivt_stream.config import FilterSettings, Settings
from ivt_stream.config.areas import AreaSettings, as_tables
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel, in_thread
from ivt_stream.messages.control import Aois
from ivt_stream.mqtt import claim
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.link import Incoming, first_link
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.samples import Setup
from ivt_stream.service.control import Control
from ivt_stream.service.pipeline import Pipeline
from ivt_stream.service.reporter import Reporter
from ivt_stream.sources.base import Source

log = logging.getLogger(__name__)

#: After Ctrl-C, a broker that takes no event for this long is given up.
_HURRIED_DRAIN_S = 5.0
#: Of two services that took one name in the same moment, the later leaves within this time.
_YIELD_S = 3.0


class Service:
    @classmethod
    async def open(
        cls, source: Source, settings: Settings, address: Address, shared: bool = False
    ) -> "Service":
        """Raises `UserError` if the run cannot start. It publishes and writes nothing."""
        service = cls(source, await source.open(), settings, address, shared)
        await claim.check_free(address, settings.stream, settings.broker_wait)
        return service

    def __init__(
        self, source: Source, setup: Setup, settings: Settings, address: Address, shared: bool
    ) -> None:
        self._source, self._settings = source, settings
        # Sorts by the time of the start.
        now_s = time.time()
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(now_s))
        run_id = f"{stamp}{int(now_s % 1 * 1000):03}Z-{secrets.token_hex(2)}"
        self.publisher = Publisher(address, settings.stream, run_id, settings.history_events)
        self.pipeline = Pipeline(setup, settings, self.publisher)
        self._control = Control(self.pipeline, self.publisher, source)
        self._reporter = Reporter(
            settings, source, self.pipeline, self._control, self.publisher, shared
        )
        self.pipeline.changed = self.publisher.on_connect = self._reporter.report
        self.publisher.receive = self._receive
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._tasks: list[asyncio.Task[None]] = []
        self._began_s, self._yielded = time.monotonic(), False

    async def run(self, *chores: Coroutine[Any, Any, None]) -> None:
        """Cancelling ends the run in good order, and cancelling again ends it at once. Raises
        `UserError` if an event or a part of the recording is lost."""
        for chore in chores:
            self._start(chore)
        settings, publisher, pipeline = self._settings, self.publisher, self.pipeline
        link = await first_link(publisher.connect, settings.broker_wait)
        try:
            self._start_recording()
        except UserError:
            link.close()
            raise
        log.info("Publishing ivt/%s/# on %s", settings.stream, publisher.address)
        # A sample must not wait 5 ms for another thread, nor for one long garbage collection.
        sys.setswitchinterval(0.0003)
        gc.freeze()
        gc.set_threshold(2000)
        # A bug in a callback would otherwise be logged, and the run go on with samples missing.
        asyncio.get_running_loop().set_exception_handler(self._on_loop_error)
        self._began_s = time.monotonic()
        try:
            self._start(publisher.run(link))
            await asyncio.sleep(0)
            publisher.state(Aois(as_tables(settings.aois)))
            self._start(self._control.run())
            self._start(self._reporter.run())
            interrupted = await self._stream()
            pipeline.finish()
            pipeline.state, pipeline.detail = "finished", None
            if pipeline.recorder:
                pipeline.recorder.write_soon()
            if not self._yielded:
                with suppress(asyncio.CancelledError):
                    await self._deliver(_HURRIED_DRAIN_S if interrupted else settings.drain_timeout)
            publisher.close()
        finally:
            await cancel(*self._tasks)
            if pipeline.recorder:
                try:
                    await in_thread(pipeline.recorder.close)
                except UserError as error:
                    self._fail(error)
                except asyncio.CancelledError:
                    self._fail(UserError("stopped before the recording's end was written"))
        self._conclude()

    async def _stream(self) -> bool:
        """Returns whether the user interrupted it."""
        feeding = self._start(self._source.run(self.pipeline))
        limit_s = self._settings.seconds
        if limit_s is not None:
            limit_s += self._settings.start_after
        try:
            ends: list[asyncio.Future[Any]] = [feeding, self._failure]
            await asyncio.wait(ends, timeout=limit_s, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            return True
        finally:
            with suppress(asyncio.CancelledError):
                await cancel(feeding)
        return False

    async def _deliver(self, patience_s: float) -> None:
        publisher = self.publisher
        moved_s, delivered, announced = time.monotonic(), publisher.delivered_seq, False
        if not publisher.connected:
            log.warning("Waiting up to %g s for the broker. Ctrl-C gives up.", patience_s)
        while (now_s := time.monotonic()) - moved_s < patience_s:
            if publisher.delivered_seq > delivered:
                moved_s, delivered = now_s, publisher.delivered_seq
            if publisher.idle:
                moved_s = now_s
                if not announced:
                    announced, publisher.busy_until = True, max(publisher.busy_until, now_s)
                    self._reporter.report()
                elif now_s >= publisher.busy_until + self._settings.linger:
                    return
            await asyncio.sleep(0.01)

    def _conclude(self) -> None:
        publisher = self.publisher
        missing = publisher.undelivered + publisher.counters["events_lost"]
        if missing and not self._yielded:
            kept = " They are in the recording." if self.pipeline.recorder else ""
            self._fail(
                UserError(f"{missing} events were not delivered to {publisher.address}.{kept}")
            )
        if self._failure.done():
            raise self._failure.result()
        samples = self.pipeline.engine.counters["samples"]
        log.info("Finished: %d samples, %d events.", samples, publisher.history.next_seq)

    def _start_recording(self) -> None:
        settings, run_id = self._settings, self.publisher.run_id
        if settings.record is None:
            return
        from ivt_stream.service.recorder import Recorder  # Polars takes a while to import.

        kept = {*FilterSettings.model_fields, *AreaSettings.model_fields}
        self.pipeline.recorder = recorder = Recorder(
            settings.record.expanduser() / f"{settings.stream}-{run_id}",
            self.pipeline.engine.setup,
            self._source.info,
            settings.model_dump(include=kept, exclude_none=True),
            stream=settings.stream,
            run_id=run_id,
        )
        log.info("Recording into %s", recorder.folder)

    def _receive(self, incoming: Incoming) -> None:
        if "/control/" in incoming.topic:
            self._control.receive(incoming)
        elif not incoming.retained and (status := claim.read_status(incoming)):
            ours = self.publisher.run_id
            if status.live and status.run_id != ours:
                self._reporter.rival_s = now_s = time.monotonic()
                if status.run_id < ours and now_s - self._began_s < _YIELD_S:
                    self._yielded = True
                    self.publisher.close()
                    self._fail(claim.name_taken(self._settings.stream, self.publisher.address))
            elif status.state == "offline":
                self._reporter.report()  # The will of an earlier connection came late.

    def _start(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        task.add_done_callback(lambda _: self._fail(None if task.cancelled() else task.exception()))
        self._tasks.append(task)
        return task

    def _fail(self, error: BaseException | None) -> None:
        if error and not self._failure.done():
            self._failure.set_result(error)
        elif isinstance(error, UserError):
            log.error("ivt-stream: %s", error)

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if "exception" in context and "future" not in context:
            self._fail(context["exception"])
        else:
            loop.default_exception_handler(context)
