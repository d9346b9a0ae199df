"""Data quality over a rolling window and in each trial, and the alarms that follow from it."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ivt_stream.config import Settings
from ivt_stream.engine.fragmentation import TINY_SHARE, Fragmentation
from ivt_stream.items import Note
from ivt_stream.messages.base import Event
from ivt_stream.messages.events import (
    End,
    FixationEnd,
    SaccadeEnd,
    SessionStart,
    Timeline,
    TrialEnd,
    TrialStart,
)
from ivt_stream.messages.state import Alarm, Quality, TrialQuality
from ivt_stream.outputs.base import Output
from ivt_stream.precision import Tally, tally
from ivt_stream.samples import MIN_EYE_DISTANCE_MM, NO_TIME, SAMPLE, GazeState, Samples, Setup

#: Samples wait at most this long for the end of their fixation.
_MAX_UNSETTLED_S = 30
_TRIALS_KEPT, _SACCADES_KEPT = 8, 200
_UNSURE_US = 100_000
_FRAGMENTS = "Noise cuts fixations into fragments; try --preset adaptive"


@dataclass
class _Trial:
    start: TrialStart
    end_us: int | None = None
    sums: Tally = field(default_factory=Tally)


class QualityMeter(Output):
    """Collects samples and final fixations. The work is done when `measure` is called."""

    def __init__(self, settings: Settings, setup: Setup) -> None:
        self._settings, self._setup = settings, setup
        self._fresh = bytearray()
        self._samples: Samples = np.empty(0, SAMPLE)
        #: The start and end of each final fixation that may hold one of those samples.
        self._fixations: list[tuple[int, int]] = []
        #: Up to here all events are final, and up to here the trials have their samples.
        self._final_us = self._tallied_us = NO_TIME
        self._trials: deque[_Trial] = deque(maxlen=_TRIALS_KEPT)
        self._saccades: deque[SaccadeEnd] = deque(maxlen=_SACCADES_KEPT)
        self._seen_us: int | None = None
        self._raised: set[str] = set()
        self._latest: Quality | None = None

    @property
    def alarms(self) -> Sequence[Alarm]:
        return self._latest.alarms if self._latest else ()

    @property
    def distance_mm(self) -> float | None:
        """The eyes' mean distance in the present window."""
        self._take_fresh()
        return _distance_mm(self._window())

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if isinstance(item, bytes):
            self._fresh += item
        elif isinstance(item, Setup):
            self._setup = item
        elif item is None:
            self._latest = None
        for event in events:
            self._follow(event)

    def measure(
        self, stalled: bool, lag_ms: float | None, rest: GazeState | None = None
    ) -> Quality:
        """`rest` is the open fixation, if there is one."""
        self._take_fresh()
        samples, window_ms = self._window(), self._settings.quality_window_ms
        if stalled or not len(samples):
            self._raised.clear()
            alarms = (Alarm("no_samples", "No samples are arriving"),) if stalled else ()
            unknown = None, None, None, None, None, None, None
            quality = Quality(None, window_ms, "no_samples", *unknown, alarms)
        else:
            quality = self._measure(samples, lag_ms, rest)
        self._latest = quality
        return replace(
            quality,
            distance_assumed=not self._setup.channels.distance_measured,
            trials=tuple(map(self._describe, self._trials)),
        )

    def _follow(self, event: Event) -> None:
        if isinstance(event, End):
            self._final_us = event.end_us
            if isinstance(event, FixationEnd):
                self._fixations.append((event.start_us, event.end_us))
            elif isinstance(event, SaccadeEnd) and not self._settings.adaptive_threshold:
                self._saccades.append(event)
        elif isinstance(event, TrialStart):
            self._trials.append(_Trial(event))
        elif isinstance(event, TrialEnd) and self._trials:
            self._trials[-1].end_us = event.time_us
        elif isinstance(event, SessionStart):
            self._trials.clear()
            self._saccades.clear()
        elif isinstance(event, Timeline):
            self._take_fresh()
            self._samples, self._fixations = self._samples[:0], []
            self._final_us = self._tallied_us = NO_TIME

    def _take_fresh(self) -> None:
        # As bytes, which NumPy joins many times sooner than records.
        samples = np.frombuffer(self._samples.tobytes() + self._fresh, SAMPLE)
        self._samples, self._fresh = samples, bytearray()
        if not len(samples):
            return
        time_us = samples["time_us"]
        seen = np.flatnonzero(_found(samples, "left") | _found(samples, "right"))
        if len(seen):
            self._seen_us = int(time_us[seen[-1]])
        elif self._seen_us is None or self._seen_us > time_us[-1]:
            self._seen_us = int(time_us[0])
        self._tally_trials(max(self._final_us, int(time_us[-1]) - _MAX_UNSETTLED_S * 10**6))
        untallied = int(np.count_nonzero(time_us > self._tallied_us))
        most = round(4 * _MAX_UNSETTLED_S * self._setup.rate_hz)
        self._samples = samples[-max(min(untallied, most), len(self._window())) :]
        oldest_us = self._samples["time_us"][0]
        self._fixations = [span for span in self._fixations if span[1] >= oldest_us]

    def _tally_trials(self, until_us: int) -> None:
        time_us = self._samples["time_us"]
        for trial in self._trials:
            first_us = max(self._tallied_us + 1, trial.start.time_us)
            last_us = until_us if trial.end_us is None else min(until_us, trial.end_us - 1)
            if first_us <= last_us:
                inside = np.flatnonzero((time_us >= first_us) & (time_us <= last_us))
                if len(inside):
                    trial.sums += self._tally(self._samples[inside[0] : inside[-1] + 1])
        self._tallied_us = max(self._tallied_us, until_us)

    def _tally(self, samples: Samples) -> Tally:
        starts_us, ends_us = np.array(self._fixations, np.int64).reshape(-1, 2).T
        return tally(samples, starts_us, ends_us)

    def _describe(self, trial: _Trial) -> TrialQuality:
        final = trial.end_us is not None and trial.end_us <= self._tallied_us
        loss, precision_deg = _rounded(trial.sums.loss), _rounded(trial.sums.precision_deg)
        return TrialQuality(trial.start.trial, trial.start.time_us, loss, precision_deg, final)

    def _window(self) -> Samples:
        window_ms = self._settings.quality_window_ms
        # A clock that stands still must not make the window grow.
        samples = self._samples[-round(window_ms * self._setup.rate_hz / 250) - 1 :]
        time_us = samples["time_us"]
        outside = np.flatnonzero(abs(time_us[-1:] - time_us) > window_ms * 1000)
        return samples[outside.max(initial=-1) + 1 :]

    def _measure(self, samples: Samples, lag_ms: float | None, rest: GazeState | None) -> Quality:
        window_ms, time_us = self._settings.quality_window_ms, samples["time_us"]
        left, right = _found(samples, "left"), _found(samples, "right")
        now_us, span_us = int(time_us[-1]), int(time_us[-1] - time_us[0])
        tracking: Any = ["blink", "left", "right", "both"][int(left[-1]) + 2 * int(right[-1])]
        if now_us - (self._seen_us or 0) > self._settings.alarm_face_ms * 1000:
            tracking = "no_face"
        quality = Quality(
            now_us,
            window_ms,
            tracking,
            _loss(left),
            _loss(right),
            _loss(left | right),
            _rounded(self._precision_deg(samples, rest)),
            round((len(samples) - 1) / span_us * 1e6, 1) if span_us > 0 else None,
            _distance_mm(samples),
            lag_ms,
            (),
        )
        return replace(quality, alarms=self._alarms(quality, span_us >= window_ms * 500))

    def _precision_deg(self, samples: Samples, rest: GazeState | None) -> float | None:
        sums = self._tally(samples)
        if not sums.steps and rest and rest.sure_start_us is not None:
            # A long fixation fills the window. Its newest samples may belong to the next saccade.
            span_us = np.array([[rest.sure_start_us], [rest.time_us - _UNSURE_US]])
            sums = tally(samples, *span_us)
        return sums.precision_deg

    def _alarms(self, q: Quality, settled: bool) -> tuple[Alarm, ...]:
        limits, channels = self._settings, self._setup.channels
        if q.tracking == "no_face":
            self._raised = {"no_face"}
            return (Alarm("no_face", "The tracker sees no eyes"),)
        shortfall = q.rate_hz and 1 - q.rate_hz / self._setup.rate_hz
        nearness = q.distance_mm and limits.alarm_near_mm / q.distance_mm
        both_lost = (q.loss_both or 0) > limits.alarm_loss * (1 - limits.alarm_hysteresis)
        left, right = channels.left and not both_lost, channels.right and not both_lost
        fragmentation = Fragmentation()
        fragmentation.add(self._saccades)
        # A name, its measure, the limit above which it is raised, and its text.
        checks = [
            ("loss", q.loss_both, limits.alarm_loss, "Gaze is often lost"),
            ("left_eye", left and q.loss_left, limits.alarm_loss, "The left eye is often lost"),
            ("right_eye", right and q.loss_right, limits.alarm_loss, "The right eye is often lost"),
            ("noise", q.precision_deg, limits.alarm_precision_deg, "Gaze is noisy"),
            ("fragments", fragmentation.tiny_share, TINY_SHARE, _FRAGMENTS),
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


def _found(samples: Samples, side: str) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = np.isfinite(samples[side]["gaze_x_mm"])
    return found


def _distance_mm(samples: Samples) -> float | None:
    of_each_eye = [samples[side]["eye_z_mm"][_found(samples, side)] for side in ("left", "right")]
    distances = np.concatenate(of_each_eye)
    distances = distances[np.isfinite(distances) & (distances >= MIN_EYE_DISTANCE_MM)]
    return round(float(distances.mean()), 1) if len(distances) else None


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
