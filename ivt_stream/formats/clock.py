"""A recording's times in microseconds, and its sample rate, from the head of its time columns."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ivt_stream.errors import UserError
from ivt_stream.formats.columns import Columns
from ivt_stream.samples import HOLE_INTERVALS, MAX_RATE_HZ, MIN_RATE_HZ, NO_TIME

Floats = NDArray[np.float64]

US_PER_UNIT = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6}

#: Times pass through floats, which hold whole microseconds exactly up to here.
MAX_TIME_US = 2**53

#: Steps are compared in groups of this many, to notice a change of rate.
_GROUP = 60

#: One sample has no rate, and its one event does not depend on any.
_RATE_OF_ONE_SAMPLE_HZ = 60.0


class Clock:
    """`head` is the first sample rows. A declared rate is taken as it is, and so are its times."""

    def __init__(
        self, head: pl.DataFrame, columns: Columns, method: str, declared_hz: float | None
    ) -> None:
        self._has_device = "device_time_us" in columns and (
            declared_hz is not None or _is_rate(_mean_step(head["device_time_us"].to_numpy()))
        )
        self._scale = US_PER_UNIT[columns.time_unit or self._find_unit(head, columns)]
        self._grain = 0.0
        if declared_hz is not None:
            self.rate_hz = declared_hz
            return
        time, device = self._columns(head)
        self._prepare_restoring(time, device)
        time = self._restore(time, device, remember=False)
        steps = np.diff(device if self._has_device else time)
        steps = steps[steps > 0]
        if not len(steps) and len(time) > 2:
            raise UserError("its times never advance; were they rounded when it was saved?")
        self.rate_hz = _RATE_OF_ONE_SAMPLE_HZ
        if len(steps):
            steps = _before_rate_change(steps)
            steps = steps[steps <= HOLE_INTERVALS * np.median(steps)]
            self.rate_hz = 1e6 / float(steps.mean() if method == "mean" else np.median(steps))
        # The device's rate says nothing about the unit of the other column.
        for rate in (self.rate_hz, 1e6 / (_mean_step(time) or 1e6 / self.rate_hz)):
            if not _is_rate(1e6 / rate):
                raise UserError(
                    f"its times give {rate:,.6g} samples a second, outside the limits of "
                    f"{MIN_RATE_HZ:g} to {MAX_RATE_HZ:g}; if their unit is misread, set "
                    "--time-unit, and save numbers without thousands separators"
                )
        self.rate_hz = min(max(self.rate_hz, MIN_RATE_HZ), MAX_RATE_HZ)

    def _find_unit(self, head: pl.DataFrame, columns: Columns) -> str:
        step = _mean_step(head["time"].to_numpy())
        others = [
            _mean_step(head[key].to_numpy()) * US_PER_UNIT[key.rpartition("_")[2]]
            for key in ("device_time_us", "time_us", "time_ms", "time_s")
            if key in columns and (self._has_device or key != "device_time_us")
        ]
        for unit, scale in US_PER_UNIT.items():
            if any(other / 3 < step * scale < other * 3 for other in others):
                return unit
        # Pro Lab writes one of two units, and at most one of them gives a tracker's rate.
        for unit in ("us", "ms") if columns.pro_lab else ():
            if _is_rate(step * US_PER_UNIT[unit]):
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
        return time.astype(np.int64), np.where(np.isnan(device), NO_TIME, device).astype(np.int64)

    def _prepare_restoring(self, time: Floats, device: Floats) -> None:
        if len(time) < 3 or (time % 1000).any():
            return
        self._grain = 1000.0
        if self._has_device:
            while time.any() and not (time % (self._grain * 10)).any():
                self._grain *= 10
        steps = np.diff(time)
        self._step = float(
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


def _before_rate_change(steps: Floats) -> Floats:
    """The engine follows a later change itself, and a mean across it would fit neither rate."""
    groups = np.median(steps[: len(steps) // _GROUP * _GROUP].reshape(-1, _GROUP), axis=1)
    changed = np.flatnonzero(abs(groups - groups[:1]) > 0.2 * groups[:1])
    return steps[: max(changed[0] - 1, 1) * _GROUP] if len(changed) else steps


def _checked(time_us: Floats, rows: pl.DataFrame) -> Floats:
    if (bad := abs(time_us) >= MAX_TIME_US).any():
        raise UserError(
            f"line {rows['line'][int(bad.argmax())]}: its time is too large; is --time-unit right?"
        )
    return np.rint(time_us)


def _mean_step(time: Floats) -> float:
    """Holes left out and repeats left in, as they may be rounding. 0 if there is none."""
    steps = np.diff(time)
    forward = steps[steps > 0]
    if not len(forward):
        return 0.0
    return float(steps[(steps >= 0) & (steps <= HOLE_INTERVALS * np.median(forward))].mean())


def _is_rate(step_us: float) -> bool:
    return 0.99e6 / MAX_RATE_HZ <= step_us <= 1.01e6 / MIN_RATE_HZ
