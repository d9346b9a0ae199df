from math import nan, sqrt

import numpy as np
import pytest

from ivt_stream.config.quality import QualitySettings
from ivt_stream.samples import Channels, Eye, Label, Setup, make_samples
from ivt_stream.service.quality import QualityMeter

MM_PER_DEG = 600 * np.pi / 180


class Participant:
    def __init__(self, **channels):
        self.meter = QualityMeter(QualitySettings(), Setup(100, channels=Channels(**channels)))
        self._now_us, self._rng = 0, np.random.default_rng(0)

    def looks(self, seconds, lost="", z_mm=600, noise_deg=0.1, rate_hz=100, label=Label.Fixation):
        count = round(seconds * rate_hz)
        times = self._now_us + np.arange(1, count + 1) * round(1e6 / rate_hz)
        self._now_us = times[-1]
        eyes = {
            side: Eye(*self._rng.normal(100, noise_deg * MM_PER_DEG, (2, count)), nan, nan, z_mm)
            for side in ("left", "right")
            if side not in lost
        }
        self.meter.add(make_samples(times, **eyes), [np.full(count, label, np.int8)])
        self.quality = self.meter.measure(False, 1.0)
        return [alarm.name for alarm in self.quality.alarms]


def test_the_measures():
    person = Participant()
    person.looks(5, noise_deg=3, label=Label.Saccade)
    person.looks(1.5)
    assert person.looks(0.5, lost="left") == []
    q = person.quality
    assert (q.tracking, q.loss_right, q.loss_both, q.rate_hz) == ("right", 0, 0, 100)
    assert (q.loss_left, q.distance_mm) == pytest.approx((0.25, 600), abs=0.01)
    # Two axes, and two samples in each step.
    assert q.precision_deg == pytest.approx(0.1 * sqrt(4), rel=0.1)


def test_a_blink_a_lost_face_and_a_dead_stream_differ():
    person = Participant()
    person.looks(3)
    assert (person.looks(0.4, "left right"), person.quality.tracking) == ([], "blink")
    assert (person.looks(3, "left right"), person.quality.tracking) == (["no_face"], "no_face")
    assert person.looks(0.3) == ["loss"] and person.looks(2) == []
    dead = person.meter.measure(True, None)
    assert (dead.tracking, dead.alarms[0].name, dead.loss_both) == (
        "no_samples",
        "no_samples",
        None,
    )


@pytest.mark.parametrize(
    "how, name",
    [
        ({"lost": "left"}, "left_eye"),
        ({"noise_deg": 0.5}, "noise"),
        ({"z_mm": 400}, "too_near"),
        ({"z_mm": 900}, "too_far"),
        ({"rate_hz": 50}, "rate"),
    ],
)
def test_each_alarm_comes_and_goes(how, name):
    person = Participant()
    assert [person.looks(3), person.looks(3, **how), person.looks(3)] == [[], [name], []]


def test_an_alarm_does_not_flicker_at_its_limit():
    person = Participant()
    raised = [bool(person.looks(3, z_mm=z_mm)) for z_mm in (840, 860, 840, 750, 840)]
    assert raised == [False, True, True, False, False]


def test_an_eye_that_the_source_lacks_raises_nothing():
    assert Participant(left=False).looks(3, lost="left") == []
