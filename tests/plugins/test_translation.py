import random
from math import hypot, isnan

import pytest

from ivt_stream.config import FilterSettings
from ivt_stream.errors import UserError
from ivt_stream.messages.events import FixationEnd
from ivt_stream.messages.present import Sample
from ivt_stream.messages.state import OpenFixation
from ivt_stream.pipeline import Pipeline
from ivt_stream.psychopy.placement import Placement
from ivt_stream.psychopy.translation import Translator
from ivt_stream.sources.simulation import simulate

PIXELS = Placement((1000, 500), (1000, 500), (0, 0), None).scale("pix")


def open_fixation(end, sure):
    return OpenFixation(
        end.id, end.start_us, 0, end.x, end.y, *[None] * 4, end.start_us if sure else None
    )


@pytest.mark.parametrize("seed", range(4))
def test_each_start_has_one_end_whatever_is_retracted_lost_or_late(seed):
    made = simulate(20, 120, seed, noise_deg=0.5, blinks_per_minute=30, start_us=1_000_000)
    run = Pipeline(made.setup, FilterSettings()).run([made.samples])
    events = [event for _, decided in run for event in decided]
    assert sum(event.type == "retract" for event in events) > 0
    chance, messages = random.Random(seed), []
    for event in events:
        # Its `fixation` messages are unsure, sure or lost, and one may come after the end.
        around = (
            [open_fixation(event, sure) for sure in (0, 1, 1, 1)]
            if isinstance(event, FixationEnd)
            else []
        )
        kept = [message for message in around if chance.random() < 0.6]
        cut = chance.randint(0, len(kept))
        messages += [*kept[:cut], event, *kept[cut:]]

    translator = Translator(PIXELS, speed=2, binocular=True)
    reported = [event for message in messages for event in translator.translate(message)]
    for kind in ("Fixation", "Saccade", "Blink"):
        ends = [event for event in events if event.type == f"{kind.lower()}_end"]
        expected = [
            step
            for end in ends
            for step in ((f"{kind}StartEvent", end.start_us), (f"{kind}EndEvent", end.end_us))
        ]
        of_kind = [event for event in reported if event.kind.startswith(kind)]
        assert ends and [event[:2] for event in of_kind] == expected
        durations = [event.fields["duration"] for event in of_kind[1::2]]
        assert durations == pytest.approx([end.duration_us / 2e6 for end in ends])

    saccades = [event.fields for event in reported if event.kind == "SaccadeEndEvent"]
    for fields, end in zip(saccades, (e for e in events if e.type == "saccade_end"), strict=True):
        if (end.amplitude_deg or 0) > 2:
            assert hypot(fields["amplitude_x"], fields["amplitude_y"]) == pytest.approx(
                end.amplitude_deg
            )
            for axis in "xy":
                step = fields[f"end_gaze_{axis}"] - fields[f"start_gaze_{axis}"]
                assert step * fields[f"amplitude_{axis}"] >= 0


@pytest.mark.parametrize(
    "seemed_until_us, end_us, count",
    [(900, 950, 0), (1050, 950, 2), (900, 1100, 2), (1050, 1100, 2)],
)
def test_a_fixation_at_the_start_of_a_recording_comes_whole_or_not_at_all(
    seemed_until_us, end_us, count
):
    place, translator = (0.5, 0.5, *[None] * 4), Translator(PIXELS, speed=1, binocular=True)
    reported = []
    for message in (
        OpenFixation(7, 100, seemed_until_us - 100, *place, 100),
        FixationEnd(7, 100, end_us, end_us - 100, 9, *place, None, None, (), decided_us=1200),
    ):
        if translator.belongs(message, lambda time_us: time_us >= 1000):
            reported += [event[:2] for event in translator.translate(message)]
    assert reported == [("FixationStartEvent", 100), ("FixationEndEvent", end_us)][:count]


def test_a_fixation_is_reported_while_it_lasts_but_only_once_it_is_sure():
    translator = Translator(PIXELS, speed=1, binocular=True)
    unsure, sure = (OpenFixation(7, 100, 0, 0.75, 0.25, *[None] * 4, us) for us in (None, 90))
    assert list(translator.translate(unsure)) == []
    assert list(translator.translate(sure)) == [
        ("FixationStartEvent", 90, {"gaze_x": 250, "gaze_y": 125})
    ]


@pytest.mark.parametrize(
    "left, right, status",
    [
        ((0.5, 0.5, 3.0), (1, 1, 4.0), 0),
        (None, (1, 1, 4.0), 20),
        ((0.5, 0.5, 3.0), None, 2),
        (None, None, 22),
    ],
)
def test_a_sample_has_each_eye(left, right, status):
    sample = Sample(5, *[None] * 8, left=left, right=right)
    expected = {"status": status}
    if left:
        expected |= {"left_gaze_x": 0, "left_gaze_y": 0, "left_pupil_measure1": 3}
    if right:
        expected |= {"right_gaze_x": 500, "right_gaze_y": -250, "right_pupil_measure1": 4}
    assert Translator(PIXELS, 1, binocular=True).sample(sample).fields == expected


def test_lost_gaze_is_not_the_centre_of_the_window():
    fields = (
        Translator(PIXELS, 1, binocular=False)
        .sample(Sample(5, *[None] * 8, left=None, right=None))
        .fields
    )
    assert isnan(fields["gaze_x"]) and fields["status"] == 22


@pytest.mark.parametrize(
    "window_px, corner_px, retina, units, top_left",
    [
        ((1000, 500), (30, 40), False, "pix", (-500, 250)),
        ((2000, 1000), (0, 0), True, "pix", (-500, 250)),
        ((1000, 500), (0, 0), False, "height", (-1, 0.5)),
        ((400, 200), (100, 50), False, "norm", (-1.5, 1.5)),
    ],
)
def test_the_displays_corner_in_a_window(window_px, corner_px, retina, units, top_left):
    scale = Placement((1000, 500), window_px, corner_px, None, retina).scale(units)
    assert scale.to_window(0, 0) == pytest.approx(top_left)
    assert scale.to_fractions(*top_left) == pytest.approx((0, 0))


def test_a_unit_that_is_not_linear_is_refused():
    with pytest.raises(UserError, match="degFlat"):
        Placement((1000, 500), (1000, 500), (0, 0), None).scale("degFlat")
