"""Finds the longest stretch in which gaze rests in one place.

It is not told where the target is, so it cannot prefer gaze for being near the target. It does not
use the fixation filter, whose fixed threshold cuts noisy data into fragments.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ivt_stream.validation.angles import Floats

_SMOOTHING_US = 100_000
#: Gaze rests while its smoothed position stays within a radius. Noise widens that radius.
_MIN_RADIUS_DEG, _MAX_RADIUS_DEG, _RADIUS_IN_NOISES = 0.5, 2.5, 3.0
#: A loss of this length may be a blink, and the lid bends gaze for this long on either side.
_BLINK_US, _LID_US = 50_000, 60_000
#: The slow ends of a saccade lie within the radius, so this much is cut off beside one.
_SACCADE_TAIL_US = 30_000
#: Positions are smoothed and compared on a grid of this step, whatever the tracker's rate.
_GRID_US = 10_000


class Stretch(NamedTuple):
    """`part` includes the blinks in it and beside it. `bent` marks those of its samples that lie
    beside a blink and away from the resting place."""

    part: slice
    bent: NDArray[np.bool_]


def settled(time_us: NDArray[np.int64], gaze_deg: Floats) -> Stretch | None:
    """`gaze_deg` has a row of two angles for each time, and NaN where gaze is lost."""
    seen = np.isfinite(gaze_deg[:, 0])
    beside_blink = seen & _beside_blink(time_us, seen)
    trusted = seen & ~beside_blink
    if trusted.sum() < 3:
        return None
    smooth, places = _smoothed(time_us[trusted], gaze_deg[trusted])
    noise_deg = np.median(np.linalg.norm(gaze_deg[trusted] - smooth, axis=1))
    radius_deg = np.clip(_RADIUS_IN_NOISES * noise_deg, _MIN_RADIUS_DEG, _MAX_RADIUS_DEG)

    trusted_before = np.concatenate([[0], trusted.cumsum()])
    trusted_at = np.flatnonzero(trusted)
    best = 0, 0, 0
    for place in places:
        away = trusted_at[np.linalg.norm(smooth - place, axis=1) > radius_deg]
        starts, ends = np.append(0, away + 1), np.append(away, len(seen))
        counts = trusted_before[ends] - trusted_before[starts]
        longest = counts.argmax()
        # Of two equal stretches the later wins, since the earlier may be on the last target.
        best = max(best, (int(counts[longest]), int(starts[longest]), int(ends[longest])))
    _, start, end = best
    if start > 0:
        start = int(np.searchsorted(time_us, time_us[start] + _SACCADE_TAIL_US))
    if end < len(seen):
        end = int(np.searchsorted(time_us, time_us[end - 1] - _SACCADE_TAIL_US, "right"))
    part = slice(start, end)
    if not trusted[part].any():
        return None
    centre = np.median(gaze_deg[part][trusted[part]], axis=0)
    off_centre = np.linalg.norm(gaze_deg[part] - centre, axis=1) > radius_deg
    return Stretch(part, beside_blink[part] & off_centre)


def _beside_blink(time_us: NDArray[np.int64], seen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    beside = np.zeros(len(seen), bool)
    edges = np.flatnonzero(np.diff(np.concatenate([[True], seen, [True]])))
    for lost_us, back_us in time_us.take(edges, mode="clip").reshape(-1, 2):
        if back_us - lost_us >= _BLINK_US:
            beside |= (time_us >= lost_us - _LID_US) & (time_us < back_us + _LID_US)
    return beside


def _smoothed(time_us: NDArray[np.int64], gaze_deg: Floats) -> tuple[Floats, Floats]:
    """The running median at each sample, and at each step of the grid that has a sample."""
    _, firsts, steps = np.unique(time_us // _GRID_US, return_index=True, return_inverse=True)
    starts = np.searchsorted(time_us, time_us[firsts] - _SMOOTHING_US // 2)
    ends = np.searchsorted(time_us, time_us[firsts] + _SMOOTHING_US // 2, "right")
    places = np.array([np.median(gaze_deg[a:b], axis=0) for a, b in zip(starts, ends, strict=True)])
    return places[steps], places
