"""The client's procedures against the service's and the simulated participant, in one process."""

import asyncio
import threading

import pytest

from ivt_stream.client import procedures as calls
from ivt_stream.config.service import ReplaySettings
from ivt_stream.errors import UserError
from ivt_stream.items import BeginSession, EndSession
from ivt_stream.messages.state import SourceInfo
from ivt_stream.samples import Setup
from ivt_stream.screen import Screen
from ivt_stream.service.procedures import procedures as service
from ivt_stream.service.procedures import watch
from ivt_stream.sources.participant import Participant
from ivt_stream.sources.replay import Replay
from ivt_stream.sources.simulation import SCREEN, simulate
from tools.support.rehearsal import Rehearsal


class Tracker(Participant):
    """Notes whether it is in calibration mode, and fails in the calls that it is told to."""

    def __init__(self, *failing):
        super().__init__(60, ReplaySettings(speed="max"), offset_deg=3)
        self.calibrating, self._failing = False, failing

    async def enter_calibration(self):
        self._fail_in("enter")
        self.calibrating = True

    async def collect(self, x, y):
        self._fail_in("collect")
        return await super().collect(x, y)

    async def leave_calibration(self):
        self._fail_in("leave")
        self.calibrating = False

    def _fail_in(self, call):
        if call in self._failing:
            raise UserError(f"cannot {call}")


def nothing(x, y):
    pass


def do(demo, call, show=nothing, *arguments, **options):
    return calls.run_async(call(SCREEN, show, *arguments, **options), demo.request)


async def step(demo, name, step, client_id="a", **fields):
    return (await demo.request(name, {"step": step, "client_id": client_id, **fields})).result


def states(demo):
    return [event.state for event in demo.of("calibration")]


@pytest.mark.parametrize("rate_hz, points", [(30, 9), (120, 5), (1200, 2)])
async def test_calibrating_removes_the_offset_that_failed_a_validation(rate_hz, points):
    shown = []
    async with Rehearsal(rate_hz, offset_deg=3) as demo:
        before = await do(demo, calls.validate, nothing, 2)
        drift = await do(demo, calls.check_drift)
        calibration = await do(demo, calls.calibrate, lambda *place: shown.append(place), points)
        after = await do(demo, calls.validate, nothing, 2)
    assert (before.passed, drift.passed, calibration.passed, after.passed) == (0, 0, 1, 1)
    assert drift.accuracy_deg == pytest.approx(3, abs=0.1) and drift.kind == "drift_check"
    # Each simulated eye is 0.2 degrees off, and has noise of 0.04 degrees on each axis.
    assert after.accuracy_deg == pytest.approx(0.2, abs=0.03) and after.loss == 0
    assert after.precision_deg == pytest.approx(0.08, rel=0.2)
    assert [(point.x, point.y) for point in calibration.points] == shown
    assert len(set(shown)) == points
    assert [event.points for event in demo.of("validation")] == [
        result.points for result in (before, drift, after)
    ]
    assert states(demo) == ["started", "applied"]
    assert demo.of("calibration")[1].points == calibration.points


@pytest.mark.parametrize("call", [calls.validate, calls.calibrate])
async def test_a_single_point_is_redone(call):
    shown, seen = [], []

    async def show(x, y):
        shown.append((x, y))
        astray = len(shown) == 2
        await demo.request("look_at", {"x": 0.5, "y": 0.5} if astray else {})

    def redo(result):
        seen.append([point.accuracy_deg for point in result.points])
        worst = max(result.points, key=lambda point: point.accuracy_deg)
        return [worst] if worst.accuracy_deg > 1 else None

    async with Rehearsal(60) as demo:
        result = await do(demo, call, show, redo=redo)
        assert (await do(demo, calls.check_drift)).accuracy_deg < 0.3
    assert shown[5:] == [shown[1]] and len(result.points) == 5 and result.passed
    assert seen[0][1] > 5 and max(seen[1]) < 0.3


async def test_a_calibration_point_without_data_is_said():
    async with Rehearsal(60) as demo:

        async def show(x, y):
            await demo.request("look_at", {"x": -1, "y": 0} if x < 0.5 else {})

        partly = await do(demo, calls.calibrate, show, 2)
        not_at_all = await do(demo, calls.calibrate, show, [(0.2, 0.2)])
    assert [point.enough_data for point in partly.points] == [False, True]
    assert (partly.applied, partly.passed, not_at_all.applied, not_at_all.passed) == (1, 0, 0, 0)
    assert states(demo) == ["started", "applied", "started", "unchanged"]


