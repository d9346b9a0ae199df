"""The source's way into the flow. What a script has set wins over what a recording brings."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ivt_stream.items import (
    AreaChange,
    AreaUpdate,
    BeginSession,
    BeginTrial,
    EndSession,
    EndTrial,
    Item,
)
from ivt_stream.service.experiment import Experiment
from ivt_stream.service.flow import Flow


class Inlet:
    def __init__(
        self, flow: Flow, experiment: Experiment, room: Callable[[bool], Awaitable[None]]
    ) -> None:
        self._flow, self._experiment, self._room = flow, experiment, room

    def feed_packed(self, samples: bytes) -> None:
        self._flow.feed_packed(samples)

    def feed(self, item: Item) -> None:
        has_areas, has_trials = self._experiment.has_areas, self._experiment.has_trials
        if has_trials and isinstance(item, BeginTrial | EndTrial | BeginSession | EndSession):
            return
        if (has_areas or has_trials) and isinstance(item, AreaChange | AreaUpdate):
            return
        if has_areas and isinstance(item, BeginTrial):
            item = replace(item, aois=None)
        self._flow.feed(item)

    async def room(self, hurried: bool) -> None:
        await self._room(hurried)
