"""Puts a run's parts together. Each is given what it needs, and none is changed from outside."""

from typing import TYPE_CHECKING

from ivt_stream.config import Settings
from ivt_stream.mqtt.publisher import WINDOW, Publisher
from ivt_stream.outputs.base import Output
from ivt_stream.outputs.events import EventOutput
from ivt_stream.outputs.gaze import FixationOutput, GazeOutput
from ivt_stream.outputs.present import LookingOutput, SampleOutput
from ivt_stream.outputs.quality import QualityMeter
from ivt_stream.pipeline import Pipeline
from ivt_stream.service.control import Control
from ivt_stream.service.experiment import Experiment
from ivt_stream.service.flow import Flow
from ivt_stream.service.inlet import Inlet
from ivt_stream.service.orders import Orders
from ivt_stream.service.procedures import Procedures
from ivt_stream.service.reporter import Parts, Reporter
from ivt_stream.service.times import StreamTimes
from ivt_stream.sources.base import Source

if TYPE_CHECKING:
    from ivt_stream.outputs.recording import Recording


class Assembly:
    """Raises `UserError` if an output cannot be opened."""

    def __init__(
        self,
        source: Source,
        pipeline: Pipeline,
        publisher: Publisher,
        settings: Settings,
        shared: bool,
    ) -> None:
        self._publisher, self._history_events = publisher, settings.history_events
        self.outputs: list[Output] = []
        self.flow = Flow(pipeline, self.outputs, publisher.stamp)
        self.procedures = Procedures(source, self.flow.feed, lambda: pipeline.engine.setup)
        samples, looking = SampleOutput(publisher, pipeline), LookingOutput(publisher, pipeline)
        meter = QualityMeter(settings, pipeline.engine.setup)
        lsl = _lsl(source, publisher) if settings.lsl else None
        self._recording = recording = _recording(source, pipeline, publisher, settings)
        gaze_ms = settings.gaze_interval_ms

        # The outputs, in the order in which they are served.
        outputs = [
            EventOutput(publisher, pipeline.areas),
            lsl,
            samples,
            looking,
            FixationOutput(publisher, pipeline),
            GazeOutput(publisher, pipeline, gaze_ms) if gaze_ms else None,
            recording,
            meter,
            self.procedures,
        ]
        self.outputs += filter(None, outputs)

        experiment = Experiment(self.flow, source, meter, recording)
        times = StreamTimes(source)
        self.orders = Orders(publisher, times, experiment, self.procedures, samples, looking)
        self.control = Control(publisher, self.orders)
        self.inlet = Inlet(self.flow, experiment, self._room)
        parts = Parts(source, pipeline, self.outputs, meter, recording, self.control, self.orders)
        self.reporter = Reporter(settings, publisher, parts, shared)
        self.outputs.append(self.reporter)

    async def _room(self, hurried: bool) -> None:
        close_behind = hurried and self._publisher.connected
        await self._publisher.room(WINDOW if close_behind else self._history_events // 2)
        if hurried and self._recording:
            await self._recording.room()


def _lsl(source: Source, publisher: Publisher) -> Output:
    from ivt_stream.outputs.lsl import LslOutput

    return LslOutput(source.info, publisher.stream, publisher.run_id, source.now_us, source.speed)


def _recording(
    source: Source, pipeline: Pipeline, publisher: Publisher, settings: Settings
) -> "Recording | None":
    if settings.record is None:
        return None
    from ivt_stream.outputs.recording import Recording  # Polars takes a while to import.

    now_us = source.now_us if source.speed else None
    return Recording(settings, pipeline, source.info, publisher.run_id, now_us)
