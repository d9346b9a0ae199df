"""A recording's times in microseconds, and its sample rate, from the head of its time columns."""

from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.read import plausibility
from ivt_stream.formats.read.columns import Columns
from ivt_stream.formats.read.points import Floats, Mask
from ivt_stream.formats.read.probe import Probe
from ivt_stream.formats.read.steps import (
    MAX_BURST_US,
    before_rate_change,
    is_rate,
    mean_step,
    step_among_missing_rows,
    step_of_bursts,
    step_of_device,
)
from ivt_stream.samples import HOLE_INTERVALS, MAX_RATE_HZ, MIN_RATE_HZ, NO_TIME

US_PER_UNIT = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6, "date": 1.0}

#: Times pass through floats, which hold whole microseconds exactly up to here.
MAX_TIME_US = 2**53

#: The offset between two clocks is first taken from this many samples.
_GROUP = 60

#: One sample has no rate, and its one event does not depend on any.
_RATE_OF_ONE_SAMPLE_HZ = 60.0


#: Samples that arrived together are set this share of an interval apart. It is below 1, so that
#: their times never run ahead of the clock for long.
_SPREAD = 0.95


class Clock:
    """`head` is the first sample rows, and `moved` says which of their steps change the gaze.

    A declared rate is taken as it is, and so are its times.
    """

    def __init__(
        self, head: pl.DataFrame, moved: Mask, probe: Probe, method: str, declared_hz: float | None
    ) -> None:
        columns, written = probe.columns, head["time"].to_numpy()
        device_step = step_of_device(head, moved)
        self._has_device = "device_time_us" in columns and bool(declared_hz or device_step)
        self.header = probe.layout.header[columns.places["time"]]
        #: The header of a sound device clock that could take the place of the times.
        self.device_header = None
        if device_step and columns.places["device_time_us"] != columns.places["time"]:
            self.device_header = probe.layout.header[columns.places["device_time_us"]]
        device = (self.device_header, device_step) if self.device_header else None
        plausibility.check_first_times(written, moved, self.header, device, bool(declared_hz))
        unit = columns.time_unit or self._find_unit(head, columns, probe.dialect.time_units)
        self._scale = US_PER_UNIT[unit]
        self._grain = self._spread = 0.0
        self._latest = -np.inf
        self.rate_hz = declared_hz or self._find_rate(head, method, probe.dialect.arrival_times)

    def _find_rate(self, head: pl.DataFrame, method: str, arrival_times: bool) -> float:
        time, device = self._columns(head)
        if arrival_times and not self._has_device and (step := step_of_bursts(time)):
            self._spread = float(np.floor(_SPREAD * step))
            return 1e6 / step
        guide = device if self._has_device else time
        is_whole_ms = not (guide % 1000).any()
        even_step = step_among_missing_rows(np.diff(guide), 1000 if is_whole_ms else 0)
        self._prepare_restoring(time, device, None if self._has_device else even_step)
        time = self._restore(time, device, remember=False)
        steps = np.diff(device if self._has_device else time)
        steps = steps[steps > 0]
        if not len(steps) and len(time) > 2:
            raise UserError("its times never advance; were they rounded when it was saved?")
        rate_hz = 1e6 / even_step if even_step else _RATE_OF_ONE_SAMPLE_HZ
        if len(steps) and not even_step:
            steps = before_rate_change(steps)
            steps = steps[steps <= HOLE_INTERVALS * np.median(steps)]
            rate_hz = 1e6 / float(steps.mean() if method == "mean" else np.median(steps))
        # The device's rate says nothing about the unit of the other column.
        own_step = mean_step(time) if self._has_device else 0
        for rate in (rate_hz, 1e6 / (own_step or 1e6 / rate_hz)):
            if not is_rate(1e6 / rate):
                raise UserError(
                    f"its times give {rate:,.6g} samples a second, outside the limits of "
                    f"{MIN_RATE_HZ:g} to {MAX_RATE_HZ:g}; if their unit is misread, set "
                    "--time-unit, and save numbers without thousands separators"
                )
        return min(max(rate_hz, MIN_RATE_HZ), MAX_RATE_HZ)

    def _find_unit(self, head: pl.DataFrame, columns: Columns, possible: tuple[str, ...]) -> str:
        step = mean_step(head["time"].to_numpy())
        others = [
            mean_step(head[key].to_numpy()) * US_PER_UNIT[key.rpartition("_")[2]]
            for key in ("device_time_us", "time_us", "time_ms", "time_s")
            if key in columns and (self._has_device or key != "device_time_us")
        ]
        for unit, scale in US_PER_UNIT.items():
            if any(other / 3 < step * scale < other * 3 for other in others):
                return unit
        # At most one of the units that a program writes gives a tracker's rate.
        for unit in possible:
            if is_rate(step * US_PER_UNIT[unit]):
                return unit
        raise UserError("the unit of its time column is not clear; give --time-unit us, ms or s")

    def microseconds(self, rows: pl.DataFrame) -> Floats:
        """The rows' own times, as they are written."""
        return _checked(rows["time"].to_numpy() * self._scale, rows)

    def _columns(self, rows: pl.DataFrame) -> tuple[Floats, Floats]:
        time = self.microseconds(rows)
        if not self._has_device:
            return time, np.full(len(time), np.nan)
        return time, _checked(rows["device_time_us"].to_numpy(), rows)

    def times(self, rows: pl.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """`time_us` and `device_us` of the next sample rows. Call it once for each, in order."""
        time, device = self._columns(rows)
        time = self._restore(time, device, remember=True)
        if self._spread and len(time):
            time = self._spread_out(time)
        return time.astype(np.int64), np.where(np.isnan(device), NO_TIME, device).astype(np.int64)

    def _spread_out(self, time: Floats) -> Floats:
        """Delay each sample until it is an interval after the one before, unless it jumps back."""
        spread = np.empty_like(time)
        jumps = np.flatnonzero(np.diff(time) < -MAX_BURST_US) + 1
        for start, end in pairwise([0, *jumps.tolist(), len(time)]):
            is_jump = start > 0 or time[0] < self._latest - 2 * MAX_BURST_US
            earliest = -np.inf if is_jump else self._latest + self._spread
            ramp = np.arange(end - start) * self._spread
            delayed = np.maximum.accumulate(np.maximum(time[start:end] - ramp, earliest)) + ramp
            spread[start:end] = np.minimum(delayed, time[start:end] + MAX_BURST_US)
        self._latest = spread[-1]
        return spread

    def _prepare_restoring(self, time: Floats, device: Floats, step: float | None) -> None:
        if len(time) < 3 or (time % 1000).any():
            return
        self._grain = 1000.0
        if self._has_device:
            while time.any() and not (time % (self._grain * 10)).any():
                self._grain *= 10
        steps = np.diff(time)
        self._step = step or float(
            steps[abs(steps - np.quantile(steps, 0.5, method="lower")) <= 1000].mean()
        )
        self._last_time, self._last_guide, self._offset = float(time[0]) - self._step, 0.0, 0.0
        offsets = (time - self._guide(time, device))[:_GROUP]
        near = offsets[abs(offsets - offsets[0]) <= self._grain]
        self._offset = float(near.min() + near.max()) / 2
        if time[0] == 0:
            self._offset = float(offsets[0])

    def _guide(self, time: Floats, device: Floats) -> Floats:
        """A clock with the right spacing: the device's, or else even steps."""
        if self._has_device:
            return np.where(np.isnan(device), time - self._offset, device)
        steps = np.diff(time, prepend=self._last_time)
        steps[abs(steps - self._step) < self._grain] = self._step
        # Sums of these multiples of 1/1024 are exact, so the cuts between chunks leave no trace.
        guide: Floats = self._last_guide + (np.rint(steps * 1024) / 1024).cumsum()
        return guide

    def _restore(self, time: Floats, device: Floats, remember: bool) -> Floats:
        """Follow the guide, pulled only as far as it takes to round to the file's own times."""
        if not self._grain or not len(time):
            return time
        guide = self._guide(time, device)
        offsets = _follow(
            self._offset, time - guide - self._grain / 2, time - guide + self._grain / 2
        )
        if remember:
            self._last_time, self._last_guide, self._offset = time[-1], guide[-1], offsets[-1]
        restored: Floats = np.rint(guide + offsets)
        return restored


def _follow(value: float, low: Floats, high: Floats) -> Floats:
    """`value` clipped to each range in turn. Two clips make one, so the work halves each round."""
    reach = 1
    while reach < len(low):
        bounds = low[reach:], high[reach:]
        low[reach:], high[reach:] = low[:-reach].clip(*bounds), high[:-reach].clip(*bounds)
        reach *= 2
    return np.asarray(np.minimum(np.maximum(low, value), high))


def _checked(time_us: Floats, rows: pl.DataFrame) -> Floats:
    if (bad := abs(time_us) >= MAX_TIME_US).any():
        raise UserError(
            f"line {rows['line'][int(bad.argmax())]}: its time is too large; is --time-unit right?"
        )
    return np.rint(time_us)
