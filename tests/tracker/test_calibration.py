"""Calibrations through each real binding: our own, and those of other programs."""

import asyncio

import pytest
from msgspec.structs import astuple

from ivt_stream.errors import UserError
from ivt_stream.items import Outcome
from ivt_stream.loop import cancel
from ivt_stream.sources.tobii import source
from tools.support.stand_in.desk import GAZE
from tools.support.tobii import Hardware
from tools.support.tracker_bench import READINGS, Bench, until

ENTERED, CHANGED, LEFT = "calibration_mode_entered", "calibration_changed", "calibration_mode_left"


async def reported(bench):
    """The states that were fed, once every notification up to now has been heard."""
    bench.hardware.notify("device_warnings", text := f"check at {bench.source.now_us()}")
    await until(lambda: text in bench.alarms.get("device_warnings", ""))
    assert all(outcome.event.origin == "other_program" for outcome in bench.of(Outcome))
    return [outcome.event.state for outcome in bench.of(Outcome)]


async def test_a_whole_calibration_is_saved_and_loaded_and_not_reported_twice(binding):
    async with Bench(hardware := Hardware(binding)) as bench:
        tracker, state = bench.source, hardware.state
        assert await tracker.save_calibration() == b""
        await tracker.enter_calibration()
        assert await tracker.compute_calibration() is None
        assert [await tracker.collect(*place) for place in [(0.1, 0.9), (0.5, 0.5)]] == [True] * 2
        state.sees_nobody = True
        assert not await tracker.collect(0.9, 0.1)
        await tracker.discard(0.5, 0.5)
        (point,) = await tracker.compute_calibration()
        assert astuple(point)[:8] == (0.1, 0.9, 2, 1, 0.12, 0.9, 0.1, 0.92)
        assert await tracker.save_calibration() == b"calibration B" and state.calibrating
        await tracker.leave_calibration()
        await tracker.leave_calibration()
        assert not state.calibrating
        await tracker.load_calibration(b"calibration of yesterday")
        for wrong in (b"a holiday photo", b""):
            with pytest.raises(UserError, match="refused the saved calibration"):
                await tracker.load_calibration(wrong)
        assert await tracker.save_calibration() == b"calibration of yesterday"
        assert not state.calibrating
        assert await reported(bench) == []


async def test_another_programs_calibrations_become_events(binding):
    async with Bench(hardware := Hardware(binding)) as bench:
        hardware.notify(CHANGED)
        assert await reported(bench) == [], "before the first sample, this is no news"
        await bench.send(READINGS[:1])
        await bench.source.enter_calibration()
        await bench.source.leave_calibration()
        later_us = bench.source.now_us() + 2_000_000
        kinds = [ENTERED, CHANGED, CHANGED, LEFT, ENTERED, LEFT, LEFT, CHANGED, ENTERED]
        for at, kind in enumerate(kinds):
            hardware.notify(kind, time_us=later_us + at)
        expected = ["started", "applied", "started", "unchanged", "applied", "started"]
        assert await reported(bench) == expected
        assert "calibrating" in bench.alarms
    assert [o.event.time_us - later_us for o in bench.of(Outcome)[:-1]] == [0, 3, 4, 5, 7, 8]
    assert bench.of(Outcome)[-1].event.state == "unchanged", "the run's end closes it"


async def test_a_busy_tracker_refuses_and_can_be_calibrated_afterwards(binding):
    async with Bench(hardware := Hardware(binding)) as bench:
        hardware.state.busy = True
        hardware.notify(ENTERED)
        assert await reported(bench) == ["started"]
        with pytest.raises(UserError, match=r"(?i)cannot begin a calibration.*busy"):
            await bench.source.enter_calibration()
        hardware.state.busy = False
        hardware.notify(LEFT)
        assert await reported(bench) == ["started", "unchanged"]
        await bench.source.enter_calibration()
        assert await bench.source.collect(0.5, 0.5)


async def test_the_mode_that_a_killed_run_left_behind_is_no_obstacle(binding):
    hardware = Hardware(binding)
    hardware.state.calibrating = True
    async with Bench(hardware) as bench:
        await bench.source.enter_calibration()
        assert await bench.source.collect(0.5, 0.5)
    assert not hardware.state.calibrating


@pytest.mark.parametrize("moment", ["entering", "collecting"])
async def test_the_end_of_the_run_leaves_the_mode_in_the_middle_of_a_step(binding, moment):
    async with Bench(hardware := Hardware(binding)) as bench:
        step = asyncio.create_task(bench.source.enter_calibration())
        await asyncio.sleep(0)
        if moment == "collecting":
            await step
            hardware.state.collect_ms = 60_000
            step = asyncio.create_task(bench.source.collect(0.5, 0.5))
            await until(lambda: hardware.state.collecting)
            await bench.send(READINGS[:5])  # Gaze goes on meanwhile.
            asyncio.get_running_loop().call_later(0.05, setattr, hardware.state, "collect_ms", 0)
        await cancel(step)
    assert not hardware.state.calibrating
    await bench.source.leave_calibration()


async def test_silence_in_the_mode_is_no_fault_but_a_lost_connection_is(binding, monkeypatch):
    async with Bench(hardware := Hardware(binding)) as bench:
        await bench.send(READINGS[:5])
        await bench.source.enter_calibration()
        monkeypatch.setattr(source, "RECONNECT_S", 0.01)
        await asyncio.sleep(0.1)
        assert await bench.source.collect(0.5, 0.5)
        hardware.unplug()
        await until(lambda: "tracker" in bench.alarms)
        with pytest.raises(UserError, match="not connected"):
            await bench.source.enter_calibration()
        assert hardware.state.calibrating
        hardware.state.plugged = True
        await until(lambda: hardware.subscribed(GAZE))
        assert not hardware.state.calibrating
        with pytest.raises(UserError, match="start it again"):
            await bench.source.collect(0.1, 0.1)
