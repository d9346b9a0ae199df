"""The simulated participant, as fast as it can go, through a pipeline of its own."""

import asyncio
from itertools import pairwise
from math import cos, dist, sin

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ivt_stream.items import AreaChange, AreaUpdate
from ivt_stream.samples import Break, Label
from ivt_stream.sources.viewer import Viewer
from tools.support.rehearsal import Rehearsal


def circle(name, x, y, dwell_ms=300, radius=12):
    place = {"x": x, "y": y, "radius": radius}
    return {"name": name, "shape": "circle", "unit": "mm", "dwell_ms": dwell_ms, **place}


def show(demo, areas, moved=False):
    now_us = demo.source.now_us()
    demo.feed(AreaUpdate(areas, now_us) if moved else AreaChange(areas, now_us))
    demo.source.show_areas([(a["x"], a["y"], a["dwell_ms"]) for a in areas], moved)
    return now_us


async def test_free_viewing_has_saccades_and_blinks_that_close_the_lids():
    async with Rehearsal(60) as demo:
        await demo.until(40e6)
        head = demo.source.head()
    assert len(demo.of("saccade_end")) > 80 and len(demo.of("fixation_end")) > 80
    eye = demo.samples["left"]
    lost = np.isnan(eye["gaze_x_mm"])
    assert 0.005 < lost.mean() < 0.1
    assert np.median(eye["openness_mm"][lost]) < 2 and np.median(eye["openness_mm"][~lost]) > 9
    assert head.left[0] > 0.5 > head.right[0] and head.left[2] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rate_hz", [30, 144.5, 1200])
async def test_the_samples_are_evenly_spaced(rate_hz):
    async with Rehearsal(rate_hz) as demo:
        await demo.until(2.5e6)
    assert abs(np.diff(demo.samples["time_us"]) - 1e6 / rate_hz).max() < 1


@pytest.mark.parametrize("rate_hz", [30, 120, 1200])
async def test_every_area_gets_its_dwell_in_the_order_given(rate_hz):
    areas = [circle("a", 60, 60), circle("b", 400, 200, 4000), circle("c", 250, 50, 0)]
    async with Rehearsal(rate_hz) as demo:
        await demo.until(0.5e6)
        shown_us = show(demo, areas)
        await demo.until(shown_us + 7.5e6)
    assert [dwell.aoi for dwell in demo.of("aoi_dwell")][:3] == ["a", "b", "c"]
    assert 170_000 < demo.of("aoi_enter")[0].time_us - shown_us < 600_000


async def test_it_glances_away_from_a_lone_area_and_comes_back():
    async with Rehearsal() as demo:
        show(demo, [circle("cross", 100, 100, 500, radius=8)])
        await demo.until(8e6)
    assert len(demo.of("aoi_dwell")) >= 2
    assert demo.of("aoi_exit")[0].time_us - demo.of("aoi_dwell")[0].time_us > 1.9e6


async def test_it_pursues_an_area_that_moves():
    def dot(time_us):
        return [circle("dot", 260 + 90 * cos(time_us / 1e6), 150 + 90 * sin(time_us / 1e6), 3000)]

    async with Rehearsal(300) as demo:
        show(demo, [area | {"radius": 20} for area in dot(0)])
        while (now_us := demo.source.now_us()) < 5e6:
            show(demo, [area | {"radius": 20} for area in dot(now_us)], moved=True)
            await demo.until(now_us + 1)
    assert len(demo.of("aoi_dwell")) == 1
    assert [event.reason for event in demo.of("aoi_exit")] == ["finished"]


async def test_an_order_comes_before_targets_and_areas_until_it_is_lifted():
    async with Rehearsal() as demo:
        show(demo, [circle("a", 60, 60, 5000)])
        demo.source.show_target((400, 100))
        demo.source.look_at((-100, 250))
        places = []
        for lift in (demo.source.look_at, demo.source.show_target, demo.source.look_at):
            await demo.until(demo.source.now_us() + 3e6)
            places.append(demo.gaze_mm())
            lift(None)
    assert np.allclose(places, [(-100, 250), (400, 100), (60, 60)], atol=2)


async def test_the_saccade_begins_200_ms_after_an_order():
    async with Rehearsal(600) as demo:
        ordered_us = []
        for x in (50, 450, 200):
            demo.source.look_at((x, 100))
            ordered_us.append(demo.source.now_us())
            await demo.until(ordered_us[-1] + 0.7e6)
    true = [e.start_s * 1e6 for e in demo.source.true_episodes if e.label == Label.Saccade]
    assert true == pytest.approx([time_us + 200_000 for time_us in ordered_us])
    assert [e.start_us for e in demo.of("saccade_end")] == pytest.approx(true, abs=10_000)


async def test_faults_are_injected(tmp_path):
    (path := tmp_path / "s.toml").write_text(
        '[[faults]]\nkind="lost_connection"\nat_s=1\nduration_s=2'
    )
    async with Rehearsal(100, scenario=path) as demo:
        await demo.until(4e6)
    assert demo.notes == [Break("connection_lost")]
    assert np.diff(demo.samples["time_us"]).max() == 2_010_000


async def test_it_waits_to_start_and_then_keeps_to_the_clock():
    async with Rehearsal(100, speed=5, start_after=3600) as demo:
        await asyncio.sleep(0.01)
        assert (demo.source.now_us(), len(demo.samples), demo.source.head()) == (0, 0, None)
    async with Rehearsal(100, speed=5) as demo:
        await demo.until(0.5e6)
        assert demo.source.now_us() >= demo.samples["time_us"][-1]


PLACES = st.tuples(st.floats(-500, 1000), st.floats(-300, 600))
AREAS = st.lists(st.builds(lambda p, d: (*p, d), PLACES, st.floats(0, 900)), max_size=3)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["order", "show_target"]), st.none() | PLACES),
    st.tuples(st.just("show_areas"), AREAS, st.booleans()),
)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.floats(0, 0.6), STEPS), max_size=15), st.integers(0, 99))
def test_any_script_gives_a_path_without_jumps_and_its_last_areas_their_dwell(steps, seed):
    viewer, now_s = Viewer(np.random.default_rng(seed)), 0
    for pause_s, (name, *arguments) in steps:
        viewer.plan((now_s := now_s + pause_s) + 0.05)
        getattr(viewer, name)(*arguments, now_s)
    viewer.order(None, now_s)
    viewer.show_target(None, now_s)
    viewer.show_areas(areas := [(50, 50, 800), (300, 200, 2500)], False, now_s)
    viewer.plan(now_s + 7)

    pairs = list(pairwise(viewer.episodes))
    assert all(a.start_s <= b.start_s and (a.x1, a.y1) == (b.x0, b.y0) for a, b in pairs)
    for x, y, dwell_ms in areas:
        stays_s = [b.start_s - a.start_s for a, b in pairs if dist((a.x0, a.y0), (x, y)) == 0]
        assert max(stays_s) > dwell_ms / 1000 + 0.1
