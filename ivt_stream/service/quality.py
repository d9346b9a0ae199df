"""Data quality over a rolling window, and the alarms that follow from it."""

from math import degrees
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ivt_stream.config.quality import QualitySettings
from ivt_stream.messages.state import Alarm, Quality
from ivt_stream.samples import Label, Samples, Setup

#: Columns of the window. A lost eye has NaN.
_TIME, _LEFT, _RIGHT = 0, 1, 4
_FIELDS = ("gaze_x_mm", "gaze_y_mm", "eye_z_mm")


class QualityMeter:
    """Takes samples as they come, and their labels a little later."""

    def __init__(self, settings: QualitySettings, setup: Setup) -> None:
        self._settings, self.setup = settings, setup
        self._rows: NDArray[np.float64] = np.empty((0, 1 + 2 * len(_FIELDS)))
        self._labels: NDArray[np.int8] = np.empty(0, np.int8)
        self._seen_us: float | None = None
        self._raised: set[str] = set()

    def add(self, samples: Samples, labels: list[NDArray[np.int8]]) -> None:
        eyes = [samples[side][field] for side in ("left", "right") for field in _FIELDS]
        rows = np.concatenate([self._rows, np.column_stack([samples["time_us"], *eyes])])
        known = np.concatenate([self._labels, *labels])
        if not len(rows):
            return
        seen = np.flatnonzero(np.isfinite(rows[:, _LEFT]) | np.isfinite(rows[:, _RIGHT]))
        if len(seen):
            self._seen_us = rows[seen[-1], _TIME]
        elif self._seen_us is None or self._seen_us > rows[-1, _TIME]:
            self._seen_us = rows[0, _TIME]
        outside = abs(rows[-1, _TIME] - rows[:, _TIME]) > self._settings.quality_window_ms * 1000
        # A clock that stands still must not make the window grow.
        outside[: -round(self._settings.quality_window_ms * self.setup.rate_hz / 250) - 1] = True
        start = min(np.flatnonzero(outside).max(initial=-1) + 1, len(known))
        self._rows, self._labels = rows[start:], known[start:]

    def measure(self, stalled: bool, lag_ms: float | None) -> Quality:
        rows, window_ms = self._rows, self._settings.quality_window_ms
        if stalled or not len(rows):
            self._raised.clear()
            alarms = (Alarm("no_samples", "No samples are arriving"),) if stalled else ()
            return Quality(
                None, window_ms, "no_samples", None, None, None, None, None, None, None, alarms
            )
        left, right = np.isfinite(rows[:, _LEFT]), np.isfinite(rows[:, _RIGHT])
        now_us, span_us = rows[-1, _TIME], rows[-1, _TIME] - rows[0, _TIME]
        tracking: Any = ["blink", "left", "right", "both"][left[-1] + 2 * right[-1]]
        if now_us - (self._seen_us or 0) > self._settings.alarm_face_ms * 1000:
            tracking = "no_face"
        distances = np.concatenate([rows[left, _LEFT + 2], rows[right, _RIGHT + 2]])
        distances = distances[np.isfinite(distances)]
        distance_mm = round(float(distances.mean()), 1) if len(distances) else None
        quality = Quality(
            int(now_us),
            window_ms,
            tracking,
            _loss(left),
            _loss(right),
            _loss(left | right),
            self._precision_deg(distance_mm),
            round(float((len(rows) - 1) / span_us * 1e6), 1) if span_us > 0 else None,
            distance_mm,
            lag_ms,
            (),
        )
        return replace(quality, alarms=self._alarms(quality, span_us >= window_ms * 500))

    def _precision_deg(self, distance_mm: float | None) -> float | None:
        """The RMS step between raw samples within fixations, over both eyes."""
        still = self._labels[: len(self._rows)] == Label.Fixation
        steps = np.diff(self._rows[: len(still)], axis=0)[still[1:] & still[:-1]] ** 2
        squares = np.concatenate([steps[:, at] + steps[:, at + 1] for at in (_LEFT, _RIGHT)])
        squares = squares[np.isfinite(squares)]
        if not (len(squares) and distance_mm):
            return None
        return round(degrees(np.sqrt(squares.mean()) / abs(distance_mm)), 3)

    def _alarms(self, q: Quality, settled: bool) -> tuple[Alarm, ...]:
        limits, channels = self._settings, self.setup.channels
        if q.tracking == "no_face":
            self._raised = {"no_face"}
            return (Alarm("no_face", "The tracker sees no eyes"),)
        shortfall = q.rate_hz and 1 - q.rate_hz / self.setup.rate_hz
        nearness = q.distance_mm and limits.alarm_near_mm / q.distance_mm
        both_lost = (q.loss_both or 0) > limits.alarm_loss * (1 - limits.alarm_hysteresis)
        left, right = channels.left and not both_lost, channels.right and not both_lost
        # A name, its measure, the limit above which it is raised, and its text.
        checks = [
            ("loss", q.loss_both, limits.alarm_loss, "Gaze is often lost"),
            ("left_eye", left and q.loss_left, limits.alarm_loss, "The left eye is often lost"),
            ("right_eye", right and q.loss_right, limits.alarm_loss, "The right eye is often lost"),
            ("noise", q.precision_deg, limits.alarm_precision_deg, "Gaze is noisy"),
            ("too_near", nearness, 1, "The participant sits too near"),
            ("too_far", q.distance_mm, limits.alarm_far_mm, "The participant sits too far away"),
            ("rate", shortfall, limits.alarm_rate_drop, "Samples are missing"),
            ("lag", q.lag_ms, limits.alarm_lag_ms, "The service runs behind"),
        ]
        alarms = tuple(
            Alarm(name, text)
            for name, value, limit, text in checks
            if settled
            and (value or 0) > limit * (1 - limits.alarm_hysteresis * (name in self._raised))
        )
        self._raised = {alarm.name for alarm in alarms}
        return alarms


def _loss(seen: NDArray[np.bool_]) -> float:
    return round(1 - float(seen.mean()), 3)
