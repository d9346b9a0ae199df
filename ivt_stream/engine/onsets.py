"""Early onsets: starts announced from the raw samples, ahead of the filter. No look-ahead.

While gaze rests, a running centre and a running variance per axis give the ellipse that noise
explains. A saccade is announced when gaze moves outward to one side and crosses it. While gaze
moves, a fixation is announced as soon as it is slower than the threshold. Everything is expressed
in time, so that it holds at every rate. None of it reaches the final events.
"""

import math

from ivt_stream.engine.compiler import compiled, seldom
from ivt_stream.engine.labels import FIXATION, GAP, SACCADE, UNCLASSIFIED
from ivt_stream.engine.starts import announce
from ivt_stream.engine.state import NO_ID, ORIGIN, POINT, POSITION, Kind, Record, put, slot
from ivt_stream.engine.vectors import DEGREES

#: The ellipse's radius is this many deviations and this floor, added in quadrature.
DEVIATIONS, FLOOR_DEG = 4.0, 0.2
FIRST_VARIANCE = 0.1**2

#: Time constants of the centre, of the noise, and of the position that areas are tested with.
CENTRE_US, NOISE_US, RECENT_US = 20_000, 80_000, 150_000
MIN_NOISE_SAMPLES = 24

#: Gaze is on its way out beyond half the radius. It must have been so for `OUTWARD_US`, and grow
#: by a factor of e in `GROWTH_US` as a saccade does, or else for `PERSISTENT_US`.
OUTWARD_US, GROWTH_US, PERSISTENT_US = 6_000, 8_000, 13_000

#: At a low rate, one sample this many radii away is enough.
LEAP_RADII = 2.0

#: The eye wobbles for this long after it lands.
SETTLE_US = 40_000

#: The least time in a saccade, and the two stretches whose means give the landing velocity.
MOVING_US, STRETCH_US = 10_000, 6_700

LOST_US = 20_000


@seldom
def set_weights(s: Record) -> None:
    onsets, interval_us = s.onsets, s.clock.interval_us
    onsets.centre_weight = 1 - math.exp(-interval_us / CENTRE_US)
    onsets.noise_weight = min(interval_us / NOISE_US, 1 / MIN_NOISE_SAMPLES)
    onsets.recent_weight = 1 - math.exp(-interval_us / RECENT_US)
    onsets.growth = math.exp(2 * interval_us / GROWTH_US)
    onsets.stretch = max(1, int(STRETCH_US / interval_us + 0.5))


@seldom
def _is_saccade(s: Record, time_us: int, dx: float, dy: float, square_radii: float) -> Record:
    """Follow gaze on its way out."""
    onsets, interval_us = s.onsets, s.clock.interval_us
    last_x, last_y = onsets.outward[0], onsets.outward[1]
    onsets.outward[0], onsets.outward[1] = dx, dy
    if onsets.outward_count == 0 or dx * last_x + dy * last_y <= 0:
        onsets.outward_count, onsets.outward_us = 1, time_us - int(interval_us / 2)
        return interval_us >= OUTWARD_US and square_radii >= LEAP_RADII**2
    onsets.outward_count += 1
    lasted_us = onsets.outward_count * interval_us
    grows = dx * dx + dy * dy > onsets.growth * (last_x * last_x + last_y * last_y)
    return square_radii > 1 and lasted_us >= (OUTWARD_US if grows else PERSISTENT_US)


@compiled
def _rest(s: Record, sample: Record) -> None:
    onsets = s.onsets
    dx_mm, dy_mm = sample.raw[POINT] - onsets.centre[0], sample.raw[POINT + 1] - onsets.centre[1]
    if sample.time_us - onsets.phase_us >= SETTLE_US:
        per_mm = DEGREES / sample.raw[ORIGIN + 2]
        dx, dy = dx_mm * per_mm, dy_mm * per_mm
        # The squares of the ellipse's radii.
        wide = DEVIATIONS**2 * onsets.variance[0] + FLOOR_DEG**2
        high = DEVIATIONS**2 * onsets.variance[1] + FLOOR_DEG**2
        away, border = dx * dx * high + dy * dy * wide, wide * high
        if away <= 0.5**2 * border:
            onsets.outward_count = 0
        elif _is_saccade(s, sample.time_us, dx, dy, away / border):
            announce(s, SACCADE, onsets.outward_us, onsets.recent[0], onsets.recent[1])
            return
        # Outliers are clipped, so that the start of a saccade does not pass for noise.
        onsets.variance[0] += onsets.noise_weight * (min(dx * dx, wide / 2) - onsets.variance[0])
        onsets.variance[1] += onsets.noise_weight * (min(dy * dy, high / 2) - onsets.variance[1])
        if away > border:
            return
    onsets.centre[0] += onsets.centre_weight * dx_mm
    onsets.centre[1] += onsets.centre_weight * dy_mm


