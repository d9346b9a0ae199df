"""Enter, dwell and exit, through the engine. Gaze moves along the screen's middle line."""

import numpy as np
import pytest

from ivt_stream.config import Settings
from ivt_stream.engine import AreaEngine, Break, Engine, Screen, Setup
from ivt_stream.errors import UserError
from ivt_stream.items import AreaChange, AreaUpdate
from ivt_stream.messages.events import AoiCross, AoiDwell, AoiEnter, AoiEvent, AoiExit, FixationEnd
from ivt_stream.pipeline import Pipeline
from ivt_stream.sources.simulation import simulate
from tests.engine.test_properties import cut, hostile_stream
from tools.support.streams import LOST, SCREEN, gaze, mm, only, path, play


def band(name, first_deg, last_deg, **more):
    box = {"x": mm(first_deg), "y": 0, "width": mm(last_deg) - mm(first_deg), "height": 300}
    return {"name": name, "shape": "rectangle", "unit": "mm", **box, **more}


CROSS, BETWEEN, TARGET = band("cross", -2, 2), band("between", 3, 7), band("target", 8, 12)


def watch(*items, aois=(CROSS, BETWEEN, TARGET), **settings):
    return through(Pipeline(Setup(100.0, SCREEN), Settings(aois=aois, **settings)), *items)


def through(pipeline, *items):
    return [event for _, events in pipeline.run(items) for event in events]


def told(messages):
    return [
        f"{getattr(event, 'reason', event.type[4:])} {event.aoi}"
        for event in only(AoiEvent, messages)
    ]


@pytest.mark.parametrize("early", [True, False])
def test_a_trial(early):
    messages = watch(gaze(path((60, 0), (4, 0, 10), (25, 10))), early_onsets=early)
    expected = ["enter cross", "dwell cross", "left cross", "enter target", "finished target"]
    assert told(messages) == expected
    first, second = only(FixationEnd, messages)
    assert (first.aois, second.aois) == (("cross",), ("target",))
    assert [enter.fixation_id for enter in only(AoiEnter, messages)] == [first.id, second.id]
    (dwell,) = only(AoiDwell, messages)
    assert (dwell.enter_us, dwell.time_us, dwell.decided_us) == (0, 300_000, 300_000)
    assert only(AoiExit, messages)[0].time_us == pytest.approx(600_000, abs=15_000)


@pytest.mark.parametrize(
    "interruption",
    [
        [(20, LOST)],
        [(3, 0, 6), (14, LOST), (3, 6, 0)],
        [(14, LOST), (3, -6), (3, -6, 0)],  # the opening lid holds gaze still for a moment
        [(1, -9), (19, 0)],
        [(20, 1.5)],
    ],
)
def test_a_blink_a_spike_or_a_small_saccade_does_not_restart_a_dwell(interruption):
    samples = gaze(path((20, 0), *interruption, (40, 0)))
    messages = watch(samples, aois=[{**CROSS, "dwell_ms": 600}])
    assert told(messages) == ["enter cross", "dwell cross", "finished cross"]
    assert only(AoiDwell, messages)[0].time_us == 600_000


@pytest.mark.parametrize(("lost", "glance", "dwells"), [(60, 6, 0), (60, 25, 0), (20, 16, 1)])
def test_most_of_a_dwell_must_be_seen(lost, glance, dwells):
    away = (60, 20)
    samples = gaze(path(away, (glance, 0), (lost, LOST), (glance, 0), away))
    messages = watch(samples, aois=[{**CROSS, "dwell_ms": 450 if dwells else 500}])
    assert len(only(AoiDwell, messages)) == dwells


def test_a_dwell_is_not_granted_while_the_eyes_are_lost():
    (dwell,) = only(AoiDwell, watch(gaze(path((30, 0), (10, LOST), (20, 0)))))
    assert dwell.time_us >= 400_000


def test_an_area_that_moves_with_gaze_keeps_its_visit():
    samples, items = gaze(np.linspace(0, 8, 100)), []
    for step in range(0, 100, 2):
        moved = [{"name": "cross", "x": mm(step * 0.08 - 1)}]
        items += [AreaUpdate(moved, step * 10_000), samples[step : step + 2]]
    messages = watch(*items, aois=[{**band("cross", -1, 1), "dwell_ms": 900}])
    assert told(messages) == ["enter cross", "dwell cross", "finished cross"]
    assert [fixation.aois for fixation in only(FixationEnd, messages)] == [("cross",)]


def test_a_boundary_fires_in_the_saccade_at_the_first_sample_inside():
    wavering = 3 + 0.1 * (-1) ** np.arange(20)
    samples = gaze(np.r_[path((20, 0), (9, 0, 10), (20, 10)), wavering, [0] * 9, [5] * 9])
    aois = [{**band("beyond", 2.95, 20), "on_cross": True}, CROSS]
    messages = watch(samples, aois=aois)
    crossings = only(AoiCross, messages)
    assert [(c.aoi, c.time_us) for c in crossings] == [("beyond", 220_000), ("beyond", 780_000)]
    assert crossings[0].x_mm == pytest.approx(mm(3), abs=0.001)
    assert watch(*(samples[n : n + 1] for n in range(len(samples))), aois=aois) == messages


