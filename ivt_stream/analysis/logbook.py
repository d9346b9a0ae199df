"""What went on around the gaze of one session: markers, stimuli, trials and calibrations.

A note's time may lie before or after its place among the samples, and some files keep all their
markers at the end. So the logbook only collects, and is read when the session is over.
"""

from typing import NamedTuple

import numpy as np

from ivt_stream.analysis.timeline import Span, TimeAxis
from ivt_stream.areas.shapes import Shape
from ivt_stream.areas.watch import AreaWatch, Change
from ivt_stream.formats.read.annotations import is_calibration
from ivt_stream.formats.read.cells import tidy
from ivt_stream.formats.read.reader import Block
from ivt_stream.items import Item
from ivt_stream.messages import events
from ivt_stream.messages.base import Event
from ivt_stream.samples import HOLE_INTERVALS

#: Later than any time, and far from overflowing when it is shifted.
NEVER_US = 2**62

_PRO_LAB_CALIBRATION = {"Eye tracker Calibration start": True, "Eye tracker Calibration end": False}


class Moment(NamedTuple):
    """A time on the stream's clock, and the place among the items at which it was noted."""

    time_us: int
    samples_before: int
    area_changes_before: int


class Stimulus(NamedTuple):
    """What a file's column of stimuli says from this moment on."""

    moment: Moment
    name: str | None
    is_calibration: bool = False


class AreaRecord(NamedTuple):
    """All areas, or if they `moved`, only those."""

    time_us: int | None
    shapes: tuple[Shape, ...]
    moved: bool


class Logbook:
    """Give it each item that the pipeline has taken, and then that item's events."""

    def __init__(self, rate_hz: float) -> None:
        self.axis = TimeAxis()
        self.interval_us = 1e6 / rate_hz
        #: From the first final event to the last, but for lone samples, whose times may be stray.
        self.extent: Span | None = None
        self.markers: list[tuple[Moment, str]] = []
        self.stimuli: list[Stimulus] = []
        self.trials: list[tuple[Moment, Moment, events.TrialEnd]] = []
        self.validations: list[tuple[Moment, events.Validation]] = []
        self.calibrations: list[tuple[Moment, events.Calibration]] = []
        self.areas: list[AreaRecord] = []
        self._trial_start: Moment | None = None
        self._area_change: Change | None = None
        self._set_areas: dict[str, Shape] = {}

    def now(self, time_us: int) -> Moment:
        return Moment(time_us, self.axis.sample_count, len(self.areas))

    def time_of(self, moment: Moment) -> int:
        """On the session's one time axis."""
        return moment.time_us + self.axis.shift_of_note(moment.time_us, moment.samples_before)

    def add_stimuli(self, block: Block) -> None:
        """Call it before the block's items are added."""
        if "stimulus" not in block.rows or block.rows.is_empty():
            return
        runs = block.rows["stimulus"].rle().struct.unnest().rename({"value": "stimulus"})
        firsts = np.r_[0, runs["len"].cum_sum().to_numpy()[:-1]].tolist()
        times, half_us = block.samples["time_us"], round(self.interval_us / 2)
        names, calibrating = tidy(runs["stimulus"]), is_calibration(runs).tolist()
        for first, name, calibration in zip(firsts, names, calibrating, strict=True):
            if self.stimuli and self.stimuli[-1].name == name:
                continue
            time_us = int(times[first])
            before_us = int(times[first - 1]) if first else self.axis.newest_us
            place = self.axis.sample_count + first, len(self.areas)
            # An edge lies halfway between two samples, as that of a final event does.
            edge_us = time_us - half_us
            if before_us is not None:
                if 0 <= time_us - before_us <= HOLE_INTERVALS * self.interval_us:
                    edge_us = (before_us + time_us) // 2
                else:
                    self.stimuli.append(Stimulus(Moment(before_us + half_us, *place), None))
            self.stimuli.append(Stimulus(Moment(edge_us, *place), name, calibration))

    def add_item(self, item: Item | None) -> None:
        if isinstance(item, np.ndarray):
            self.axis.add_samples(item["time_us"])

    def add_areas(self, watch: AreaWatch) -> None:
        """Call it at the start and after each note, if the areas are wanted."""
        change = watch.change if self.areas else Change(None, watch.shapes, moved=False)
        if change is self._area_change:
            return
        self._area_change, shapes = watch.change, change.shapes.by_name.values()
        if not change.moved:
            self._set_areas = dict(change.shapes.by_name)
        self.areas.append(AreaRecord(change.time_us, tuple(map(self._light, shapes)), change.moved))

    def _light(self, shape: Shape) -> Shape:
        """An area may move in every frame, and its description takes most of a shape's memory."""
        first = self._set_areas[shape.area.name].area
        return shape._replace(area=first) if first.shape == shape.area.shape else shape

    def add_event(self, event: Event) -> None:
        if isinstance(event, events.End):
            if event.sample_count > 1:
                shift_us = self.axis.shift_us
                first_us = self.extent.start_us if self.extent else event.start_us + shift_us
                self.extent = Span(first_us, event.end_us + shift_us)
        elif isinstance(event, events.Marker):
            self.markers.append((self.now(event.time_us), event.text))
        elif isinstance(event, events.TrialStart):
            self._trial_start = self.now(event.time_us)
        elif isinstance(event, events.TrialEnd) and self._trial_start:
            self.trials.append((self._trial_start, self.now(event.time_us), event))
        elif isinstance(event, events.Validation):
            self.validations.append((self.now(event.time_us), event))
        elif isinstance(event, events.Calibration):
            self.calibrations.append((self.now(event.time_us), event))
        elif isinstance(event, events.Timeline):
            self.axis.add_jump(event)

    def calibration_spans(self) -> list[Span]:
        """In time order. One that never ends lasts until `NEVER_US`."""
        if any(stimulus.is_calibration for stimulus in self.stimuli):
            switches = [(stimulus.moment, stimulus.is_calibration) for stimulus in self.stimuli]
        elif self.calibrations or self.stimuli:
            switches = [(moment, event.state == "started") for moment, event in self.calibrations]
        else:
            known = _PRO_LAB_CALIBRATION
            switches = [(moment, known[text]) for moment, text in self.markers if text in known]
        spans: list[Span] = []
        for moment, begins in switches:
            time_us = max(self.time_of(moment), spans[-1].start_us if spans else -NEVER_US)
            if spans and spans[-1].end_us >= time_us:
                spans[-1] = Span(spans[-1].start_us, time_us)
            if begins:
                spans.append(Span(time_us, NEVER_US))
        return spans
