"""One run, from opening its source to delivering its last event."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

from ivt_stream.clock import sortable_id
from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.claim import Witness
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.outputs.base import Output
from ivt_stream.pipeline import Pipeline
from ivt_stream.service.assembly import Assembly
from ivt_stream.sources.base import Source

log = logging.getLogger(__name__)

#: After Ctrl-C, a broker that takes no event for this long is given up.
_HURRIED_DRAIN_S = 5.0

_FAILED = "The service failed"

Chore = Callable[[], Coroutine[Any, Any, None]]


class Service:
    @classmethod
    async def open(
        cls, source: Source, settings: Settings, address: Address, shared: bool = False
    ) -> "Service":
        """Raises `UserError` if the run cannot start. It publishes and writes nothing."""
        pipeline = Pipeline(await source.open(), settings, trace=bool(settings.gaze_interval_ms))
        publisher = Publisher(address, settings.stream, sortable_id(), settings.history_events)
        witness = Witness(address, settings.stream, publisher.run_id)
        await witness.open(settings.broker_wait)
        try:
            await witness.check_free()
        except BaseException:
            witness.close()
            raise
        return cls(source, pipeline, publisher, witness, settings, shared)

    def __init__(
        self,
        source: Source,
        pipeline: Pipeline,
        publisher: Publisher,
        witness: Witness,
        settings: Settings,
        shared: bool,
    ) -> None:
        self._source, self._pipeline, self._settings = source, pipeline, settings
        self._publisher, self._witness, self._shared = publisher, witness, shared
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        #: What subscribers are told of a bad end. The error itself may name a path.
        self._trouble: str | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._checks: list[asyncio.Task[None]] = []

    async def run(self, chores: Sequence[Chore] = ()) -> None:
        """Cancelling ends the run in good order, and cancelling again ends it at once. Raises
        `UserError` if an event or a part of the recording is lost."""
        publisher = self._publisher
        try:
            for chore in chores:
                self._start(chore())
            await publisher.connect(self._settings.broker_wait)
            parts = Assembly(self._source, self._pipeline, publisher, self._settings, self._shared)
        except BaseException:
            publisher.close()
            await self._stop()
            raise
        try:
            interrupted = await self._stream(parts)
            await self._finish(parts, _HURRIED_DRAIN_S if interrupted else None)
            publisher.close()
        finally:
            await self._stop()
        self._conclude()

    async def _stream(self, parts: Assembly) -> bool:
        """Returns whether the user interrupted it."""
        limit_s = self._settings.seconds
        if limit_s is not None:
            limit_s += self._settings.start_after
        feeding = self._start(self._feed(parts), "The source failed")
        try:
            ends: list[asyncio.Future[Any]] = [feeding, self._failure]
            await asyncio.wait(ends, timeout=limit_s, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            return True
        finally:
            # The tracker must leave its calibration while it is still connected.
            with suppress(asyncio.CancelledError):
                await asyncio.wait([self._start(parts.procedures.abandon())])
            with suppress(asyncio.CancelledError):
                await cancel(feeding)
        return False

    async def _feed(self, parts: Assembly) -> None:
        publisher, control = self._publisher, parts.control
        self._start(publisher.run())
        parts.reporter.report()
        parts.flow.begin()
        for chore in (control.admit, control.serve, control.serve_procedures):
            self._start(chore())
        for chore in (parts.orders.watch_owners, parts.reporter.run, parts.reporter.report_head):
            self._start(chore())
        await self._witness.check_status_arrives()
        self._checks.append(self._start(self._witness.check_events_arrive()))
        log.info("Publishing ivt/%s/# on %s", publisher.stream, publisher.address)
        # A bug in a callback would otherwise be logged, and the run go on with samples missing.
        asyncio.get_running_loop().set_exception_handler(self._on_loop_error)
        await self._source.run(parts.inlet)

    async def _finish(self, parts: Assembly, patience_s: float | None) -> None:
        try:
            parts.flow.finish()
        finally:
            try:
                await asyncio.gather(*map(self._close, parts.outputs))
            except asyncio.CancelledError:
                self._fail(UserError("stopped before everything was written"), "It was cut short")
                patience_s = 0
        if not self._publisher.yielded:
            with suppress(asyncio.CancelledError):
                parts.reporter.finish(self._trouble)
                patience_s = self._settings.drain_timeout if patience_s is None else patience_s
                await self._deliver(parts.reporter.report, patience_s)

    async def _deliver(self, report: Callable[[], None], patience_s: float) -> None:
        publisher = self._publisher
        moved_s, delivered, announced_s = perf_counter(), publisher.delivered_seq, None
        if not publisher.connected:
            log.warning("Waiting up to %g s for the broker. Ctrl-C gives up.", patience_s)
        while (now_s := perf_counter()) - moved_s < patience_s and not publisher.yielded:
            if publisher.delivered_seq > delivered:
                moved_s, delivered = now_s, publisher.delivered_seq
            if publisher.idle:
                moved_s = now_s
                if announced_s is None:
                    announced_s = now_s
                    report()
                elif now_s >= max(announced_s, publisher.busy_until) + self._settings.linger:
                    if self._checks and delivered:
                        await asyncio.wait(self._checks, timeout=_HURRIED_DRAIN_S)
                    return
            await asyncio.sleep(0.01)

    def _conclude(self) -> None:
        publisher = self._publisher
        missing = publisher.undelivered + publisher.counters["events_lost"]
        if missing and not publisher.yielded:
            has_all = self._settings.record and not self._failure.done()
            kept = " The recording lacks none." if has_all else ""
            self._fail(
                UserError(f"{missing} events were not delivered to {publisher.address}.{kept}")
            )
        if self._failure.done():
            raise self._failure.result()
        samples = self._pipeline.engine.counters["samples"]
        log.info("Finished: %d samples, %d events.", samples, publisher.history.next_seq)

    async def _stop(self) -> None:
        self._witness.close()
        await cancel(*self._tasks)

    async def _close(self, output: Output) -> None:
        try:
            await output.close()
        except Exception as error:
            self._fail(error, output.alarms[0].text if output.alarms else _FAILED)

    def _start(self, work: Coroutine[Any, Any, None], trouble: str = _FAILED) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        task.add_done_callback(
            lambda _: self._fail(None if task.cancelled() else task.exception(), trouble)
        )
        self._tasks.append(task)
        return task

    def _fail(self, error: BaseException | None, trouble: str = _FAILED) -> None:
        if error and not self._failure.done():
            self._failure.set_result(error)
            self._trouble = trouble
        elif error:
            log.error("ivt-stream: %s", error, exc_info=not isinstance(error, UserError) and error)

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if "exception" in context and "future" not in context:
            self._fail(context["exception"])
        else:
            loop.default_exception_handler(context)
