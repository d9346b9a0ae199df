"""The rules on time: holes, strays, repeats, stalls and jumps of the clock.

Look-ahead: none while the steps are regular. A sample far ahead of the last one may follow a hole
or be a stray, and one far behind may be a stray or begin a new timeline. Such samples wait in
`clock.doubted` until those after them tell which.
"""

from ivt_stream.engine.kernel.compiler import compiled, inlined, spliced
from ivt_stream.engine.kernel.eyes import combine_next, copy_eye, valid_eyes
from ivt_stream.engine.kernel.gap_fill import fill_gaps
from ivt_stream.engine.kernel.grouping import end_timeline, pass_hole, pause
from ivt_stream.engine.kernel.labels import UNCLASSIFIED
from ivt_stream.engine.kernel.lids import mean_openness
from ivt_stream.engine.kernel.rate import new_interval_us, set_interval
from ivt_stream.engine.kernel.stages import advance
from ivt_stream.engine.kernel.state import State, new_output, slot
from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.kernel.state.gaze import JUMP_SAMPLES, Clock, Sample
from ivt_stream.engine.kernel.state.results import Kind
from ivt_stream.samples import HOLE_INTERVALS, NO_TIME, STALL_US

#: A clock that goes back by less is waited for, and its samples are left out meanwhile.
JUMP_US = 100_000

#: When the two clocks differ by more over one step, one was reset, and the stream's rules.
CLOCKS_AGREE_US = 20_000

#: This many left out in a row mean that the clock is stuck, which closes events like a stall.
STUCK_SAMPLES = 2500

#: What the doubted samples turn out to be.
UNSURE, STRAYS, AFTER_HOLE, NEW_TIMELINE = range(4)


@inlined
def _step_us(sample: Sample, time_us: int, device_us: int) -> int:
    step_us = sample.time_us - time_us
    if device_us != NO_TIME and sample.device_us != NO_TIME:
        device_step_us = sample.device_us - device_us
        if abs(device_step_us - step_us) <= CLOCKS_AGREE_US:
            return device_step_us
    return step_us


@inlined
def _since_last_us(clock: Clock, sample: Sample) -> int:
    return _step_us(sample, clock.last_time_us, clock.last_device_us)


@inlined
def _is_hole(state: State, step_us: int) -> bool:
    return step_us > HOLE_INTERVALS * state.rate.interval_us


@compiled
def _forget_samples(state: State) -> None:
    state.cursors.first = state.cursors.admitted
    state.onsets.phase, state.onsets.valid_in_a_row = UNCLASSIFIED, 0


@spliced
def _drain(state: State) -> None:
    """Label all samples, without waiting for later ones."""
    advance(state, True)
    _forget_samples(state)


@spliced
def _interrupt(state: State) -> None:
    """Close the open events as at a hole too long to merge across."""
    if state.clock.started and not state.clock.paused:
        _drain(state)
        state.clock.paused = True
        pause(state)


@spliced
def _close_timeline(state: State) -> None:
    if state.clock.started:
        _drain(state)
        end_timeline(state)
    state.clock.started = state.clock.paused = False


@spliced
def _pass_step(state: State, step_us: int, next_us: int, now_us: int, interval_us: float) -> None:
    """A step that is a hole, or that shows a new interval, or both."""
    advance(state, False)
    if step_us >= STALL_US:
        _interrupt(state)
    state.now_us = now_us
    if _is_hole(state, step_us):
        state.counters.holes += 1
        if not state.clock.paused:
            _drain(state)
        pass_hole(state, next_us)
    if interval_us:
        set_interval(state, interval_us)


@inlined
def _fill_slot(state: State, sample: Sample, index: int, times_us: tuple[int, int, int]) -> None:
    clock, cursors = state.clock, state.cursors
    clock.started, clock.paused, clock.left_out_in_a_row = True, False, 0
    clock.last_time_us, clock.last_device_us = sample.time_us, sample.device_us
    new = slot(state, cursors.admitted)
    cursors.admitted += 1
    new.time_us, new.clock_us, new.now_us = times_us
    new.index, new.eyes = index, valid_eyes(state.rules.eyes, sample)
    new.openness_mm = mean_openness(state, sample)
    if state.rules.eyes.fill_us > 0:
        fill_gaps(state, sample)
    else:
        combine_next(state, sample.left, sample.right)
    new.combined = cursors.combined