@seldom
def _move(s: Record, number: int) -> None:
    onsets, sample, stretch = s.onsets, slot(s, number), s.onsets.stretch
    if onsets.valid_in_a_row < 2 * stretch or sample.time_us < onsets.phase_us + MOVING_US:
        return
    dx_mm = dy_mm = 0.0
    for newer in range(number - stretch + 1, number + 1):
        dx_mm += slot(s, newer).raw[POINT] - slot(s, newer - stretch).raw[POINT]
        dy_mm += slot(s, newer).raw[POINT + 1] - slot(s, newer - stretch).raw[POINT + 1]
    slow_deg = s.rules.threshold * stretch * s.clock.interval_us / 1e6
    slow_mm = slow_deg * sample.raw[ORIGIN + 2] / DEGREES
    if dx_mm * dx_mm + dy_mm * dy_mm < (stretch * slow_mm) ** 2:
        start_us = max(slot(s, number - stretch).time_us, onsets.phase_us + 1)
        announce(s, FIXATION, start_us, sample.raw[POSITION], sample.raw[POSITION + 1])


@compiled
def watch(s: Record, number: int) -> None:
    onsets, sample = s.onsets, slot(s, number)
    if not sample.valid:
        if not onsets.lost:
            onsets.lost, onsets.lost_us = True, sample.time_us
        onsets.valid_in_a_row = onsets.outward_count = 0
        if s.rules.early and onsets.phase != GAP and sample.time_us - onsets.lost_us >= LOST_US:
            announce(s, GAP, onsets.lost_us, onsets.last_position[0], onsets.last_position[1])
        return
    onsets.lost = False
    onsets.valid_in_a_row += 1
    x_mm, y_mm = sample.raw[POSITION], sample.raw[POSITION + 1]
    onsets.last_position[0], onsets.last_position[1] = x_mm, y_mm
    if onsets.phase != FIXATION:
        if s.rules.early:
            _move(s, number)
        return
    if onsets.position_count == 1:
        onsets.centre[0], onsets.centre[1] = sample.raw[POINT], sample.raw[POINT + 1]
    elif s.rules.early:
        _rest(s, sample)
    onsets.position_sum[0] += x_mm
    onsets.position_sum[1] += y_mm
    onsets.position_count += 1
    if onsets.outward_count == 0 and onsets.phase == FIXATION:
        weight = max(onsets.recent_weight, 1 / onsets.position_count)
        onsets.recent[0] += weight * (x_mm - onsets.recent[0])
        onsets.recent[1] += weight * (y_mm - onsets.recent[1])


@seldom
def look(s: Record) -> None:
    """Tell where gaze rests."""
    onsets = s.onsets
    onsets.look_due_us = max(onsets.look_due_us + s.rules.look_us, s.now_us + s.rules.look_us // 2)
    resting = onsets.phase == FIXATION and onsets.fixation_id != NO_ID
    if not s.rules.early:
        # Only the filter can tell that gaze has left, and it must not pass for a slow drift.
        resting = resting and s.span_count == 1 and s.spans[0].id == onsets.fixation_id
    label = GAP if onsets.lost else FIXATION if resting else SACCADE
    label = UNCLASSIFIED if s.clock.paused else label
    out = put(s, Kind.LOOK, label, onsets.fixation_id, onsets.fixation_us)
    out.x_mm = onsets.position_sum[0] / onsets.position_count
    out.y_mm = onsets.position_sum[1] / onsets.position_count
    out.to_x_mm, out.to_y_mm = onsets.recent[0], onsets.recent[1]
