"""All that the engine remembers: one NumPy record of fixed size, which every stage gets as `s`.

Samples lie in `s.ring`. Each stage has a cursor, the number of samples that it is done with, and
advances it as far as its look-ahead allows:

    admitted >= filled >= combined >= smoothed >= measured >= labelled

Early onsets need no smoothing: their cursor, `watched`, follows `combined`.

Settings are data in `s.rules`, so that no option needs a new compile.
"""

from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from ivt_stream.engine.compiler import compiled
from ivt_stream.samples import EYE, SAMPLE

#: A record as compiled code sees it, with its fields as attributes.
Record: TypeAlias = Any

RING_SIZE = 8192
BATCH = 32  # samples whose arithmetic is done together
MAX_SPANS = 2560
MAX_STARTS = 64
MAX_SMOOTHED = 199
JUMP_SAMPLES = 5

#: A push stops at these limits. The room beyond them is for the worst that one more sample can
#: bring: a start and an end for every waiting span and for every sample in the ring.
OUTPUT_LIMIT = TRACE_LIMIT = 2048
OUTPUT_SIZE = OUTPUT_LIMIT + 2 * (MAX_SPANS + RING_SIZE)
TRACE_SIZE = TRACE_LIMIT + RING_SIZE

NO_ID = -1

# Where the quantities lie in a slot's `raw` and `smooth`. Direction methods need only the first
# two, so smoothing can stop there.
DIRECTION = 0  # x, y, z: a unit vector, or with `rules.flat` the gaze point and the eye's distance
POSITION = 3  # x, y: the plain average of the valid eyes' gaze points
POINT = 5  # x, y: the same with a lost eye rebuilt
ORIGIN = 7  # x, y, z: the eye's position
QUANTITIES = 10

LEFT, RIGHT = 1, 2  # bits of `eyes`


class Method(IntEnum):
    tobii_gaze_dir = 0
    ray3d_gaze_dir = 1
    ray3d = 2
    olsen2d = 3


class Window(IntEnum):
    BY_DURATION = 0
    CENTRED = 1
    FIXED = 2
    SYMMETRIC = 3


class Kind(IntEnum):
    """What an output record is."""

    START = 0
    END = 1
    RETRACT = 2
    TIMELINE = 3
    RATE = 4
    LOOK = 5


class Reason(IntEnum):
    not_confirmed = 0
    merged = 1
    too_short = 2


def _record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


_int, _float, _flag = np.int64, np.float64, np.bool_
_XY, _XYZ = (_float, 2), (_float, 3)

RULES = _record(
    eyes=_int,
    needs_both=_flag,
    has_eye_xy=_flag,
    flat=_flag,
    rebuild=_flag,
    tilt_cos=_float,
    tilt_sin=_float,
    fill_us=_float,
    fill_samples=_int,
    smooth_half=_int,
    smooth_widen=_int,
    smooth_min=_int,
    smooth_median=_flag,
    median_of_3=_flag,
    smooth_strict=_flag,
    smooth_quantities=_int,
    method=_int,
    window=_int,
    window_us=_float,
    window_fixed=_int,
    window_max=_int,
    shift=_flag,
    shrink=_flag,
    threshold=_float,
    hybrid=_flag,
    hybrid_band=_float,
    hybrid_delta=_float,
    hybrid_margin=_float,
    jump=_flag,
    jump_mm=_float,
    jump_velocity=_float,
    switch=_flag,
    switch_margin=_float,
    confirm=_flag,
    hysteresis=_float,
    merge_us=_float,
    merge_deg=_float,
    min_fixation_us=_float,
    max_latency_us=_float,
    early=_flag,
    trace=_flag,
    look_us=_int,
)

SLOT = _record(
    index=_int,  # in the input, left-out samples included
    time_us=_int,  # on the stream's clock
    clock_us=_int,  # the sum of the steps, which come from the device's clock where there is one
    now_us=_int,  # `s.now_us` and `s.filled` once this sample had come
    filled=_int,
    needs=_int,  # the newest sample that its velocity depends on
    left=EYE,
    right=EYE,
    eyes=_int,
    valid=_flag,
    flagged=_flag,
    complete_from=_int,  # no sample from that one up to this one lacks an eye
    pupil_mm=_float,
    raw=(_float, QUANTITIES),
    smooth=(_float, QUANTITIES),
    velocity=_float,
)

