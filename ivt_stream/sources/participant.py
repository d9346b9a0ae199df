"""The source of `demo`: a simulated participant who takes part in a script's study."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import count, islice
from math import ceil, isnan
from typing import Annotated

import msgspec
import numpy as np

from ivt_stream.config.service import ReplaySettings
from ivt_stream.errors import UserError
from ivt_stream.messages import wire
from ivt_stream.messages.present import Head
from ivt_stream.messages.procedures import CalibrationPoint
from ivt_stream.messages.state import Alarm, ClockName, SourceInfo
from ivt_stream.samples import Samples, Setup
from ivt_stream.sources.base import Sink
from ivt_stream.sources.faults import with_faults
from ivt_stream.sources.player import Player
from ivt_stream.sources.schedule import Piece
from ivt_stream.sources.simulation import (
    CENTRE,
    DISTANCE_MM,
    MM_PER_DEG,
    SCREEN,
    Episode,
    Point,
    render,
)
from ivt_stream.sources.viewer import AreaToVisit, Viewer
from ivt_stream.units import frame

#: Samples are made this far ahead, which is less than the viewer's shortest latency.
_SLICE_S = 0.05
#: The player asks whether the service has room after this many slices.
_SLICES_AT_ONCE = 40
#: The blink that bends a slice's eye openness is among this many of the newest episodes.
_RECENT_EPISODES = 16

_COLLECTING_S = 0.3
_TRACK_BOX_MM = 300.0
_FRACTIONS = frame(SCREEN, "fraction")

_Millimetres = Annotated[float, msgspec.Meta(ge=-10_000, le=10_000)]


class _SavedCalibration(msgspec.Struct, forbid_unknown_fields=True):
    simulated_offset_mm: tuple[_Millimetres, _Millimetres]


class Participant:
    """Its measured gaze lies `offset_deg` to the right of the true gaze until it is calibrated."""

    def __init__(
        self, rate_hz: float, settings: ReplaySettings, offset_deg: float = 0.0, seed: int = 0
    ) -> None:
        self.info = SourceInfo("simulation", "simulated participant", None)
        self.clock_name: ClockName = "simulation"
        self.speed = None if settings.speed == "max" else settings.speed
        self.counters = {"steering_dropped": 0}
        self.alarms: list[Alarm] = []
        self._rate_hz, self._start_after_s = rate_hz, settings.start_after
        self._noise, choices = np.random.default_rng(seed).spawn(2)
        self._viewer = Viewer(choices)
        self._player = Player(self.speed)
        self._cues = with_faults(self._pieces(), settings.scenario)
        self._newest: Samples | None = None
        self._offset_mm: Point = (offset_deg * MM_PER_DEG, 0.0)
        #: For each target of a calibration, where the eyes really were.
        self._collected: dict[Point, Point] = {}

    @property
    def true_episodes(self) -> list[Episode]:
        """What the eyes really did of late. Each episode lasts until the next one's start."""
        return list(self._viewer.episodes.copy())

    async def open(self) -> Setup:
        return Setup(self._rate_hz, SCREEN)

    async def run(self, sink: Sink) -> None:
        await asyncio.sleep(self._start_after_s)
        self._player.start()
        try:
            while True:
                await self._player.play(sink, islice(self._cues, _SLICES_AT_ONCE))
                self.counters["steering_dropped"] = self._viewer.dropped
        finally:
            self._player.stop()

    def now_us(self) -> int:
        return self._player.now_us()

    def look_at(self, place: Point | None) -> None:
        self._viewer.order(place, self.now_us() / 1e6)

    def show_target(self, place: Point | None) -> None:
        self._viewer.show_target(place, self.now_us() / 1e6)

    def show_areas(self, areas: Sequence[AreaToVisit], moved: bool) -> None:
        self._viewer.show_areas(areas, moved, self.now_us() / 1e6)

    def head(self) -> Head | None:
        if (samples := self._newest) is None:
            return None
        return Head(_in_track_box(samples["left"]), _in_track_box(samples["right"]))

    async def enter_calibration(self) -> None:
        self._collected.clear()

    async def collect(self, x: float, y: float) -> bool:
        await asyncio.sleep(_COLLECTING_S / self.speed if self.speed else 0)
        looked_at = _FRACTIONS.from_mm(*self._viewer.place)
        if on_screen := all(0 <= value <= 1 for value in looked_at):
            self._collected[x, y] = looked_at
        return on_screen

    async def discard(self, x: float, y: float) -> None:
        self._collected.pop((x, y), None)

    async def compute_calibration(self) -> tuple[CalibrationPoint, ...] | None:
        """As in a real tracker, gaze is off afterwards if the eyes were not on the targets."""
        if not self._collected:
            return None
        errors = [np.subtract(target, looked_at) for target, looked_at in self._collected.items()]
        offset = np.mean(errors, axis=0)
        self._offset_mm = _FRACTIONS.to_mm(*offset.tolist())
        samples = ceil(_COLLECTING_S * self._rate_hz)
        points = []
        for (target_x, target_y), looked_at in self._collected.items():
            x, y = (looked_at + offset).round(6).tolist()
            points.append(CalibrationPoint(target_x, target_y, samples, samples, x, y, x, y))
        return tuple(points)

    async def leave_calibration(self) -> None:
        self._collected.clear()

    async def save_calibration(self) -> bytes:
        return wire.encode(_SavedCalibration(self._offset_mm))

    async def load_calibration(self, data: bytes) -> None:
        try:
            self._offset_mm = msgspec.json.decode(data, type=_SavedCalibration).simulated_offset_mm
        except wire.UNREADABLE:
            raise UserError("this is not a calibration of the simulated participant") from None

    def _pieces(self) -> Iterator[Piece]:
        """Runs on the player's thread, between two samples."""
        size = max(1, int(_SLICE_S * self._rate_hz))
        for first in count(0, size):
            self._viewer.plan((first + size) / self._rate_hz)
            recent = list(islice(reversed(self._viewer.episodes), _RECENT_EPISODES))[::-1]
            samples, _ = render(recent, np.arange(first, first + size) / self._rate_hz, self._noise)
            for side in ("left", "right"):
                samples[side]["gaze_x_mm"] += self._offset_mm[0]
                samples[side]["gaze_y_mm"] += self._offset_mm[1]
            self._newest, time_us = samples, samples["time_us"]
            yield Piece(samples, time_us, time_us, np.zeros_like(time_us))


def _in_track_box(eye: Samples) -> tuple[float, float, float] | None:
    x_mm, y_mm, z_mm = (eye[name].item(0) for name in ("eye_x_mm", "eye_y_mm", "eye_z_mm"))
    if isnan(z_mm):
        return None
    # The track box's x grows to the participant's left, and the screen's to their right.
    offsets_mm = CENTRE[0] - x_mm, y_mm - CENTRE[1], z_mm - DISTANCE_MM
    x, y, z = (round(0.5 + offset_mm / _TRACK_BOX_MM, 4) for offset_mm in offsets_mm)
    return x, y, z
