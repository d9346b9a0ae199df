"""A simulated participant, whose true events are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import atan, degrees, dist, radians, tan

import numpy as np
from numpy.typing import NDArray

from ivt_stream.samples import Eye, Item, Label, Samples, Setup, make_samples
from ivt_stream.screen import Screen

WIDTH_MM, HEIGHT_MM, DISTANCE_MM = 527.0, 296.0, 630.0
SCREEN = Screen(WIDTH_MM, HEIGHT_MM, 1920, 1080)

_CENTRE = (WIDTH_MM / 2, HEIGHT_MM / 2)
_MM_PER_DEG = DISTANCE_MM * tan(radians(1))

#: Start in seconds, label, and the gaze point at the start and at the end.
_Episode = tuple[float, int, float, float, float, float]


@dataclass(frozen=True)
class Simulated:
    setup: Setup
    samples: Samples
    labels: NDArray[np.int8]


def simulate(
    seconds: float,
    rate_hz: float = 120.0,
    seed: int = 0,
    *,
    noise_deg: float = 0.04,
    blinks_per_minute: float = 12.0,
    dropouts_per_minute: float = 10.0,
    start_us: int = 0,
) -> Simulated:
    """Free viewing that begins and ends at the screen's centre. A dropout loses one eye."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    script = np.array(list(_episodes(rng, seconds, blinks_per_minute)))
    starts = script[:, 0]
    episode = np.searchsorted(starts, time_s, side="right") - 1
    labels = script[:, 1].astype(np.int8)[episode]
    part = (time_s - starts[episode]) / np.diff(starts, append=np.inf)[episode]
    part = part**3 * (10 - 15 * part + 6 * part**2)  # minimum jerk
    x, y = (
        script[episode, at] + part * (script[:, at + 2] - script[:, at])[episode] for at in (2, 3)
    )

    sway = np.sin(time_s * 0.6)
    eyes = []
    for side in (-1, 1):
        seen = np.where(labels == Label.EyesNotFound, np.nan, 1.0)
        for begin_s in rng.uniform(0, seconds, rng.poisson(dropouts_per_minute * seconds / 120)):
            first, last = np.searchsorted(time_s, [begin_s, begin_s + rng.uniform(0.03, 0.3)])
            seen[first:last] = np.nan
        noise_mm = rng.normal(0, noise_deg * _MM_PER_DEG, (2, len(time_s)))
        values = (
            x + noise_mm[0] + side * 0.2 * _MM_PER_DEG,
            y + noise_mm[1],
            _CENTRE[0] + side * 31.5 + 6 * sway,
            110 + 2 * sway,
            DISTANCE_MM + 9 * sway,
        )
        pupil_mm = np.round((3.4 + 0.3 * sway) * seen, 3)
        eyes.append(Eye(*(np.round(v * seen, 2) for v in values))._replace(pupil_mm=pupil_mm))
    labels[np.isnan(eyes[0].gaze_x_mm) & np.isnan(eyes[1].gaze_x_mm)] = Label.EyesNotFound
    time_us = start_us + np.round(time_s * 1e6).astype(np.int64)
    return Simulated(Setup(rate_hz, SCREEN), make_samples(time_us, eyes[0], eyes[1]), labels)


def simulate_endlessly(rate_hz: float, seed: int = 0) -> Iterator[Item]:
    yield Setup(rate_hz, SCREEN)
    size = round(20 * rate_hz)
    for part in count():
        start_us = round(part * size * 1e6 / rate_hz)
        yield simulate(size / rate_hz, rate_hz, seed + part, start_us=start_us).samples


def _episodes(
    rng: np.random.Generator, seconds: float, blinks_per_minute: float
) -> Iterator[_Episode]:
    now_s, here = 0.0, _CENTRE
    while True:
        yield now_s, Label.Fixation, *here, *here
        stay_s = min(0.12 + rng.gamma(2.5, 0.07), 0.9)
        now_s += stay_s
        ending = now_s > seconds - 1.3
        if ending and here == _CENTRE:
            return
        there = _CENTRE if ending else _target(rng, here)
        if rng.random() < blinks_per_minute / 60 * stay_s:
            yield now_s, Label.EyesNotFound, *here, *there
            now_s += rng.uniform(0.1, 0.25)
        else:
            yield now_s, Label.Saccade, *here, *there
            # The main sequence: 21 ms, and 2.2 ms for each degree.
            now_s += 0.021 + 0.0022 * degrees(atan(dist(here, there) / DISTANCE_MM))
        here = there


def _target(rng: np.random.Generator, here: tuple[float, float]) -> tuple[float, float]:
    while True:
        step_mm, angle = (1.5 + rng.gamma(2, 3)) * _MM_PER_DEG, rng.uniform(0, 2 * np.pi)
        x, y = here[0] + step_mm * np.cos(angle), here[1] + step_mm * np.sin(angle)
        on_screen = 20 < x < WIDTH_MM - 20 and 15 < y < HEIGHT_MM - 15
        if on_screen and dist((x, y), _CENTRE) > 1.5 * _MM_PER_DEG:
            return float(x), float(y)
