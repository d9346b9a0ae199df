"""Gives each request to the part of the service that obeys it."""

import asyncio
import logging
from math import inf
from time import perf_counter
from typing import Any

from ivt_stream.errors import UserError
from ivt_stream.messages import control
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.outputs.present import LookingOutput, SampleOutput
from ivt_stream.service.experiment import Experiment
from ivt_stream.service.owners import Owners
from ivt_stream.service.procedures import Procedures
from ivt_stream.service.times import StreamTimes

log = logging.getLogger(__name__)

_WATCH_S = 0.25

Result = dict[str, Any] | None


class Orders:
    def __init__(
        self,
        publisher: Publisher,
        times: StreamTimes,
        experiment: Experiment,
        procedures: Procedures,
        samples: SampleOutput,
        looking: LookingOutput,
    ) -> None:
        self._publisher, self.times = publisher, times
        self._experiment, self._procedures = experiment, procedures
        self._samples, self._looking = samples, looking
        self._owners = Owners()
        #: The clients whose requests are being obeyed, and which may be about to own something.
        self._under_way: list[str] = []
        self._shared_until_s = -inf

    @property
    def shared(self) -> bool:
        """Whether a subscriber has said of late that it passes gaze on to another machine."""
        return perf_counter() < self._shared_until_s

    async def obey(self, request: control.Request, arrived_us: int) -> tuple[int, Result]:
        """Returns the request's time and its result. Raises `UserError` if it is refused."""
        if request.run_id not in (None, self._publisher.run_id):
            raise UserError("it was meant for an earlier run, and the service has restarted since")
        client_id = request.client_id or ""
        if isinstance(request, control.GoneRequest):
            self._owners.gone(client_id, arrived_us)
            return arrived_us, None
        self._owners.heard(client_id, arrived_us)
        time_us = self.times.checked(getattr(request, "time_us", None), arrived_us)
        self._under_way.append(client_id)
        try:
            return time_us, await self._give(request, time_us)
        finally:
            self._under_way.remove(client_id)

    async def watch_owners(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_S)
            self.times.now_us()
            owners = {self._experiment.owner, self._procedures.owner, *self._under_way}
            if self._publisher.connected:
                self._owners.tick(_WATCH_S, {owner for owner in owners if owner})
                self._end_dead_trial()
                await self._end_dead_procedure()
            else:
                self._owners.give_time()

    async def _give(self, request: control.Request, time_us: int) -> Result:
        experiment = self._experiment
        match request:
            case control.MarkerRequest():
                experiment.mark(request, time_us)
            case control.AoisRequest():
                await experiment.set_areas(request, time_us)
            case control.UpdateAoisRequest():
                await experiment.move_areas(request, time_us)
            case control.StartTrialRequest():
                self._end_dead_trial(succeeded=True)
                await experiment.start_trial(request, time_us)
            case control.EndTrialRequest():
                experiment.end_trial(request, time_us)
            case control.StartSessionRequest():
                self._end_dead_trial(succeeded=True)
                await self._end_dead_procedure(succeeded=True)
                return await experiment.start_session(request)
            case control.EndSessionRequest():
                self._end_dead_trial(succeeded=True)
                return await experiment.end_session()
            case control.PositionRequest():
                self._samples.ask()
            case control.LookingRequest():
                self._looking.ask()
            case control.SharedRequest():
                self._shared_until_s = perf_counter() + control.LEASE_S
            case control.AliveRequest():
                pass
            case control.ResendRequest():
                self._publisher.resend(request.from_seq, request.to_seq, request.reply_topic)
            case _:
                await self._end_dead_procedure(succeeded=True)
                return await self._procedures.obey(request)
        return None

    def _end_dead_trial(self, succeeded: bool = False) -> None:
        if (died_us := self._owners.died_us(self._experiment.owner, succeeded)) is not None:
            log.warning("The script has gone in the middle of a trial, which is incomplete.")
            self._experiment.abandon_trial(died_us)

    async def _end_dead_procedure(self, succeeded: bool = False) -> None:
        if self._owners.died_us(self._procedures.owner, succeeded) is not None:
            await self._procedures.abandon()