async def test_a_saved_calibration_comes_back():
    async with Rehearsal(60, offset_deg=3) as demo:
        await do(demo, calls.calibrate, nothing, 2)
        data = await calls.run_async(calls.save_calibration(), demo.request)
    async with Rehearsal(60, offset_deg=3) as demo:
        for bad, cause in [(b"\xff", "not a calibration"), ("file.bin", "read_bytes"), (b"", "")]:
            with pytest.raises(UserError, match=cause or "bytes"):
                await calls.run_async(calls.load_calibration(bad), demo.request)
        assert not (await do(demo, calls.check_drift)).passed
        await calls.run_async(calls.load_calibration(data), demo.request)
        assert (await do(demo, calls.check_drift)).passed
    assert states(demo) == ["loaded"]


@pytest.mark.parametrize(
    "options, point, fractions",
    [
        ({"unit": "pix"}, (480, 270), (0.75, 0.25)),
        ({"unit": "px"}, (480, 270), (0.25, 0.25)),
        ({"unit": "norm"}, (-1, -1), (0, 1)),
        ({"origin": "centre"}, (0.1, 0.1), (0.6, 0.4)),
        ({"unit": "deg", "distance_mm": 630}, (0, 0), (0.5, 0.5)),
    ],
)
async def test_targets_are_in_the_scripts_unit(options, point, fractions):
    shown = []
    async with Rehearsal(30) as demo:
        result = await do(demo, calls.validate, lambda *xy: shown.append(xy), [point], **options)
    assert shown == [point] and (result.points[0].x, result.points[0].y) == fractions
    assert result.passed


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"points": 3}, "2, 5, 9 or a list"),
        ({"points": []}, "from 1 to 50"),
        ({"points": [(480, 270)]}, "not on the screen"),
        ({"points": (0.5, 0.5)}, "two numbers"),
        ({"points": [(0.5, float("nan"))]}, "finite"),
        ({"points": [(0.5, 0.5)] * 2}, "twice"),
        ({"unit": "cm"}, "unknown unit"),
        ({"unit": "deg"}, "distance_mm"),
        ({"duration_ms": 1.5}, "duration_ms"),
        ({"points": 2, "redo": lambda result: [0]}, "redo must return"),
    ],
)
async def test_a_bad_call_names_its_cause_and_leaves_nothing_open(options, cause):
    async with Rehearsal(30) as demo:
        with pytest.raises(UserError, match=cause):
            await do(demo, calls.validate, **options)
        await step(demo, "validate", "start")
    assert not demo.of("validation")


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit])
async def test_a_blocking_script_draws_in_its_own_thread_and_its_error_cancels(error):
    loop, threads = asyncio.get_running_loop(), []

    def show(x, y):
        threads.append(threading.current_thread())
        if len(threads) == 2:
            raise error

    def request(*arguments):
        return asyncio.run_coroutine_threadsafe(demo.request(*arguments), loop).result()

    def script():
        with pytest.raises(error):
            calls.run(calls.calibrate(SCREEN, show), request)
        return threading.current_thread()

    async with Rehearsal(source=Tracker()) as demo:
        assert [await asyncio.to_thread(script)] * 2 == threads
        assert not demo.source.calibrating and states(demo) == ["started", "unchanged"]


async def test_cancelling_the_task_cancels_the_procedure():
    showing = asyncio.Event()

    async def show(x, y):
        showing.set()
        await asyncio.Future()

    async with Rehearsal(source=Tracker()) as demo:
        task = asyncio.create_task(do(demo, calls.calibrate, show))
        await showing.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and not demo.source.calibrating


