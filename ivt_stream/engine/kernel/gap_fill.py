"""Gap fill: each eye's short gaps are bridged linearly in time, before the eyes are combined.

Look-ahead: it waits up to its limit for an eye to come back.
"""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.eyes import combine_next, copy_eye, is_possible
from ivt_stream.engine.kernel.state import State, ring_place, slot
from ivt_stream.engine.kernel.state.gaze import Eye, Sample
from ivt_stream.engine.kernel.state.rules import LEFT


@inlined
def _unfilled_eye(state: State, number: int, side: int) -> Eye:
    pair = state.unfilled[ring_place(state, number)]
    return pair.right if side else pair.left


@inlined
def _blend(out: Eye, a: Eye, weight_a: float, b: Eye) -> None:
    weight_b = 1 - weight_a
    out.gaze_x_mm = weight_a * a.gaze_x_mm + weight_b * b.gaze_x_mm
    out.gaze_y_mm = weight_a * a.gaze_y_mm + weight_b * b.gaze_y_mm
    out.eye_x_mm = weight_a * a.eye_x_mm + weight_b * b.eye_x_mm
    out.eye_y_mm = weight_a * a.eye_y_mm + weight_b * b.eye_y_mm
    out.eye_z_mm = weight_a * a.eye_z_mm + weight_b * b.eye_z_mm
    out.dir_x = weight_a * a.dir_x + weight_b * b.dir_x
    out.dir_y = weight_a * a.dir_y + weight_b * b.dir_y
    out.dir_z = weight_a * a.dir_z + weight_b * b.dir_z
    out.pupil_mm = weight_a * a.pupil_mm + weight_b * b.pupil_mm


@compiled
def combine_until(state: State, end: int) -> None:
    for number in range(state.cursors.combined, end):
        pair = state.unfilled[ring_place(state, number)]
        combine_next(state, pair.left, pair.right)


@compiled
def fill_gaps(state: State, sample: Sample) -> None:
    """The newest sample may close an eye's gap, or make it too long to fill."""
    rules, eyes, newest = state.rules.eyes, state.eyes, state.cursors.admitted - 1
    copy_eye(_unfilled_eye(state, newest, 0), sample.left)
    copy_eye(_unfilled_eye(state, newest, 1), sample.right)
    after, settled = slot(state, newest), newest + 1
    after.filled = after.eyes == 0
    for side in range(2):
        bit, seen = LEFT << side, eyes.seen_until[side] - 1
        apart_us = after.clock_us - eyes.seen_us[side]
        is_short = apart_us < rules.fill_us and newest - seen < rules.fill_samples
        fillable = is_short and seen >= state.cursors.first
        if after.eyes & bit and not is_possible(_unfilled_eye(state, newest, side)):
            eyes.seen_until[side] = 0
        elif after.eyes & bit:
            eyes.seen_until[side], eyes.seen_us[side] = newest + 1, after.clock_us
            ends = _unfilled_eye(state, seen, side), _unfilled_eye(state, newest, side)
            for number in range(seen + 1 if fillable else newest, newest):
                lost = slot(state, number)
                weight = (after.clock_us - lost.clock_us) / apart_us
                _blend(_unfilled_eye(state, number, side), ends[0], weight, ends[1])
                lost.eyes |= bit
        elif fillable:
            settled = min(settled, seen + 1)
    combine_until(state, settled)
