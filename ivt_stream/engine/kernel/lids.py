"""Blinks from eye openness, after Nyström, Andersson, Niehorster, Hessels and Hooge (2024).

A blink is a dip in openness that is deep enough, and in which the lids close and open quickly.
What is quick follows from the noise in their velocity. `docs/onsets.md` gives the rules in full.

Look-ahead: half the velocity's window, and a gap in openness until it is too long to fill.
"""

import math

from ivt_stream.engine.kernel.blinks import announce_blink, confirm, dismiss, suspect
from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.running_median import add_value, median_of
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.blinks import Phase
from ivt_stream.engine.kernel.state.gaze import Sample
from ivt_stream.engine.kernel.state.rules import LEFT, RIGHT
from ivt_stream.samples import MAX_RATE_HZ

#: A value outside this range says that openness is not known.
WIDEST_MM = 100.0

#: Gaps in openness are filled up to this length. After the longer time, openness counts as absent.
FILL_US, ABSENT_US = 40_000, 1_000_000

#: The most samples that such a gap can hold.
MOST_FILLED = math.ceil(FILL_US * MAX_RATE_HZ / 1e6) + 1

#: A velocity is the slope of a line through the samples within this time on each side.
REACH_US = 8_500

#: That line sees a movement too early and for too long, by about this share of its reach.
BLUR_SHARE = 0.7

#: The running medians take every value until they have this many, and then one at this interval.
FIRST_VALUES, MEDIAN_STEP_US = 24, 150_000

#: The lids move from this many times their median speed, and at least from this speed in mm/s.
MEDIAN_SPEEDS, LEAST_SPEED = 3.0, 1.0

#: Below this share of their peak speed the lids have opened, however little noise there is.
RESIDUE_SHARE = 0.02

#: A dip must have this share of the median openness, and at least this depth.
DIP_SHARE, LEAST_DIP_MM = 0.1, 0.3

#: Below this share of the median openness, the measure is so noisy that no dip begins there.
OPEN_SHARE = 0.35

#: A dip of this share is announced at once. A shallower one may be a look downward.
DEEP_SHARE = 0.5

#: A blink ends only when the lids have undone this share of the dip.
REOPENED_SHARE = 0.7

#: Lids that stay down for longer, in a shallow and in a deep dip, do not blink.
LONGEST_SHALLOW_US, LONGEST_DEEP_US = 500_000, 3_000_000


@inlined
def set_lid_window(state: State) -> None:
    lids, interval_us = state.lids, state.rate.interval_us
    lids.reach = max(1, int(REACH_US / interval_us))
    lids.blur_us = int(BLUR_SHARE * lids.reach * interval_us)


@inlined
def mean_openness(state: State, sample: Sample) -> float:
    """With one eye unknown, their last difference keeps the mean from jumping."""
    used, left, right = state.rules.eyes.used, sample.left.openness_mm, sample.right.openness_mm
    has_left = used & LEFT != 0 and 0 <= left < WIDEST_MM
    has_right = used & RIGHT != 0 and 0 <= right < WIDEST_MM
    if has_left and has_right:
        state.lids.half_difference = (right - left) / 2
    if has_left:
        return left + state.lids.half_difference
    return right - state.lids.half_difference if has_right else math.nan


@inlined
def has_openness(state: State) -> bool:
    return state.lids.seen_until > 0 and state.now_us - state.lids.seen_us < ABSENT_US


@inlined
def _is_open(state: State, openness_mm: float) -> bool:
    return openness_mm >= OPEN_SHARE * median_of(state.lids.openness)


@inlined
def _is_deep(state: State) -> bool:
    lids = state.lids
    return lids.top_mm - lids.bottom_mm >= DEEP_SHARE * median_of(lids.openness)


@inlined
def _has_reopened(state: State, openness_mm: float) -> bool:
    lids = state.lids
    return openness_mm - lids.bottom_mm >= REOPENED_SHARE * (lids.top_mm - lids.bottom_mm)


