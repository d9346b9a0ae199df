"""Which times a request may carry."""

from types import SimpleNamespace

import pytest

from ivt_stream.errors import UserError
from ivt_stream.service.times import StreamTimes


def at(now_us):
    """In a run whose clock began at 0."""
    source = SimpleNamespace(speed=1, now_us=lambda: 0)
    times = StreamTimes(source)
    source.now_us = lambda: now_us
    return times


@pytest.mark.parametrize("now_us", [0, 200_000, 900_000, 1_100_000, 60_000_000])
@pytest.mark.parametrize("time_us", [0, 150, 1_500_000, 9_000_000])
def test_a_time_of_the_run_is_taken_also_in_its_first_second(now_us, time_us):
    assert at(now_us).checked(time_us, now_us) == time_us


@pytest.mark.parametrize("now_us", [1_500_000, 60_000_000])
@pytest.mark.parametrize(
    "unit, factor", [("seconds", 1e-6), ("milliseconds", 1e-3), ("nanoseconds", 1e3)]
)
def test_the_present_in_another_unit_is_refused_by_name(now_us, unit, factor):
    with pytest.raises(UserError, match=f"looks like {unit}"):
        at(now_us).checked((now_us - 20_000) * factor, now_us)