CLOCK = _record(
    started=_flag,
    paused=_flag,
    interval_us=_float,
    last_time_us=_int,
    last_device_us=_int,
    doubted=(SAMPLE, JUMP_SAMPLES),
    doubted_count=_int,
    doubted_index=_int,
    left_out_in_a_row=_int,
    step_sum=_float,
    step_count=_int,
    was_off=_flag,
    hole_sum=_float,
    hole_count=_int,
)

#: A run of one label, or for a fixation a chain of merged runs.
SPAN = _record(
    label=_int,
    id=_int,
    no_samples=_flag,
    after_gap=_flag,
    before_gap=_flag,
    at_edge=_flag,
    expected=_flag,
    start_us=_int,
    end_us=_int,
    count=_int,
    valid_count=_int,
    direction_sum=_XYZ,
    square_sum=_float,
    position_sum=_XY,
    pupil_sum=_float,
    pupil_count=_int,
    velocity_sum=_float,
    velocity_peak=_float,
    from_position=_XY,
    from_direction=_XYZ,
    to_position=_XY,
    to_direction=_XYZ,
)

#: A start that has been announced and has neither an event nor a retract yet.
START = _record(label=_int, id=_int, start_us=_int, reason=_int, merged_into=_int)

ONSETS = _record(
    phase=_int,
    phase_us=_int,
    fixation_id=_int,
    fixation_us=_int,
    position_sum=_XY,
    position_count=_int,
    last_position=_XY,
    valid_in_a_row=_int,
    lost_us=_int,
    lost=_flag,
    centre=_XY,
    variance=_XY,
    recent=_XY,
    outward=_XY,
    outward_count=_int,
    outward_us=_int,
    centre_weight=_float,
    noise_weight=_float,
    recent_weight=_float,
    growth=_float,
    stretch=_int,
    look_due_us=_int,
)

OUTPUT = _record(
    kind=np.int8,
    label=np.int8,
    reason=np.int8,
    late=_flag,
    no_samples=_flag,
    touches_gap=_flag,
    likely_blink=_flag,
    id=_int,
    merged_into=_int,
    decided_us=_int,
    start_us=_int,
    end_us=_int,
    sample_count=_int,
    x_mm=_float,
    y_mm=_float,
    to_x_mm=_float,
    to_y_mm=_float,
    size_deg=_float,  # a fixation's dispersion, a saccade's amplitude
    pupil_mm=_float,
    peak_velocity=_float,
    mean_velocity=_float,
    rate_hz=_float,
    previous_rate_hz=_float,
)

TRACE = _record(
    index=_int,
    time_us=_int,
    x_mm=_float,
    y_mm=_float,
    velocity=_float,
    label=np.int8,
    eyes=np.int8,
)

COUNTERS = _record(samples=_int, out_of_order=_int, holes=_int, timelines=_int, rate_changes=_int)

STATE = _record(
    output_count=_int,
    trace_count=_int,
    rules=RULES,
    counters=COUNTERS,
    clock=CLOCK,
    onsets=ONSETS,
    mask=_int,
    now_us=_int,
    ended_us=_int,  # where the last final event ends
    first=_int,  # the first sample since the last hole: no window reaches before it
    admitted=_int,
    filled=_int,
    combined=_int,
    smoothed=_int,
    measured=_int,
    labelled=_int,
    watched=_int,
    replayed=_int,
    last_seen=(_int, 2),
    last_seen_us=(_int, 2),
    eye_offset=EYE,
    window_samples=_int,
    run_start=_int,
    run_end=_int,
    last_label=_int,
    next_id=_int,
    span_count=_int,
    start_count=_int,
    piece=_XYZ,  # the sum of directions in the newest run of fixation samples, and the one before
    piece_count=_int,
    previous_piece=_XYZ,
    unclassified=SPAN,
    picked=(_int, MAX_SMOOTHED),
    sorted=(_float, MAX_SMOOTHED),
    starts=(START, MAX_STARTS),
    spans=(SPAN, MAX_SPANS),
    ring=(SLOT, RING_SIZE),
    output=(OUTPUT, OUTPUT_SIZE),
    trace=(TRACE, TRACE_SIZE),
)


@compiled
def slot(s: Record, number: int) -> Record:
    return s.ring[np.uint64(number & s.mask)]  # unsigned, to spare the test for a negative index


@compiled
def put(s: Record, kind: Kind, label: int, id: int, start_us: int) -> Record:
    """Begin an output record. The caller sets the other fields that its kind has."""
    out = s.output[s.output_count]
    s.output_count += 1
    out.kind = kind
    out.label = label
    out.id = id
    out.start_us = start_us
    out.decided_us = s.now_us
    return out