@compiled
def _follow_dip(state: State, time_us: int, openness_mm: float, velocity: float) -> None:
    lids, blinks = state.lids, state.blinks
    moving = max(MEDIAN_SPEEDS * median_of(lids.speeds), LEAST_SPEED)
    least_dip_mm = max(DIP_SHARE * median_of(lids.openness), LEAST_DIP_MM)
    if blinks.phase == Phase.OPENING and velocity < max(
        moving / 3, RESIDUE_SHARE * lids.opening_speed
    ):
        if _has_reopened(state, openness_mm):
            confirm(state, time_us - lids.blur_us)
        else:
            blinks.phase = Phase.DOWN

    if velocity > -moving:
        lids.still_us, lids.still_mm = time_us + lids.blur_us, openness_mm
        if blinks.phase == Phase.CLOSING:
            dismiss(state)
    elif blinks.phase == Phase.NONE and velocity <= -2 * moving and _is_open(state, lids.still_mm):
        suspect(state, Phase.CLOSING.value, lids.still_us)
        lids.top_mm, lids.bottom_mm, lids.closing_speed = lids.still_mm, openness_mm, -velocity
    elif blinks.phase >= Phase.CLOSING and -velocity > lids.closing_speed and not _is_deep(state):
        # A blink starts with its quickest closing.
        suspect(state, blinks.phase, lids.still_us)
        lids.closing_speed = -velocity
    if blinks.phase < Phase.CLOSING:
        return

    lids.opening_speed = max(lids.opening_speed, velocity) if blinks.phase == Phase.OPENING else 0.0
    lids.bottom_mm = min(lids.bottom_mm, openness_mm)
    if blinks.phase == Phase.CLOSING and lids.top_mm - lids.bottom_mm >= least_dip_mm:
        blinks.phase = Phase.DOWN
    has_risen = openness_mm - lids.bottom_mm >= least_dip_mm
    if blinks.phase == Phase.DOWN and has_risen and velocity >= 2 * moving:
        blinks.phase = Phase.OPENING
    if blinks.phase == Phase.OPENING or (blinks.phase == Phase.DOWN and _is_deep(state)):
        announce_blink(state)


@compiled
def _judge(state: State, number: int) -> None:
    lids, sample = state.lids, slot(state, number)
    rise_mm = weight_us = 0.0
    for away in range(1, lids.reach + 1):
        before, after = slot(state, number - away), slot(state, number + away)
        rise_mm += away * (after.openness_mm - before.openness_mm)
        weight_us += away * (after.clock_us - before.clock_us)
    velocity = 1e6 * rise_mm / weight_us

    is_new = lids.speeds.added < FIRST_VALUES
    if is_new or abs(sample.time_us - lids.sampled_us) >= MEDIAN_STEP_US:
        lids.sampled_us = sample.time_us
        if state.blinks.phase < Phase.CLOSING:
            add_value(lids.openness, sample.openness_mm)
        if _is_open(state, sample.openness_mm):
            add_value(lids.speeds, abs(velocity))
    _follow_dip(state, sample.time_us, sample.openness_mm, velocity)


@compiled
def _begin_again(state: State, number: int) -> None:
    """Openness is back after a gap that is not filled. The lids may have opened meanwhile."""
    lids, sample = state.lids, slot(state, number)
    lids.first = number
    if state.blinks.phase >= Phase.DOWN and _has_reopened(state, sample.openness_mm):
        state.blinks.phase = Phase.OPENING
    lids.still_us, lids.still_mm = sample.time_us, sample.openness_mm


@compiled
def watch_lids(state: State, number: int) -> None:
    """Follow the lids up to a sample that has openness."""
    lids, sample, seen = state.lids, slot(state, number), state.lids.seen_until - 1
    is_short = sample.time_us - lids.seen_us <= FILL_US + 1.1 * state.rate.interval_us
    if seen >= state.cursors.first and is_short and number - seen <= MOST_FILLED:
        step_mm = (sample.openness_mm - slot(state, seen).openness_mm) / (number - seen)
        for unknown in range(seen + 1, number):
            slot(state, unknown).openness_mm = slot(state, unknown - 1).openness_mm + step_mm
    else:
        _begin_again(state, number)
    lids.seen_until, lids.seen_us = number + 1, sample.time_us
    for judged in range(max(lids.next, lids.first + lids.reach), number - lids.reach + 1):
        _judge(state, judged)
        lids.next = judged + 1


@compiled
def expire_dip(state: State) -> None:
    if state.blinks.phase >= Phase.CLOSING:
        longest_us = LONGEST_DEEP_US if _is_deep(state) else LONGEST_SHALLOW_US
        if state.now_us - state.blinks.candidate_us > longest_us or not has_openness(state):
            dismiss(state)


@inlined
def earliest_lid_blink_us(state: State) -> int:
    """Where a candidate would start if the lids closed next."""
    is_followed = state.now_us - state.lids.seen_us <= FILL_US + state.rate.interval_us
    return state.lids.still_us if is_followed else state.now_us