@pytest.mark.parametrize("cause", ["script", "no step came", "session", "the run"])
async def test_the_tracker_always_leaves_calibration_mode(cause, monkeypatch):
    async with Rehearsal(source=Tracker()) as demo:
        await step(demo, "calibrate", "start")
        assert demo.source.calibrating and demo.procedures.owner == "a"
        if cause == "no step came":
            monkeypatch.setattr(service, "IDLE_S", 0.001)
        await step(demo, "calibrate", "point", x=0.5, y=0.5)
        if cause == "script":
            await demo.procedures.abandon()
        elif cause == "session":
            demo.feed(EndSession(demo.source.now_us()))
        elif cause == "the run":
            await demo.procedures.close()
        while demo.source.calibrating:
            await asyncio.sleep(0.001)
        with pytest.raises(UserError, match=f"given up, because.*{cause}"):
            await step(demo, "calibrate", "finish")
        assert demo.procedures.owner is None and states(demo) == ["started", "unchanged"]


async def test_the_end_of_the_run_does_not_wait_for_a_target():
    """At this speed the target would stay for longer than the test may take."""
    async with Rehearsal(speed=0.001) as demo:
        checking = asyncio.create_task(do(demo, calls.check_drift))
        await asyncio.sleep(0)
    with pytest.raises(UserError, match="the run had ended"):
        await checking


async def test_one_participants_gaze_is_not_in_the_next_ones_drift_check():
    async with Rehearsal(60) as demo:
        checking = asyncio.create_task(do(demo, calls.check_drift))
        await demo.until(300_000)
        demo.feed(BeginSession(demo.source.now_us(), "next"))
        with pytest.raises(UserError, match="session"):
            await checking
        assert not demo.of("validation") and (await do(demo, calls.check_drift)).passed


@pytest.mark.parametrize("failing", ["enter", "collect", "leave"])
async def test_a_failing_tracker_leaves_no_procedure_open(failing):
    async with Rehearsal(source=Tracker(failing)) as demo:
        with pytest.raises(UserError, match=f"cannot {failing}"):
            await do(demo, calls.calibrate, nothing, 2)
        await step(demo, "validate", "start")
    ends = {"enter": [], "collect": ["started", "unchanged"], "leave": ["started", "applied"]}
    assert states(demo) == ends[failing]


async def test_steps_out_of_turn_are_refused_and_lose_nothing():
    async with Rehearsal(30) as demo:
        with pytest.raises(UserError, match="send the step start"):
            await step(demo, "validate", "point", x=0.5, y=0.5)
        await step(demo, "validate", "start")
        with pytest.raises(UserError, match="no point yet"):
            await step(demo, "validate", "finish")
        for x in (0.3, 1 / 3):
            assert (await step(demo, "validate", "point", x=x, y=0.5))["enough_data"]
        for name, wrong, fields, cause in [
            ("validate", "start", {}, "a validation is open"),
            ("calibrate", "start", {}, "a validation is open"),
            ("calibrate", "save", {}, "a validation is open"),
            ("calibrate", "compute", {}, "no calibration is open"),
            ("validate", "cancel", {"client_id": "b"}, "another client"),
            ("validate", "point", {"x": 0.5}, "both x and y"),
            ("validate", "discard", {"x": 0.1, "y": 0.1}, "no point at"),
        ]:
            with pytest.raises(UserError, match=cause):
                await step(demo, name, wrong, **fields)
        await step(demo, "validate", "discard", x=0.33333, y=0.5)
        assert [point["x"] for point in (await step(demo, "validate", "finish"))["points"]] == [0.3]


def replay_of(setup):
    items = iter([setup, simulate(0.2, 60).samples])
    return Replay(items, SourceInfo("replay", "r", None), ReplaySettings(speed=100))


async def test_a_replay_is_neither_steered_nor_calibrated_and_may_run_dry(monkeypatch):
    monkeypatch.setattr(watch, "_LATE_S", 0.01)
    async with Rehearsal(source=replay_of(Setup(60, SCREEN))) as demo:
        with pytest.raises(UserError, match="can be steered"):
            await calls.run_async(calls.look_at(SCREEN, 0.5, 0.5), demo.request)
        with pytest.raises(UserError, match="cannot be calibrated"):
            await do(demo, calls.calibrate)
        result = await do(demo, calls.check_drift)
    assert (result.passed, result.accuracy_deg, result.points[0].enough_data) == (0, None, 0)


async def test_targets_need_the_screens_size():
    async with Rehearsal(source=replay_of(Setup(60, Screen()))) as demo:
        with pytest.raises(UserError, match="--screen-mm"):
            await do(demo, calls.validate)
