"""Early onsets: starts announced from the raw samples, ahead of the filter. No look-ahead.

While gaze rests, a running centre and a running variance per axis give the ellipse that noise
explains. A saccade is announced when gaze moves outward to one side and crosses it. While gaze
moves, a fixation is announced as soon as it is slow again. Everything is expressed
in time, so that it holds at every rate. None of it reaches the final events.
"""

import math

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.labels import FIXATION, GAP, SACCADE, UNCLASSIFIED
from ivt_stream.engine.kernel.raw_speed import LANDING_US, is_slower
from ivt_stream.engine.kernel.starts import may_risk_a_retract, open_start
from ivt_stream.engine.kernel.state import State, slot
from ivt_stream.engine.kernel.state.gaze import ORIGIN, POINT, POSITION, Slot
from ivt_stream.engine.kernel.vectors import DEGREES, point_at, screen_angle, store_point

#: The ellipse's radius is this many deviations and this floor, added in quadrature.
DEVIATIONS, FLOOR_DEG = 4.5, 0.4
FIRST_VARIANCE = 0.1**2

#: No sample counts toward the noise with more than this share of the squared radius.
NOISE_CLIP = 1 / 8

#: Time constants of the centre, of the noise, and of the position that areas are tested with.
CENTRE_US, NOISE_US, RECENT_US = 20_000, 80_000, 150_000
MIN_NOISE_SAMPLES = 24

#: Gaze is on its way out beyond half the radius. It must have been so for `OUTWARD_US`, and grow
#: by a factor of e in `GROWTH_US` as a saccade does, or else for `PERSISTENT_US`.
OUTWARD_US, GROWTH_US, PERSISTENT_US = 6_000, 8_000, 19_000

#: Before `BRIEF_US`, it must also be this many radii away.
BRIEF_US, BRIEF_RADII = 9_000, 1.25

#: At a low rate, one sample this many radii away is enough.
LEAP_RADII = 2.0

#: The eye wobbles for this long after it lands.
SETTLE_US = 40_000

#: The least time in a saccade.
MOVING_US = 10_000

LOST_US = 20_000


@compiled
def set_weights(state: State) -> None:
    onsets, interval_us = state.onsets, state.rate.interval_us
    onsets.centre_weight = 1 - math.exp(-interval_us / CENTRE_US)
    onsets.noise_weight = min(interval_us / NOISE_US, 1 / MIN_NOISE_SAMPLES)
    onsets.recent_weight = 1 - math.exp(-interval_us / RECENT_US)
    onsets.growth = math.exp(2 * interval_us / GROWTH_US)
    onsets.landing_samples = max(1, int(LANDING_US / interval_us + 0.5))


@compiled
def _is_saccade(state: State, time_us: int, dx: float, dy: float, square_radii: float) -> bool:
    """Follow gaze on its way out."""
    onsets, interval_us = state.onsets, state.rate.interval_us
    last_x, last_y = onsets.outward.x, onsets.outward.y
    store_point(onsets.outward, (dx, dy))
    if onsets.outward_count == 0 or dx * last_x + dy * last_y <= 0:
        onsets.outward_count, onsets.outward_us = 1, time_us - int(interval_us / 2)
        return interval_us >= OUTWARD_US and square_radii >= LEAP_RADII**2
    onsets.outward_count += 1
    lasted_us = onsets.outward_count * interval_us
    grows = dx * dx + dy * dy > onsets.growth * (last_x * last_x + last_y * last_y)
    least_radii = BRIEF_RADII if lasted_us < BRIEF_US else 1.0
    return square_radii > least_radii**2 and lasted_us >= (OUTWARD_US if grows else PERSISTENT_US)


@compiled
def _is_over(state: State, number: int) -> bool:
    """At a low rate, a saccade can be over by the time that a second sample makes it sure."""
    is_second_look = state.rate.interval_us >= OUTWARD_US and state.onsets.outward_count > 1
    return is_second_look and is_slower(state, number, state.rules.labels.threshold)


