"""Decides where the simulated participant looks. It has no clock, and makes no samples.

In order of priority it follows a script's order, a validation's target and a script's areas, and
otherwise it views freely. Times are seconds of the stream, and places are millimetres.
"""

from collections import deque
from collections.abc import Sequence
from math import dist, inf
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ivt_stream.samples import Label
from ivt_stream.sources import simulation
from ivt_stream.sources.simulation import CENTRE, MM_PER_DEG, Episode, Point

T = TypeVar("T")
#: x, y and the milliseconds that make a dwell.
AreaToVisit: TypeAlias = tuple[float, float, float]

#: From an order or a target to the start of the saccade.
LATENCY_S = 0.2
#: The same for areas, which is drawn from this range for each set of them.
_AREA_LATENCY_S = (0.17, 0.27)
#: An area that moves in small steps is pursued: without saccades, and with less delay.
PURSUIT_LATENCY_S, _PURSUIT_STEP_S, _PURSUIT_STEP_MM = 0.06, 0.016, 1.5 * MM_PER_DEG

_SHORTEST_FIXATION_S = 0.12
#: Gaze stays on an area that is alone for this much longer than its dwell, and then glances away.
_LONE_AREA_S = 2.0
_BLINKS_PER_S = 12 / 60
#: The lids move before gaze is lost, so a blink is planned this long ahead.
_BLINK_NOTICE_S = 0.03
_MAX_UNSEEN, _EPISODES_KEPT = 1000, 10_000


class _Delayed(Generic[T]):
    """A value whose changes take effect later. One thread may `set` it while another plans.

    Of more than `_MAX_UNSEEN` waiting changes, the oldest is dropped.
    """

    def __init__(self, value: T) -> None:
        self.value = self.latest = value
        self.dropped = 0
        self._changes: deque[tuple[float, T]] = deque(maxlen=_MAX_UNSEEN)

    def set(self, value: T, at_s: float) -> None:
        self.dropped += len(self._changes) == _MAX_UNSEEN
        self.latest = value
        self._changes.append((at_s, value))

    @property
    def next_change_s(self) -> float:
        return self._changes[0][0] if self._changes else inf

    def advance(self, now_s: float) -> None:
        while self.next_change_s <= now_s:
            self.value = self._changes.popleft()[1]


class _Display(NamedTuple):
    """`number` changes when other areas appear, and stays when the same ones move."""

    number: int
    areas: Sequence[AreaToVisit]