@spliced
def _admit(state: State, sample: Sample, index: int, now_us: int) -> None:
    if state.clock.started:
        before = slot(state, state.cursors.admitted - 1)
        step_us = _since_last_us(state.clock, sample)
        time_us = max(sample.time_us, before.time_us + 1)
        times_us = time_us, before.clock_us + step_us, max(now_us, time_us, before.now_us)
        is_hole = _is_hole(state, step_us)
        interval_us = new_interval_us(state.rate, step_us, is_hole)
        if is_hole or interval_us:
            _pass_step(state, step_us, time_us, times_us[2], interval_us)
    else:
        times_us = sample.time_us, 0, now_us
        onsets = state.onsets
        onsets.phase = UNCLASSIFIED
        onsets.phase_us = onsets.gaze_state_due_us = onsets.fixation_us = NO_TIME
    _fill_slot(state, sample, index, times_us)


@spliced
def _leave_out(state: State, count: int) -> None:
    state.counters.out_of_order += count
    state.clock.left_out_in_a_row += count
    if state.clock.left_out_in_a_row >= STUCK_SAMPLES:
        _interrupt(state)


@compiled
def _doubt(clock: Clock, sample: Sample, index: int) -> None:
    kept = clock.doubted[clock.doubted_count]
    kept.time_us, kept.device_us = sample.time_us, sample.device_us
    copy_eye(kept.left, sample.left)
    copy_eye(kept.right, sample.right)
    clock.doubted_index = index - clock.doubted_count
    clock.doubted_count += 1


@compiled
def _judge_doubted(clock: Clock, sample: Sample) -> tuple[int, int]:
    """What a new sample says about the doubted ones, and the time at which that is known."""
    doubted = clock.doubted[clock.doubted_count - 1]
    onward_us = _step_us(sample, doubted.time_us, doubted.device_us)
    step_us, follows_on = _since_last_us(clock, sample), 0 < onward_us < STALL_US
    if _since_last_us(clock, doubted) > 0:
        # Only a sample that returns to the old timeline shows the doubted one to be a stray.
        returns = 0 < step_us < -onward_us
        return STRAYS if returns else AFTER_HOLE, sample.time_us if follows_on else doubted.time_us
    if step_us > 0 or not follows_on:
        return STRAYS, sample.time_us
    return NEW_TIMELINE if clock.doubted_count == JUMP_SAMPLES else UNSURE, sample.time_us


@compiled
def _begin_timeline(state: State, now_us: int) -> None:
    state.counters.timelines += 1
    state.now_us = now_us
    out = new_output(state, Kind.TIMELINE, 0, NO_ID, state.clock.doubted[0].time_us)
    out.end_us = state.spans.ended_us


@compiled
def _settle_doubts(state: State, verdict: int, now_us: int) -> None:
    clock = state.clock
    if verdict == NEW_TIMELINE:
        _close_timeline(state)
        _begin_timeline(state, now_us)
    if verdict == STRAYS:
        _leave_out(state, clock.doubted_count)
    else:
        for at in range(clock.doubted_count):
            _admit(state, clock.doubted[at], clock.doubted_index + at, now_us)
    clock.doubted_count = 0


@spliced
def receive(state: State, sample: Sample) -> None:
    """Admit the next sample of the input, doubt it, or leave it out."""
    clock, index = state.clock, state.counters.samples
    state.counters.samples += 1
    if clock.doubted_count:
        verdict, now_us = _judge_doubted(clock, sample)
        if verdict != UNSURE:
            _settle_doubts(state, verdict, now_us)
    step_us = _since_last_us(clock, sample) if clock.started else 1
    if step_us > 0 and not _is_hole(state, step_us):
        _admit(state, sample, index, sample.time_us)
    elif step_us > 0 or step_us < -JUMP_US or clock.doubted_count:
        _doubt(clock, sample, index)
    else:
        _leave_out(state, 1)


@spliced
def stop(state: State, for_good: bool) -> None:
    """No sample comes for now, so nothing can speak against one that lies ahead."""
    clock = state.clock
    if clock.doubted_count:
        first = clock.doubted[0]
        verdict = AFTER_HOLE if _since_last_us(clock, first) > 0 else STRAYS
        _settle_doubts(state, verdict, first.time_us)
    if for_good:
        _close_timeline(state)
    else:
        _interrupt(state)