@inlined
def _rest(state: State, number: int) -> None:
    onsets, sample, variance = state.onsets, slot(state, number), state.onsets.variance
    dx_mm, dy_mm = sample.raw[POINT] - onsets.centre.x, sample.raw[POINT + 1] - onsets.centre.y
    if sample.time_us - onsets.landed_us >= SETTLE_US:
        per_mm = DEGREES / sample.raw[ORIGIN + 2]
        dx, dy = dx_mm * per_mm, dy_mm * per_mm
        # The squares of the ellipse's radii.
        wide = DEVIATIONS**2 * variance.x + FLOOR_DEG**2
        high = DEVIATIONS**2 * variance.y + FLOOR_DEG**2
        away, border = dx * dx * high + dy * dy * wide, wide * high
        if away <= 0.5**2 * border:
            onsets.outward_count = 0
        elif _is_saccade(state, sample.time_us, dx, dy, away / border):
            left = onsets.recent.x, onsets.recent.y
            open_start(state, SACCADE, onsets.outward_us, left, not _is_over(state, number))
            return
        # Outliers are clipped, so that the start of a saccade does not pass for noise.
        variance.x += onsets.noise_weight * (min(dx * dx, wide * NOISE_CLIP) - variance.x)
        variance.y += onsets.noise_weight * (min(dy * dy, high * NOISE_CLIP) - variance.y)
        if away > border:
            return
    onsets.centre.x += onsets.centre_weight * dx_mm
    onsets.centre.y += onsets.centre_weight * dy_mm


@inlined
def _would_merge(state: State, sample: Slot) -> bool:
    """Whether gaze is back where it rested, so soon that the filter will see one fixation."""
    onsets, rules = state.onsets, state.rules.merging
    dx_mm = sample.raw[POSITION] - onsets.recent.x
    dy_mm = sample.raw[POSITION + 1] - onsets.recent.y
    is_soon = onsets.phase != UNCLASSIFIED and sample.time_us - onsets.phase_us < rules.gap_us
    return is_soon and screen_angle(dx_mm, dy_mm, sample.raw[ORIGIN + 2]) <= rules.angle_deg


@compiled
def _move(state: State, number: int) -> None:
    onsets, sample, count = state.onsets, slot(state, number), state.onsets.landing_samples
    has_moved = sample.time_us >= onsets.phase_us + MOVING_US
    if has_moved and is_slower(state, number, state.rules.resting_speed):
        start_us = max(slot(state, number - count).time_us, onsets.phase_us + 1)
        send = may_risk_a_retract(state) and not _would_merge(state, sample)
        open_start(state, FIXATION, start_us, point_at(sample.raw, POSITION), send)


@compiled
def _watch_lost(state: State, sample: Slot) -> None:
    onsets = state.onsets
    if not onsets.lost:
        onsets.lost, onsets.lost_us = True, sample.time_us
        onsets.gaze_state_due_us = state.now_us
    onsets.valid_in_a_row = onsets.outward_count = 0
    is_gap = sample.time_us - onsets.lost_us >= LOST_US
    if state.rules.early_onsets and onsets.phase != GAP and is_gap:
        last_seen = onsets.last_position.x, onsets.last_position.y
        open_start(state, GAP, onsets.lost_us, last_seen, True)


@inlined
def watch(state: State, number: int) -> None:
    onsets, sample = state.onsets, slot(state, number)
    if not sample.valid or sample.possible_from > number:
        _watch_lost(state, sample)
        return
    onsets.lost = False
    onsets.valid_in_a_row += 1
    x_mm, y_mm = point_at(sample.raw, POSITION)
    store_point(onsets.last_position, (x_mm, y_mm))
    if onsets.phase != FIXATION:
        if state.rules.early_onsets:
            _move(state, number)
        return
    if not onsets.has_centre:
        onsets.has_centre = True
        store_point(onsets.centre, point_at(sample.raw, POINT))
    elif state.rules.early_onsets:
        _rest(state, number)
    onsets.position_sum.x += x_mm
    onsets.position_sum.y += y_mm
    onsets.position_count += 1
    if onsets.outward_count == 0 and onsets.phase == FIXATION:
        weight = max(onsets.recent_weight, 1 / onsets.position_count)
        onsets.recent.x += weight * (x_mm - onsets.recent.x)
        onsets.recent.y += weight * (y_mm - onsets.recent.y)
