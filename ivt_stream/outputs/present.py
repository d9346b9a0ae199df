"""The `sample` and `looking` messages, which are sent only while someone asks for them."""

from collections.abc import Sequence
from math import inf, isfinite
from time import perf_counter

from ivt_stream.items import Note
from ivt_stream.messages.base import Event
from ivt_stream.messages.control import LEASE_S
from ivt_stream.messages.present import Looking, Sample
from ivt_stream.mqtt.publisher import Publisher
from ivt_stream.outputs.base import Output
from ivt_stream.pipeline import Pipeline
from ivt_stream.samples import SAMPLE, GazeState, RawEye, raw_gaze
from ivt_stream.screen import Screen

#: Someone who begins to ask gets the newest sample at once, unless it is older than this.
_FRESH_S = 0.1
#: A replay at full speed brings far more at a time than anyone can take, so only its newest go out.
_MAX_BURST_BYTES = 250 * SAMPLE.itemsize


class SampleOutput(Output):
    def __init__(self, publisher: Publisher, pipeline: Pipeline) -> None:
        self._publisher, self._engine = publisher, pipeline.engine
        self._wanted_until_s = self._newest_s = -inf
        self._newest = b""

    def ask(self) -> None:
        now_s = perf_counter()
        if now_s >= self._wanted_until_s and now_s - self._newest_s < _FRESH_S:
            self._publish(self._newest[-SAMPLE.itemsize :])
        self._wanted_until_s = now_s + LEASE_S

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if isinstance(item, bytes):
            self._newest, self._newest_s = item, perf_counter()
            if self._newest_s < self._wanted_until_s:
                self._publish(item if len(item) <= _MAX_BURST_BYTES else item[-SAMPLE.itemsize :])

    def _publish(self, samples: bytes) -> None:
        screen = self._engine.setup.screen
        for gaze in raw_gaze(samples, self._engine.settings.eye):
            self._publisher.state(
                Sample(
                    gaze.time_us,
                    *screen.position(gaze.x_mm, gaze.y_mm),
                    gaze.pupil_mm,
                    gaze.distance_mm,
                    _in_fractions(gaze.left, screen),
                    _in_fractions(gaze.right, screen),
                )
            )


def _in_fractions(eye: RawEye, screen: Screen) -> tuple[float, float, float] | None:
    x_mm, y_mm, _, pupil_mm = eye
    if not (screen.width_mm and screen.height_mm and isfinite(x_mm + y_mm)):
        return None
    return x_mm / screen.width_mm, y_mm / screen.height_mm, pupil_mm


class LookingOutput(Output):
    def __init__(self, publisher: Publisher, pipeline: Pipeline) -> None:
        self._publisher, self._pipeline = publisher, pipeline
        self._wanted_until_s = -inf
        self._state: GazeState | None = None
        self._published = pipeline.looking()

    def ask(self) -> None:
        self._wanted_until_s = perf_counter() + LEASE_S
        self._publish()

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        state = self._pipeline.rest.state
        if state is self._state and isinstance(item, bytes):
            return
        self._state = state
        if perf_counter() < self._wanted_until_s and self._pipeline.looking() != self._published:
            self._publish()

    def _publish(self) -> None:
        self._published = self._pipeline.looking()
        self._publisher.state(Looking(self._pipeline.next_seq, *self._published))
