"""The interval between samples, from steps that have holes, bursts and changes of rate."""

import numpy as np
import polars as pl

from ivt_stream.formats.read.points import Floats, Mask
from ivt_stream.samples import HOLE_INTERVALS, MAX_RATE_HZ, MIN_RATE_HZ

#: Steps are compared in groups of this many, to notice a change of rate.
_GROUP = 60

#: A longer wait between two arrivals is a hole.
MAX_BURST_US = 100_000
_MAX_STEP_IN_BURST_US = 2000

#: Rows are missing in numbers where a hole begins or ends at more than this share of the steps.
_MANY_MISSING = 0.05


def mean_step(time: Floats) -> float:
    """Holes left out and repeats left in, as they may be rounding. 0 if there is none."""
    steps = np.diff(time)
    forward = steps[steps > 0]
    if not len(forward):
        return 0.0
    return float(steps[(steps >= 0) & (steps <= HOLE_INTERVALS * np.median(forward))].mean())


def is_rate(step_us: float) -> bool:
    return 0.99e6 / MAX_RATE_HZ <= step_us <= 1.01e6 / MIN_RATE_HZ


def step_of_device(head: pl.DataFrame, moved: Mask) -> float:
    """The step of the device's clock, or 0 if it is missing, gives no rate or is rounded."""
    if "device_time_us" not in head:
        return 0.0
    device = head["device_time_us"].to_numpy()
    stands = (np.diff(device) == 0) & (np.diff(head["time"].to_numpy()) > 0)
    step = mean_step(device)
    # Rows that were saved twice make it stand too, but then the gaze stands with it.
    return step if is_rate(step) and (stands & moved).sum() <= 0.001 * len(head) + 1 else 0.0


def step_of_bursts(time: Floats) -> float | None:
    """The mean step, if many samples came almost together with the one before."""
    steps = np.diff(time)
    steps = steps[(steps >= 0) & (steps < MAX_BURST_US)]
    if len(steps) < _GROUP or not is_rate(mean := float(steps.mean())):
        return None
    is_burst = steps < min(mean / 3, _MAX_STEP_IN_BURST_US)
    return mean if is_burst.mean() > 0.05 and not step_among_missing_rows(steps, 0) else None


def step_among_missing_rows(steps: Floats, grain: float) -> float | None:
    """The interval of which the steps are whole multiples, if many are more than one of it.

    `grain` is what the times are rounded to.
    """
    steps = steps[steps > 0]
    if len(steps) < 10:
        return None
    shortest = float(np.quantile(steps, 0.05, method="lower"))
    single = float(steps[abs(steps - shortest) <= max(shortest / 4, grain)].mean())
    if single < 2.5 * grain or not is_rate(single):
        return None
    multiples = np.rint(steps / single)
    near = (multiples >= 1) & (multiples <= 10)
    steps, multiples = steps[near], multiples[near]
    fits = abs(steps - multiples * single) <= max(0.15 * single, grain)
    # A change of rate gives longer steps too, but all in one run.
    changes = np.count_nonzero(np.diff(multiples > 1))
    if fits.mean() < 0.9 or changes < max(_MANY_MISSING * len(steps), 4):
        return None
    return float(steps[fits].sum() / multiples[fits].sum())


def before_rate_change(steps: Floats) -> Floats:
    """The engine follows a later change itself, and a mean across it would fit neither rate."""
    groups = np.median(steps[: len(steps) // _GROUP * _GROUP].reshape(-1, _GROUP), axis=1)
    changed = np.flatnonzero(abs(groups - groups[:1]) > 0.2 * groups[:1])
    return steps[: max(changed[0] - 1, 1) * _GROUP] if len(changed) else steps
