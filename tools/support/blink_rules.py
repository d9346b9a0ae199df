"""The published rules for blinks on whole arrays, and a way to compare two lists of blinks.

After Nyström, Andersson, Niehorster, Hessels and Hooge (2024), doi:10.3758/s13428-023-02333-9.
"""

import numpy as np
from scipy.signal import find_peaks, peak_widths

from tools.support.coded import runs


def blinks_in_whole_array(samples):
    """The start and the end of each, in microseconds."""
    time_us = samples["time_us"]
    both = np.ma.masked_invalid([samples[side]["openness_mm"] for side in ("left", "right")])
    openness = both.mean(axis=0).filled(np.nan)
    known = np.isfinite(openness)
    filled = np.interp(time_us, time_us[known], openness[known])
    for first, last in runs(~known):
        if (last - first + 1) * np.median(np.diff(time_us)) <= 40_000:
            openness[first : last + 1] = filled[first : last + 1]

    velocity = np.gradient(openness, time_us / 1e6)
    moving = 3 * np.nanmedian(np.abs(velocity - np.nanmedian(velocity)))
    velocity = np.nan_to_num(velocity)
    dips, _ = find_peaks(-filled, prominence=0.1 * np.nanmedian(openness))
    # The lids' peak speeds are looked for on the two flanks of a dip, and not in its noisy bottom.
    *_, left_tops, right_tops = peak_widths(-filled, dips, rel_height=0.8)
    *_, left_feet, right_feet = peak_widths(-filled, dips, rel_height=0.3)
    flanks = np.array([left_tops, left_feet + 2, right_feet, right_tops + 2], int).T

    blinks = []
    for left_top, left_foot, right_foot, right_top in flanks:
        closing = left_top + np.argmin(velocity[left_top:left_foot])
        opening = right_foot + np.argmax(velocity[right_foot:right_top])
        starts = np.flatnonzero(velocity[:closing] > -moving)
        ends = opening + np.flatnonzero(velocity[opening:] < moving / 3)
        if min(-velocity[closing], velocity[opening]) >= 2 * moving and len(starts) and len(ends):
            blinks.append((time_us[starts[-1]], time_us[ends[0]]))

    joined = []
    for start_us, end_us in sorted(blinks):
        if joined and start_us - joined[-1][1] < 100_000:
            start_us, end_us = joined[-1][0], max(joined.pop()[1], end_us)
        joined.append((start_us, end_us))
    return joined


def errors_us(true, found):
    """For each true blink that a found one overlaps, how far its two ends are off."""
    matches = (next(((c - a, d - b) for c, d in found if c < b and d > a), None) for a, b in true)
    return np.reshape([match for match in matches if match], (-1, 2))
