from math import nan, sqrt

import numpy as np
import pytest

from ivt_stream.config import Settings
from ivt_stream.formats.read.reader import open_table
from ivt_stream.messages.events import FixationEnd, SessionStart, TrialEnd, TrialStart
from ivt_stream.outputs.quality import QualityMeter
from ivt_stream.pipeline import Pipeline
from ivt_stream.samples import Channels, Eye, Setup, make_samples
from ivt_stream.sources.simulation import simulate

MM_PER_DEG = 600 * np.pi / 180


class Participant:
    def __init__(self, **channels):
        self.meter = QualityMeter(Settings(), Setup(100, channels=Channels(**channels)))
        self._now_us, self._rng = 0, np.random.default_rng(0)

    def looks(self, seconds, lost="", z_mm=600, noise_deg=0.1, rate_hz=100, fixates=True):
        count = round(seconds * rate_hz)
        times = self._now_us + np.arange(1, count + 1) * round(1e6 / rate_hz)
        self._now_us = times[-1]
        eyes = {
            side: Eye(*self._rng.normal(100, noise_deg * MM_PER_DEG, (2, count)), nan, nan, z_mm)
            for side in ("left", "right")
            if side not in lost
        }
        span = int(times[0]) - 1, int(times[-1]), 0, count
        ends = [FixationEnd(0, *span, *[None] * 8, (), decided_us=0)] * fixates
        self.meter.receive(make_samples(times, **eyes).tobytes(), ends)
        self.quality = self.meter.measure(False, 1.0)
        return [alarm.name for alarm in self.quality.alarms]


def test_the_measures():
    person = Participant()
    person.looks(5, noise_deg=3, fixates=False)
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


@pytest.mark.parametrize(
    "preset, noise_deg, raised",
    [("prolab-fixation", 0.4, True), ("prolab-fixation", 0.02, False), ("adaptive", 0.4, False)],
)
def test_fragments_suggest_the_adaptive_preset_for_this_participant(preset, noise_deg, raised):
    settings, made = Settings(preset=preset), simulate(20, 300, seed=3, noise_deg=noise_deg)
    meter = QualityMeter(settings, made.setup)

    def suggests():
        return "fragments" in [alarm.name for alarm in meter.measure(False, None).alarms]

    meter.receive(made.samples.tobytes(), Pipeline(made.setup, settings).feed(made.samples))
    assert suggests() == raised
    meter.receive(b"", [SessionStart(0, "next", None, decided_us=0)])
    assert not suggests()


def test_an_eye_that_the_source_lacks_raises_nothing():
    assert Participant(left=False).looks(3, lost="left") == []


def test_a_trial_has_the_loss_and_precision_of_its_own_samples():
    person = Participant()
    person.looks(3, noise_deg=1)
    person.meter.receive(b"", [TrialStart(3_000_001, 1, "a", {}, decided_us=0)])
    person.looks(6)
    person.looks(2, "left right", fixates=False)
    assert not person.quality.trials[0].final
    person.meter.receive(b"", [TrialEnd(11_000_001, 1, "a", {}, 3_000_001, True, decided_us=0)])
    person.looks(3, noise_deg=1)
    (trial,) = person.quality.trials
    assert (trial.final, trial.loss) == (True, 0.25)
    assert trial.precision_deg == pytest.approx(0.2, rel=0.05)


def test_precision_is_that_of_the_final_fixations(recordings):
    """Samples that the merge adds to a fixation count, and rests that are discarded do not."""
    table = open_table(recordings / "prolab" / "chimpanzee_120hz_c.tsv", Settings())
    recording = next(table.recordings())
    samples = np.concatenate([block.samples for block in recording.blocks()])
    samples = samples[samples["time_us"] <= samples["time_us"][0] + 14_400_000]
    meter = QualityMeter(Settings(), recording.setup)
    meter.receive(samples.tobytes(), Pipeline(recording.setup, Settings()).feed(samples))
    assert meter.measure(False, None).precision_deg == pytest.approx(0.2, abs=0.03)
