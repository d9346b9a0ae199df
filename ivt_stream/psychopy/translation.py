"""Our messages as the events of ioHub's common eye tracker interface. It needs no PsychoPy.

ioHub cannot take a start back, so our early starts are not passed on. A fixation's start is
reported once the filter is sure of it. Any other start is reported together with its end. So each
start has one end, and both have the filter's final times.
"""

from collections.abc import Callable, Iterator
from math import cos, nan, radians, sin
from typing import Any, NamedTuple

from ivt_stream.messages.base import Message
from ivt_stream.messages.events import BlinkEnd, FixationEnd, SaccadeEnd
from ivt_stream.messages.present import Sample
from ivt_stream.messages.state import OpenFixation
from ivt_stream.psychopy.placement import Scale

#: A sample's `status` is the sum of these, as experiments for Tobii trackers expect.
LEFT_EYE_LOST, RIGHT_EYE_LOST = 20, 2


class HubEvent(NamedTuple):
    """`kind` names ioHub's class. `fields` has what we measure, under ioHub's names."""

    kind: str
    time_us: int
    fields: dict[str, Any]


class Translator:
    """For one run of the service, during one recording of ioHub."""

    def __init__(self, scale: Scale, speed: float, binocular: bool) -> None:
        self._scale, self._speed, self._binocular = scale, speed, binocular
        self._started_id = self._ended_id = -1

    def belongs(self, message: Message, is_in_recording: Callable[[int], bool]) -> bool:
        """What was over before the recording began may arrive after that, and is left out."""
        if isinstance(message, OpenFixation):
            return is_in_recording(message.start_us + message.duration_us)
        if isinstance(message, FixationEnd) and message.id == self._started_id:
            return True  # It seemed to go on, and a start must not be left without its end.
        time_us = getattr(message, "end_us", getattr(message, "time_us", None))
        return time_us is None or is_in_recording(time_us)

    def translate(self, message: Message) -> Iterator[HubEvent]:
        if isinstance(message, Sample):
            yield self.sample(message)
        elif isinstance(message, OpenFixation):
            # These do not keep their order with events, so one may come after its own end.
            if message.sure_start_us is not None and message.id > self._ended_id:
                yield from self._start_fixation(message, message.sure_start_us)
        elif isinstance(message, FixationEnd):
            yield from self._start_fixation(message, message.start_us)
            self._ended_id = message.id
            fields = self._gaze("average_", message.x, message.y)
            fields["average_pupil_measure1"] = message.pupil_mm
            yield self._end("FixationEndEvent", message, fields)
        elif isinstance(message, SaccadeEnd):
            origin = self._gaze("", message.from_x, message.from_y)
            yield HubEvent("SaccadeStartEvent", message.start_us, origin)
            yield self._end("SaccadeEndEvent", message, self._saccade(message))
        elif isinstance(message, BlinkEnd):
            yield HubEvent("BlinkStartEvent", message.start_us, {})
            yield self._end("BlinkEndEvent", message, {})

    def sample(self, sample: Sample) -> HubEvent:
        if not self._binocular:
            fields = self._gaze("", sample.x, sample.y)
            fields["pupil_measure1"] = sample.pupil_mm
            fields["status"] = LEFT_EYE_LOST + RIGHT_EYE_LOST if sample.x is None else 0
            return HubEvent("MonocularEyeSampleEvent", sample.time_us, fields)
        fields = {"status": 0}
        eyes = ("left_", sample.left, LEFT_EYE_LOST), ("right_", sample.right, RIGHT_EYE_LOST)
        for prefix, eye, lost in eyes:
            if eye is None:
                fields["status"] += lost
            else:
                x, y, fields[f"{prefix}pupil_measure1"] = eye
                fields |= self._gaze(prefix, x, y)
        return HubEvent("BinocularEyeSampleEvent", sample.time_us, fields)

    def _start_fixation(
        self, fixation: OpenFixation | FixationEnd, start_us: int
    ) -> Iterator[HubEvent]:
        if fixation.id != self._started_id:
            self._started_id = fixation.id
            yield HubEvent("FixationStartEvent", start_us, self._gaze("", fixation.x, fixation.y))

    def _end(
        self, kind: str, end: FixationEnd | SaccadeEnd | BlinkEnd, fields: dict[str, Any]
    ) -> HubEvent:
        return HubEvent(
            kind, end.end_us, fields | {"duration": end.duration_us / 1e6 / self._speed}
        )

    def _saccade(self, saccade: SaccadeEnd) -> dict[str, Any]:
        fields = self._gaze("start_", saccade.from_x, saccade.from_y)
        fields |= self._gaze("end_", saccade.to_x, saccade.to_y)
        fields["angle"] = saccade.direction_deg
        fields["peak_velocity_xy"] = saccade.peak_velocity_deg_per_sec
        fields["average_velocity_xy"] = saccade.mean_velocity_deg_per_sec
        if saccade.amplitude_deg is not None and saccade.direction_deg is not None:
            fields["amplitude_x"] = saccade.amplitude_deg * cos(radians(saccade.direction_deg))
            fields["amplitude_y"] = saccade.amplitude_deg * sin(radians(saccade.direction_deg))
        return fields

    def _gaze(self, prefix: str, x: float | None, y: float | None) -> dict[str, Any]:
        x, y = (nan, nan) if x is None or y is None else self._scale.to_window(x, y)
        return {f"{prefix}gaze_x": x, f"{prefix}gaze_y": y}
