import numpy as np
import pytest

from ivt_stream.timebase import Timebase


class Clocks:
    """The other clock shows the true time. Each reading takes a little, or now and then long."""

    def __init__(self, speed=1.0, interrupted=0.0, seed=0):
        self.now_s, self.stream_zero_s, self._speed = 1000.0, 400.0, speed
        self._interrupted, self._rng = interrupted, np.random.default_rng(seed)
        self.timebase = Timebase(self._read_stream, self._read_other, speed)

    def stream_us(self, true_s):
        return round((true_s - self.stream_zero_s) * self._speed * 1e6)

    def _read_other(self):
        self.now_s += 0.03 if self._rng.random() < self._interrupted else 2e-6
        return self.now_s

    def _read_stream(self):
        return self.stream_us(self._read_other())


@pytest.mark.parametrize("speed", [0.25, 1, 10])
@pytest.mark.parametrize("seed", range(5))
def test_interrupted_readings_put_no_error_or_jitter_into_times(speed, seed):
    clocks, errors_s = Clocks(speed, interrupted=0.2, seed=seed), []
    for _ in range(300):
        clocks.now_s += 0.001
        captured_s = clocks.now_s - 0.01
        clocks.timebase.compare()
        errors_s.append(clocks.timebase.seconds(clocks.stream_us(captured_s)) - captured_s)
    assert np.abs(errors_s).max() < 1e-5


def test_a_drifting_clock_is_followed():
    clocks = Clocks()
    for _ in range(1000):
        clocks.now_s += 1
        clocks.stream_zero_s += 50e-6
        clocks.timebase.compare()
        time_s = clocks.timebase.seconds(clocks.stream_us(clocks.now_s))
        assert time_s == pytest.approx(clocks.now_s, abs=1e-4)


@pytest.mark.parametrize("jump_s", [-3600, -0.5, 0.5, 86_400])
def test_a_time_from_before_a_jump_keeps_its_moment(jump_s):
    clocks = Clocks()
    clocks.timebase.compare()
    before_s = clocks.now_s
    before_us = clocks.stream_us(before_s)
    clocks.now_s += 0.05
    clocks.stream_zero_s -= jump_s
    clocks.timebase.compare()
    assert clocks.timebase.seconds(before_us) == pytest.approx(before_s, abs=1e-4)
    after_us = clocks.stream_us(clocks.now_s)
    assert clocks.timebase.seconds(after_us) == pytest.approx(clocks.now_s, abs=1e-4)
