"""A simulated participant, whose true events are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import atan, degrees, dist, radians, tan
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ivt_stream.samples import Eye, Label, Samples, Setup, make_samples
from ivt_stream.screen import Screen

WIDTH_MM, HEIGHT_MM, DISTANCE_MM = 527.0, 296.0, 630.0
SCREEN = Screen(WIDTH_MM, HEIGHT_MM, 1920, 1080)
CENTRE = (WIDTH_MM / 2, HEIGHT_MM / 2)
MM_PER_DEG = DISTANCE_MM * tan(radians(1))

_OPEN_MM, _OPENNESS_NOISE_MM = 10.0, 0.02

#: The lids begin to close this long before gaze is lost, and are open this long after it is back.
_LID_LEAD_S, _LID_TAIL_S = 0.03, 0.07

#: A partial blink begins this long after its fixation does, and lasts this long.
_PARTIAL_DELAY_S, _PARTIAL_S = 0.05, 0.16

Point: TypeAlias = tuple[float, float]
Floats: TypeAlias = NDArray[np.float64]


class Episode(NamedTuple):
    """Gaze goes from one point to another, in mm, until the next episode starts.

    The label `EyesNotFound` makes it a blink. In a fixation, `partial_blink` is the share by
    which the lids close for a moment, while gaze stays valid.
    """

    start_s: float
    label: int
    x0: float
    y0: float
    x1: float
    y1: float
    partial_blink: float = 0.0


class Blink(NamedTuple):
    """When the lids move, and by which share they close."""

    start_s: float
    end_s: float
    closure: float


@dataclass(frozen=True)
class Simulated:
    setup: Setup
    samples: Samples
    labels: NDArray[np.int8]
    #: Their times count from the first sample.
    blinks: Sequence[Blink] = ()


def simulate(
    seconds: float,
    rate_hz: float = 120.0,
    seed: int = 0,
    *,
    noise_deg: float = 0.04,
    blinks_per_minute: float = 12.0,
    dropouts_per_minute: float = 10.0,
    start_us: int = 0,
    openness: bool = True,
) -> Simulated:
    """Free viewing that begins and ends at the screen's centre. A dropout loses one eye. Partial
    blinks come on top of `blinks_per_minute`, and show only in the eyes' `openness`."""
    # The lids have their own generator, so that gaze is the same with and without them.
    rng, lid_rng = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    episodes = list(_free_viewing(rng, seconds, blinks_per_minute))
    if openness:
        _add_partial_blinks(lid_rng, episodes, blinks_per_minute)

    dropouts, gaze_noise_deg = [], []
    for side in ("left", "right"):
        for begin_s in rng.uniform(0, seconds, rng.poisson(dropouts_per_minute * seconds / 120)):
            first, last = np.searchsorted(time_s, [begin_s, begin_s + rng.uniform(0.03, 0.3)])
            dropouts.append((side, first, last))
        gaze_noise_deg.append(rng.normal(0, noise_deg, (2, len(time_s))))
    samples, labels = _render(episodes, time_s, gaze_noise_deg, lid_rng)

    samples["time_us"] += start_us
    for side, first, last in dropouts:
        samples[side][first:last] = np.nan
    if not openness:
        samples["left"]["openness_mm"] = samples["right"]["openness_mm"] = np.nan
    lost = np.isnan(samples["left"]["gaze_x_mm"]) & np.isnan(samples["right"]["gaze_x_mm"])
    labels[lost] = Label.EyesNotFound
    return Simulated(Setup(rate_hz, SCREEN), samples, labels, list(_blinks(episodes)))


def render(
    episodes: Sequence[Episode], time_s: Floats, rng: np.random.Generator, noise_deg: float = 0.04
) -> tuple[Samples, NDArray[np.int8]]:
    """The samples at these times, and their true labels. The last episode lasts for ever. The lids
    move before and after a blink's own episode, so give one more episode on each side."""
    return _render(episodes, time_s, list(rng.normal(0, noise_deg, (2, 2, len(time_s)))), rng)


def fixation_s(rng: np.random.Generator) -> float:
    return min(0.12 + rng.gamma(2.5, 0.07), 0.9)


def blink_s(rng: np.random.Generator) -> float:
    """How long gaze is lost in a blink."""
    return rng.uniform(0.1, 0.25)


def saccade_s(here: Point, there: Point) -> float:
    """The main sequence: 21 ms, and 2.2 ms for each degree."""
    return 0.021 + 0.0022 * degrees(atan(dist(here, there) / DISTANCE_MM))


def next_place(rng: np.random.Generator, here: Point) -> Point:
    """Where free viewing goes next: on the screen, and not at its centre."""
    from_x, from_y = min(max(here[0], 0), WIDTH_MM), min(max(here[1], 0), HEIGHT_MM)
    while True:
        step_mm, angle = (1.5 + rng.gamma(2, 3)) * MM_PER_DEG, rng.uniform(0, 2 * np.pi)
        x, y = from_x + step_mm * np.cos(angle), from_y + step_mm * np.sin(angle)
        on_screen = 20 < x < WIDTH_MM - 20 and 15 < y < HEIGHT_MM - 15
        if on_screen and dist((x, y), CENTRE) > 1.5 * MM_PER_DEG:
            return float(x), float(y)


