"""The openness join and the pace of polling, on clocks of their own."""

import asyncio
from collections import Counter
from math import inf, isnan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivt_stream.loop import cancel, within
from ivt_stream.sources.tobii import openness
from ivt_stream.sources.tobii.openness import HOLD_S, OpennessJoin
from ivt_stream.sources.tobii.pace import EMPTY_POLLS_PER_S, Pace


def joined(lags_s, interval_s=1 / 1200):
    """Each sample's openness comes so long after it, or never for None. Returns, for each sample
    as it is passed on, its number, its openness and how long it was held."""
    arrivals, newest_s = [(n * interval_s, 0, n) for n in range(len(lags_s))], -inf
    for n, lag_s in enumerate(lags_s):
        if lag_s is not None:
            newest_s = max(newest_s, n * interval_s + lag_s)
            arrivals.append((newest_s, 1, n))
    passed, now_s = [], 0.0
    join = OpennessJoin(lambda j: passed.append((j[0][1], j[1], now_s - j[3])), Counter())
    for now_s, is_openness, n in sorted(arrivals):
        if is_openness:
            join.add_openness(n, float(n), 0.0, now_s)
        else:
            join.add_gaze((0, n, None, None), now_s)
    now_s = len(lags_s) * interval_s
    join.release()
    return passed


@settings(max_examples=150)
@given(st.lists(st.sampled_from([None, -0.003, 0.0001, 0.0001, 0.0001, 0.003, 0.05]), max_size=60))
def test_each_sample_is_passed_on_once_in_order_soon_and_with_no_value_but_its_own(lags_s):
    passed = joined(lags_s := lags_s + [None] * 20)
    assert [n for n, _, _ in passed] == list(range(len(lags_s)))
    assert all(isnan(value) or value == n for n, value, _ in passed)
    assert all(held_s <= HOLD_S + 1 / 1200 + 1e-9 for _, _, held_s in passed)


@pytest.mark.parametrize("interval_s", [1 / 60, 1 / 1200])
@pytest.mark.parametrize("lag_s", [-0.005, 0.0001, 0.005])
def test_a_stream_in_step_is_joined_after_its_first_few_values(interval_s, lag_s):
    passed = joined([lag_s] * 100, interval_s)[10:]
    assert [value for _, value, _ in passed] == list(range(10, 100))
    assert max(held_s for _, _, held_s in passed) == pytest.approx(max(lag_s, 0))


@pytest.mark.parametrize("lags_s", [[None], [0.05], [0.0001, None]], ids=["silent", "late", "half"])
def test_a_stream_that_is_not_in_step_delays_no_sample(lags_s):
    assert {held_s for _, _, held_s in joined(lags_s * 100)} == {0}


def test_a_stream_that_falls_silent_delays_gaze_once_and_is_joined_again_when_it_returns():
    passed = joined([0.0001] * 20 + [None] * 100 + [0.0001] * 20)
    assert passed[20][2] > HOLD_S and {held_s for _, _, held_s in passed[35:120]} == {0}
    assert [value for _, value, _ in passed[125:]] == list(range(125, 140))


def test_values_without_samples_have_a_limit_and_a_counter(monkeypatch):
    monkeypatch.setattr(openness, "MAX_EARLY", 10)
    join = OpennessJoin((passed := []).append, counters := Counter())
    for device_us in range(100, 125):
        join.add_openness(device_us, 1.0, 1.0, 0.0)
    assert counters["openness_dropped"] == 15
    join.add_openness(5, 2.0, 2.0, 0.0)  # The device's clock has restarted.
    join.add_gaze((0, 5, None, None), 0.0)
    assert passed[0][1] == 2.0


@pytest.mark.parametrize("rate_hz", [60, 300, 1200])
@pytest.mark.parametrize("jitter_s, burst", [(0.00002, 1), (0.0005, 1), (0.0001, 4)])
def test_polls_follow_the_samples_closely_within_their_budget(rate_hz, jitter_s, burst):
    """The tracker's clock is far from ours, and it stalls once. The last two seconds count."""
    taken_s = np.arange((seconds := 4 + 1200 // rate_hz) * rate_hz) / rate_hz
    sent_s = taken_s[np.arange(len(taken_s)) // burst * burst + burst - 1]
    ways_s = 0.004 + np.random.default_rng(1).exponential(jitter_s, len(taken_s) // burst).repeat(
        burst
    )
    ways_s[rate_hz] += 0.3
    arrivals_s = np.maximum.accumulate(sent_s + ways_s)
    pace, polls_s = Pace(rate_hz), [0.0]
    while polls_s[-1] < arrivals_s[-1]:
        count = np.searchsorted(arrivals_s, polls_s[-1], "right")
        polls_s.append(pace.next_poll_s(taken_s[count - 1] - 500 if count else -inf, polls_s[-1]))
    polls_s, last_s = np.array(polls_s), arrivals_s[-2 * rate_hz :]
    waits_s = polls_s[np.searchsorted(polls_s, last_s)] - last_s
    assert (polls_s > seconds - 2).sum() / 2 < rate_hz + 3 * EMPTY_POLLS_PER_S
    assert np.median(waits_s) < 0.0001 + 2 * jitter_s


@pytest.mark.parametrize("rate_hz", [300, 600, 1200])
@pytest.mark.parametrize("busy_s", [3, 30])
def test_polls_are_prompt_again_soon_after_the_computer_was_too_busy_for_them(rate_hz, busy_s):
    """From the first second on and for `busy_s`, each poll comes so late that it finds samples."""
    calm_s, late_s = 1 + busy_s, np.random.default_rng(2).uniform(1, 2, 10**5) / rate_hz
    arrivals_s = np.arange((calm_s + 2) * rate_hz) / rate_hz + 0.004
    pace, polls_s = Pace(rate_hz), [0.0]
    while (now_s := polls_s[-1]) < arrivals_s[-1]:
        count = np.searchsorted(arrivals_s, now_s, "right")
        due_s = pace.next_poll_s((count - 1) / rate_hz if count else -inf, now_s)
        polls_s.append(max(due_s, now_s + late_s[len(polls_s)]) if 1 < now_s < calm_s else due_s)
    polls_s, last_s = np.array(polls_s), arrivals_s[-rate_hz:]
    assert max(polls_s[np.searchsorted(polls_s, last_s)] - last_s) < 0.0003
    assert (polls_s > last_s[0]).sum() < rate_hz + 3 * EMPTY_POLLS_PER_S


async def test_a_cancellation_is_not_lost_when_the_work_ends_in_the_same_moment():
    work = asyncio.get_running_loop().create_future()
    waiting = asyncio.create_task(within(60, work))
    await asyncio.sleep(0)
    work.set_result(None)
    await cancel(waiting)
    assert waiting.cancelled()
