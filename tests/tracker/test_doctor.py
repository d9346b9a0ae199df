"""`doctor`: its judgements on samples that are made here, and the command without a tracker."""

import sys
from itertools import count

import numpy as np
import pytest

from ivt_stream.cli.main import main
from ivt_stream.doctor import computer, measures
from ivt_stream.samples import Eye, make_samples
from tools.support.live import Running
from tools.support.stand_in import gates

EYE = Eye(100.0, 100.0, 0.0, 0.0, 650.0)


def steady(rate_hz=300, left=EYE):
    times_us = np.round(np.arange(3 * rate_hz) * 1e6 / rate_hz)
    return make_samples(times_us, left, EYE, device_us=times_us + 5000)


def problems(samples):
    return {f.name: f for f in measures.of_samples(samples, 300) if not f.good}


def test_a_good_stream_has_no_problem_and_each_bad_one_has_its_own():
    assert problems(steady()) == {}
    assert "250.0 Hz" in problems(steady(250))["True rate"].text
    assert list(problems(steady()[:0])) == list(problems(steady()[:1])) == ["Samples"]
    (holed,) = problems(np.delete(steady(), [5, *range(100, 119)])).values()
    assert holed.text == "20 of 900 samples did not arrive"
    (one_eyed,) = problems(steady(left=EYE._replace(gaze_x_mm=np.nan))).values()
    assert one_eyed.text == "both in 0% of the samples, the left in 100%, the right in 0%"
    assert str(one_eyed).startswith("PROBLEM  Loss of the eyes") and "65 cm" in str(one_eyed)


@pytest.mark.parametrize("delay_ms, good", [(0.5, True), (8, False)])
def test_latency_is_taken_over_the_samples_that_the_subscriber_got(delay_ms, good):
    samples, arrivals_s = steady(), 50 + np.arange(900) / 300
    received_s = dict(
        zip(samples["time_us"][100:], arrivals_s[100:] + delay_ms / 1000, strict=True)
    )
    finding = measures.of_latency(samples, arrivals_s, received_s)
    assert finding.text.startswith(f"median {delay_ms:.2f} ms") and "800 samples" in finding.text
    assert (finding.good, "Close other programs" in str(finding)) == (good, not good)
    assert not measures.of_latency(samples, arrivals_s, {}).good


@pytest.mark.parametrize("age_ms, good", [(3, True), (60, True), (-20, False), (5000, False)])
def test_a_samples_age_shows_a_clock_that_is_out_of_step(age_ms, good):
    assert measures.of_delivery(np.full(10, age_ms)).good == good


def test_a_coarse_clock_is_a_problem(monkeypatch):
    readings = count()
    monkeypatch.setattr(computer, "unix_us", lambda: next(readings) // 5 * 15_625)
    assert (computer.clock().text, computer.clock().good) == ("15.625 ms", False)


@pytest.mark.parametrize("seconds", ["0", "nan", "1e9"])
def test_the_duration_has_limits(capsys, seconds):
    gates.install()
    assert main(["doctor", "--seconds", seconds]) == 1
    assert "from 1 to 300" in capsys.readouterr().err


@pytest.mark.slow
def test_without_the_extra_it_says_what_to_install_and_still_measures():
    gates.install()
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({list(gates.BITS)}));"
        "from ivt_stream.cli.main import main; sys.exit(main(['doctor', '--seconds', '1']))"
    )
    with Running(command=[sys.executable, "-c", code]) as doctor:
        assert (doctor.wait(), doctor.stderr) == (1, "")
        assert 'pip install "ivt-stream[tobii]"' in doctor.stdout
        assert "Latency from a simulated sample to a subscriber: median" in doctor.stdout