class Viewer:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._order = _Delayed[Point | None](None)
        self._target = _Delayed[Point | None](None)
        self._display = _Delayed(_Display(0, ()))
        #: What the eyes really do, oldest first. The last is a fixation with no end as yet.
        self.episodes = deque([Episode(0.0, Label.Fixation, *CENTRE, *CENTRE)], _EPISODES_KEPT)
        self.place: Point = CENTRE
        self._planned_s = 0.0
        #: The eyes cannot move again before this time.
        self._busy_until_s = _SHORTEST_FIXATION_S
        #: They move on at this time, if nothing has called them away.
        self._stay_until_s = simulation.fixation_s(rng)
        self._display_seen = 0
        #: The index of the area that is being looked at, or None during a free fixation.
        self._visiting: int | None = None

    @property
    def dropped(self) -> int:
        return self._order.dropped + self._target.dropped + self._display.dropped

    def order(self, place: Point | None, now_s: float) -> None:
        self._order.set(place, now_s + LATENCY_S)

    def show_target(self, place: Point | None, now_s: float) -> None:
        self._target.set(place, now_s + LATENCY_S)

    def show_areas(self, areas: Sequence[AreaToVisit], moved: bool, now_s: float) -> None:
        before = self._display.latest
        same = moved and len(areas) == len(before.areas)
        pursued = same and all(
            dist(old[:2], new[:2]) < _PURSUIT_STEP_MM
            for old, new in zip(before.areas, areas, strict=True)
        )
        latency_s = PURSUIT_LATENCY_S if pursued else self._rng.uniform(*_AREA_LATENCY_S)
        self._display.set(_Display(before.number + (not same), areas), now_s + latency_s)

    def plan(self, until_s: float) -> None:
        """Add the episodes that begin before `until_s`. None begins before the last call's."""
        inputs = self._order, self._target, self._display
        while True:
            due_s = min(self._stay_until_s, *(each.next_change_s for each in inputs))
            now_s = max(due_s, self._busy_until_s, self._planned_s)
            if now_s >= until_s:
                break
            for each in inputs:
                each.advance(now_s)
            self._decide(now_s)
        self._planned_s = until_s

    def _decide(self, now_s: float) -> None:
        display = self._display.value
        if (place := self._order.value or self._target.value) is not None:
            self._saccade(now_s, place)
            self._stay_until_s, self._visiting = inf, None
        elif display.areas and display.number != self._display_seen:
            self._display_seen = display.number
            self._visit(now_s, 0, may_blink=False)
        elif self._visiting is not None and display.areas and now_s < self._stay_until_s:
            self._pursue(now_s, display.areas[self._visiting])
        elif self._visiting is not None or not now_s < self._stay_until_s < inf:
            # A stay has ended, or the order, target or areas that held the eyes have gone.
            self._move_on(now_s)

    def _move_on(self, now_s: float) -> None:
        """To the next area in turn. One free fixation follows the last."""
        called_s = min(self._order.next_change_s, self._target.next_change_s)
        if self._display.latest.number != self._display.value.number:
            called_s = min(called_s, self._display.next_change_s)
        following = 0 if self._visiting is None else self._visiting + 1
        if called_s < inf:
            # Something new holds the eyes still, as it does in people, so its latency is kept.
            self._stay_until_s = called_s
        elif following < len(self._display.value.areas):
            self._visit(now_s, following, may_blink=True)
        else:
            self._saccade(now_s, simulation.next_place(self._rng, self.place), may_blink=True)
            self._stay_until_s = self._arrived_s(now_s) + simulation.fixation_s(self._rng)
            self._visiting = None

    def _visit(self, now_s: float, index: int, may_blink: bool) -> None:
        areas = self._display.value.areas
        x, y, dwell_ms = areas[index]
        self._saccade(now_s, (x, y), may_blink)
        extra_s = _LONE_AREA_S if len(areas) == 1 else simulation.fixation_s(self._rng)
        self._stay_until_s = self._arrived_s(now_s) + dwell_ms / 1000 + extra_s
        self._visiting = index

    def _pursue(self, now_s: float, area: AreaToVisit) -> None:
        x, y, _ = area
        if (step_mm := dist(self.place, (x, y))) == 0:
            return
        if step_mm < _PURSUIT_STEP_MM:
            self._move(now_s, Label.Fixation, (x, y), _PURSUIT_STEP_S)
        else:
            self._saccade(now_s, (x, y))
            # Catching up with a moving area must not leave the eyes behind it again.
            self._busy_until_s = self._arrived_s(now_s)
        if len(self._display.value.areas) == 1:
            self._stay_until_s = max(self._stay_until_s, now_s + _LONE_AREA_S)

    def _saccade(self, now_s: float, there: Point, may_blink: bool = False) -> None:
        if there == self.place:
            return
        rested_s = min(now_s - self.episodes[-1].start_s, 1)
        if may_blink and self._rng.random() < _BLINKS_PER_S * rested_s:
            lost_s = now_s + _BLINK_NOTICE_S
            self._move(lost_s, Label.EyesNotFound, there, simulation.blink_s(self._rng))
        else:
            self._move(now_s, Label.Saccade, there, simulation.saccade_s(self.place, there))
        self._busy_until_s += _SHORTEST_FIXATION_S

    def _move(self, now_s: float, label: Label, there: Point, duration_s: float) -> None:
        self.episodes.append(Episode(now_s, label, *self.place, *there))
        self.episodes.append(Episode(now_s + duration_s, Label.Fixation, *there, *there))
        self.place, self._busy_until_s = there, now_s + duration_s

    def _arrived_s(self, now_s: float) -> float:
        return max(now_s, self.episodes[-1].start_s)