def test_noise_at_the_border_does_not_restart_a_dwell():
    wavering = gaze(np.r_[[1.9] * 5, 2 + 0.3 * np.sin(np.arange(300) / 20)])
    assert told(watch(wavering)) == ["enter cross", "dwell cross", "finished cross"]
    assert told(watch(wavering, aoi_margin_mm=0)).count("enter cross") == 3


@pytest.mark.parametrize(("grace_ms", "visits"), [(700, 2), (1200, 1)])
def test_a_long_loss_ends_the_visit(grace_ms, visits):
    messages = watch(gaze(path((20, 0), (100, LOST), (5, 0))), aoi_grace_ms=grace_ms)
    assert told(messages) == ["enter cross", "lost cross"] * (visits - 1) + [
        "enter cross",
        "finished cross",
    ]


@pytest.mark.parametrize(
    "between",
    [[Break(), gaze([0] * 20, start_us=9_000_000)], [gaze([0] * 20, start_us=-9_000_000)]],
)
def test_a_stall_or_a_new_timeline_ends_the_visit(between):
    expected = ["enter cross", "lost cross", "enter cross", "finished cross"]
    assert told(watch(gaze([0] * 20), *between)) == expected


def test_new_areas_end_visits_and_count_dwells_from_the_change():
    samples = gaze(path((100, 0), (4, 0, 10), (50, 10)))
    new, later = AreaChange([band("new", -1, 1)]), AreaChange([])
    messages = watch(samples[:50], new, samples[50:103], later, samples[103:])
    assert told(messages)[2:] == ["replaced cross", "enter new", "dwell new", "replaced new"]
    assert only(AoiDwell, messages)[1].time_us == 800_000
    # The first fixation is decided after the second change, but it ended before it.
    assert [fixation.aois for fixation in only(FixationEnd, messages)] == [("cross", "new"), ()]


def test_refused_areas_leave_the_old_ones_in_force():
    engine = Pipeline(Setup(100.0), Settings(aois=[CROSS]))
    with pytest.raises(UserError, match="--screen-mm"):
        engine.feed(AreaChange([{**CROSS, "unit": "px"}]))
    assert told(through(engine, gaze([0] * 20))) == ["enter cross", "finished cross"]


def test_areas_follow_a_new_screen():
    half = {"name": "right", "shape": "rectangle", "x": 0.6, "y": 0, "width": 0.4, "height": 1}
    narrow, samples = Setup(100.0, Screen(300.0, 300.0)), gaze([0] * 40)
    messages = watch(samples[:20], narrow, samples[20:], aois=[half])
    assert [enter.enter_us for enter in only(AoiEnter, messages)] == [200_000]


def grid(across, down):
    size = {"shape": "rectangle", "width": 1 / across, "height": 1 / down, "dwell_ms": 150}
    return [
        {"name": f"{column},{row}", "x": column / across, "y": row / down, **size}
        for column in range(across)
        for row in range(down)
    ]


def test_a_thousand_areas_live_and_in_a_block():
    simulated, settings = simulate(20, seed=4), Settings(aois=grid(40, 25))
    messages = play(AreaEngine(simulated.setup, settings), simulated.samples)
    fixations = only(FixationEnd, messages)
    assert [f.aois for f in fixations] == [
        (f"{f.x * 40 // 1:.0f},{f.y * 25 // 1:.0f}",) for f in fixations
    ]
    assert len(only(AoiEnter, messages)) >= len(fixations) > 40
    live, pushed = AreaEngine(simulated.setup, settings), []
    for time_us, _, left, right in simulated.samples.tolist():
        pushed += live.with_areas(live.push(time_us, left, right))
    assert pushed + list(live.flush()) == messages
    block = AreaEngine(simulated.setup, settings).push_block(simulated.samples)
    assert list(block) == pushed and len(block.finals) == len(block.ends())


@pytest.mark.parametrize("seed", range(10))
def test_on_damaged_streams_each_visit_is_enter_then_at_most_one_dwell_then_exit(seed):
    rng, setup, filter_settings, items = hostile_stream(seed)
    settings = Settings(
        **filter_settings.filter_values(), aois=[{**a, "on_cross": True} for a in grid(5, 3)]
    )
    messages = play(AreaEngine(setup, settings), *items)
    assert play(AreaEngine(setup, settings), *cut(rng, items)) == messages
    of_areas = only(AoiEvent | AoiCross, messages)
    assert len(messages) - len(of_areas) == len(play(Engine(setup, settings), *items))
    inside = {}
    for event in only(AoiEvent, messages):
        assert event.enter_us <= event.time_us <= event.decided_us
        before = inside.pop(event.aoi, None)
        assert before in {AoiEnter: [None], AoiDwell: [AoiEnter]}.get(
            type(event), [AoiEnter, AoiDwell]
        )
        if not isinstance(event, AoiExit):
            inside[event.aoi] = type(event)
    assert not inside