def _free_viewing(
    rng: np.random.Generator, seconds: float, blinks_per_minute: float
) -> Iterator[Episode]:
    now_s, here = 0.0, CENTRE
    while True:
        yield Episode(now_s, Label.Fixation, *here, *here)
        stay_s = fixation_s(rng)
        now_s += stay_s
        ending = now_s > seconds - 1.3
        if ending and here == CENTRE:
            return
        there = CENTRE if ending else next_place(rng, here)
        if rng.random() < blinks_per_minute / 60 * stay_s:
            yield Episode(now_s, Label.EyesNotFound, *here, *there)
            now_s += blink_s(rng)
        else:
            yield Episode(now_s, Label.Saccade, *here, *there)
            now_s += saccade_s(here, there)
        here = there


def _add_partial_blinks(
    rng: np.random.Generator, episodes: list[Episode], blinks_per_minute: float
) -> None:
    """About one for every three whole blinks, in long fixations between two saccades."""
    for at in range(1, len(episodes) - 1):
        before, episode, after = episodes[at - 1 : at + 2]
        is_long = after.start_s - episode.start_s > _PARTIAL_DELAY_S + _PARTIAL_S + 0.1
        between_saccades = before.label == after.label == Label.Saccade
        if is_long and between_saccades and rng.random() < blinks_per_minute / 180:
            episodes[at] = episode._replace(partial_blink=rng.uniform(0.2, 0.5))


def _blinks(episodes: Sequence[Episode]) -> Iterator[Blink]:
    starts_s = [*(episode.start_s for episode in episodes), np.inf]
    for episode, (start_s, end_s) in zip(episodes, pairwise(starts_s), strict=True):
        if episode.label == Label.EyesNotFound:
            yield Blink(start_s - _LID_LEAD_S, end_s + _LID_TAIL_S, 1.0)
        elif episode.partial_blink:
            start_s += _PARTIAL_DELAY_S
            yield Blink(start_s, start_s + _PARTIAL_S, episode.partial_blink)


def _openness_mm(episodes: Sequence[Episode], time_s: Floats) -> Floats:
    """The lids close in at most 60 ms, and take twice as long to open."""
    closure = np.zeros(len(time_s))
    for blink in _blinks(episodes):
        during = slice(*np.searchsorted(time_s, [blink.start_s, blink.end_s]))
        closing_s = min((blink.end_s - blink.start_s) / 3, 0.06)
        closed = (time_s[during] - blink.start_s) / closing_s
        not_yet_open = (blink.end_s - time_s[during]) / (2 * closing_s)
        progress = np.minimum(np.minimum(closed, not_yet_open), 1)
        closure[during] = blink.closure * np.sin(progress * np.pi / 2) ** 2
    return _OPEN_MM * (1 - closure)


def _render(
    episodes: Sequence[Episode],
    time_s: Floats,
    gaze_noise_deg: Sequence[Floats],
    lid_rng: np.random.Generator,
) -> tuple[Samples, NDArray[np.int8]]:
    starts_s, kinds, x0, y0, x1, y1, _ = np.array(episodes).T
    at = np.searchsorted(starts_s, time_s, side="right") - 1
    labels = kinds.astype(np.int8)[at]
    part = (time_s - starts_s[at]) / np.diff(starts_s, append=np.inf)[at]
    part = part**3 * (10 - 15 * part + 6 * part**2)  # minimum jerk
    x, y = x0[at] + part * (x1 - x0)[at], y0[at] + part * (y1 - y0)[at]

    sway = np.sin(time_s * 0.6)
    seen = np.where(labels == Label.EyesNotFound, np.nan, 1.0)
    pupil_mm = np.round((3.4 + 0.3 * sway) * seen, 3)
    openness_mm = _openness_mm(episodes, time_s)
    eyes = []
    for side, noise_deg in zip((-1, 1), gaze_noise_deg, strict=True):
        values = (
            x + (noise_deg[0] + side * 0.2) * MM_PER_DEG,
            y + noise_deg[1] * MM_PER_DEG,
            CENTRE[0] + side * 31.5 + 6 * sway,
            110 + 2 * sway,
            DISTANCE_MM + 9 * sway,
        )
        measured_mm = np.abs(lid_rng.normal(openness_mm * (1 + side * 0.02), _OPENNESS_NOISE_MM))
        eye = Eye(*(np.round(value * seen, 2) for value in values))
        eyes.append(eye._replace(pupil_mm=pupil_mm, openness_mm=np.round(measured_mm, 3)))
    return make_samples(np.round(time_s * 1e6).astype(np.int64), eyes[0], eyes[1]), labels
