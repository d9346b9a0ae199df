"""The rules on time: holes, strays, repeats, stalls and jumps of the clock.

Look-ahead: none while the steps are regular. A sample far ahead of the last one may follow a hole
or be a stray, and one far behind may be a stray or begin a new timeline. Such samples wait in
`s.clock.doubted` until those after them tell which.
"""

from ivt_stream.engine.compiler import compiled, copy, seldom
from ivt_stream.engine.eyes import fill_gaps, is_valid
from ivt_stream.engine.grouping import begin_hole, end_hole, end_timeline, pause
from ivt_stream.engine.labels import UNCLASSIFIED
from ivt_stream.engine.onsets import look
from ivt_stream.engine.pipeline import advance
from ivt_stream.engine.rate import new_interval_us, set_interval
from ivt_stream.engine.state import JUMP_SAMPLES, LEFT, NO_ID, RIGHT, Kind, Record, put, slot
from ivt_stream.samples import HOLE_INTERVALS, NO_TIME, STALL_US

#: A clock that goes back by less is waited for, and its samples are left out meanwhile.
JUMP_US = 100_000

#: When the two clocks differ by more over one step, one was reset, and the stream's rules.
CLOCKS_AGREE_US = 20_000

#: This many left out in a row mean that the clock is stuck, which closes events like a stall.
STUCK_SAMPLES = 2500


@compiled
def _step_us(sample: Record, time_us: int, device_us: int) -> Record:
    step_us = sample.time_us - time_us
    if device_us != NO_TIME and sample.device_us != NO_TIME:
        device_step_us = sample.device_us - device_us
        if abs(device_step_us - step_us) <= CLOCKS_AGREE_US:
            return device_step_us
    return step_us


@compiled
def _since_last_us(clock: Record, sample: Record) -> Record:
    return _step_us(sample, clock.last_time_us, clock.last_device_us)


@compiled
def _is_hole(clock: Record, step_us: int) -> Record:
    return step_us > HOLE_INTERVALS * clock.interval_us


@seldom
def _drain(s: Record) -> None:
    advance(s, True)
    s.first = s.filled = s.admitted
    s.onsets.phase, s.onsets.valid_in_a_row = UNCLASSIFIED, 0


@seldom
def interrupt(s: Record) -> None:
    """Close the open events as at a hole too long to merge across."""
    if s.clock.started and not s.clock.paused:
        _drain(s)
        s.clock.paused = True
        begin_hole(s)
        pause(s)
        if s.rules.look_us:
            look(s)


@seldom
def _close(s: Record) -> None:
    if s.clock.started:
        _drain(s)
        end_timeline(s)
    s.clock.started = s.clock.paused = False


@seldom
def _pass_step(s: Record, step_us: int, next_us: int, now_us: int, interval_us: float) -> None:
    """A step that is a hole, or that shows a new interval, or both."""
    advance(s, False)
    if step_us >= STALL_US:
        interrupt(s)
    s.now_us = now_us
    if _is_hole(s.clock, step_us):
        s.counters.holes += 1
        if not s.clock.paused:
            _drain(s)
            begin_hole(s)
        end_hole(s, next_us)
    if interval_us:
        set_interval(s, interval_us)


@compiled
def _admit(s: Record, sample: Record, index: int, now_us: int) -> None:
    clock, previous = s.clock, slot(s, s.admitted - 1)
    time_us, clock_us = sample.time_us, 0
    if clock.started:
        step_us = _since_last_us(clock, sample)
        time_us, clock_us = max(time_us, previous.time_us + 1), previous.clock_us + step_us
        is_hole = _is_hole(clock, step_us)
        now_us = max(now_us, time_us, previous.now_us)
        interval_us = new_interval_us(clock, step_us, is_hole)
        if is_hole or interval_us:
            _pass_step(s, step_us, time_us, now_us, interval_us)
    else:
        s.onsets.phase = UNCLASSIFIED
        s.onsets.phase_us = s.onsets.look_due_us = s.onsets.fixation_us = NO_TIME
    clock.started, clock.paused, clock.left_out_in_a_row = True, False, 0
    clock.last_time_us, clock.last_device_us = sample.time_us, sample.device_us

    new = slot(s, s.admitted)
    s.admitted += 1
    new.index, new.time_us, new.clock_us = index, time_us, clock_us
    copy(new.left, sample.left)
    copy(new.right, sample.right)
    valid = LEFT * is_valid(s.rules, sample.left) + RIGHT * is_valid(s.rules, sample.right)
    new.eyes = valid & s.rules.eyes
    if s.rules.fill_us > 0:
        fill_gaps(s)
    else:
        s.filled = s.admitted
    new.now_us, new.filled = now_us, s.filled


@seldom
def _leave_out(s: Record, count: int) -> None:
    s.counters.out_of_order += count
    s.clock.left_out_in_a_row += count
    if s.clock.left_out_in_a_row >= STUCK_SAMPLES:
        interrupt(s)


@seldom
def _settle_doubts(s: Record, believe: bool, now_us: int) -> None:
    clock = s.clock
    if believe:
        for at in range(clock.doubted_count):
            _admit(s, clock.doubted[at], clock.doubted_index + at, now_us)
    else:
        _leave_out(s, clock.doubted_count)
    clock.doubted_count = 0


@seldom
def _weigh_doubts(s: Record, sample: Record) -> None:
    """Let a new sample speak for or against the doubted ones."""
    clock = s.clock
    doubted = clock.doubted[clock.doubted_count - 1]
    onward_us = _step_us(sample, doubted.time_us, doubted.device_us)
    step_us = _since_last_us(clock, sample)
    if _since_last_us(clock, doubted) > 0:
        # Only a sample that returns to the old timeline shows the doubted one to be a stray.
        returns = step_us > 0 and step_us < -onward_us
        now_us = sample.time_us if 0 < onward_us < STALL_US else doubted.time_us
        _settle_doubts(s, not returns, now_us)
    elif step_us > 0 or not 0 < onward_us < STALL_US:
        _settle_doubts(s, False, 0)
    elif clock.doubted_count == JUMP_SAMPLES:
        _close(s)
        s.counters.timelines += 1
        s.now_us = sample.time_us
        put(s, Kind.TIMELINE, 0, NO_ID, clock.doubted[0].time_us).end_us = s.ended_us
        _settle_doubts(s, True, sample.time_us)


@compiled
def take(s: Record, sample: Record) -> None:
    clock, index = s.clock, s.counters.samples
    s.counters.samples += 1
    if clock.doubted_count:
        _weigh_doubts(s, sample)
    step_us = _since_last_us(clock, sample) if clock.started else 1
    if step_us > 0 and not _is_hole(clock, step_us):
        _admit(s, sample, index, sample.time_us)
    elif step_us > 0 or step_us < -JUMP_US or clock.doubted_count:
        copy(clock.doubted[clock.doubted_count], sample)
        clock.doubted_index = index - clock.doubted_count
        clock.doubted_count += 1
    else:
        _leave_out(s, 1)


@seldom
def stop(s: Record, for_good: bool) -> None:
    """No sample comes for now, so nothing can speak against one that lies ahead."""
    clock = s.clock
    if clock.doubted_count:
        first = clock.doubted[0]
        _settle_doubts(s, _since_last_us(clock, first) > 0, first.time_us)
    if for_good:
        _close(s)
    else:
        interrupt(s)
