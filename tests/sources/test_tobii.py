"""The tracker source through each binding, with a stand-in below it."""

import asyncio
import subprocess
import sys
import threading
from importlib import import_module
from importlib.util import find_spec
from math import nan
from pathlib import Path

import numpy as np
import pytest

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.loop import cancel
from ivt_stream.samples import Break, Mark, Setup
from ivt_stream.sources.simulation import simulate
from ivt_stream.sources.tobii import source as source_module
from ivt_stream.sources.tobii.source import Tracker
from tests.support import tobii
from tests.support.tobii import ERRORS, GAZE, OPENNESS, TTL, Hardware

# Tobii's own binding exists for Python 3.10 alone.
BINDINGS = ["titta", "research"] if sys.version_info < (3, 11) else ["titta"]
SAMPLES = simulate(2, 120, seed=3, blinks_per_minute=120).samples
READINGS = tobii.readings(SAMPLES)


@pytest.fixture(params=BINDINGS)
def sdk(request, monkeypatch):
    if request.param == "research" and not find_spec("tobii_research"):
        pytest.skip("install the tobii extra")
    tobii.install()
    tobii.PLUGGED_IN.clear()
    monkeypatch.setattr(source_module, "RECONNECT_S", 0.1)
    return import_module(f"ivt_stream.sources.tobii.{request.param}")


async def until(condition):
    while not condition():
        await asyncio.sleep(0.005)


class Bench:
    """A running source and the sink that it feeds."""

    def __init__(self, sdk, hardware, **settings):
        self.source, self.hardware = Tracker(sdk, Settings(**settings)), hardware
        self.items, self.openness, self.threads = [], [], set()

    async def __aenter__(self):
        self.setup = await self.source.open()
        self._task = asyncio.create_task(self.source.run(self))
        await until(lambda: (TTL if self.hardware.extras else GAZE) in self.hardware.sinks)
        return self

    async def __aexit__(self, *_):
        assert not self._task.done(), self._task.exception()
        await cancel(self._task)

    def feed(self, item):
        self.items.append(item)
        self.threads.add(threading.current_thread())

    def feed_packed(self, samples):
        self.feed(np.frombuffer(samples, SAMPLES.dtype))

    def add_openness(self, *values):
        self.openness.append(values)

    @property
    def samples(self):
        return np.concatenate([SAMPLES[:0], *self.of(np.ndarray)])

    @property
    def alarms(self):
        return {alarm.name: alarm.text for alarm in self.source.alarms}

    def of(self, kind):
        return [item for item in self.items if isinstance(item, kind)]

    async def send(self, rows):
        """From another thread, as the SDK does."""
        count = len(self.samples) + len(rows)
        await asyncio.to_thread(lambda: [self.hardware.sinks[GAZE](row) for row in rows])
        await until(lambda: len(self.samples) == count)


def assert_same_gaze(found, true):
    assert found["time_us"].tolist() == true["time_us"].tolist()
    for side in ("left", "right"):
        for field in true[side].dtype.names:
            np.testing.assert_allclose(found[side][field], true[side][field], atol=1e-9)


async def test_user_coordinates_become_display_coordinates(sdk):
    async with Bench(sdk, Hardware(), screen_px="1920x1080") as bench:
        await bench.send(READINGS)
    assert_same_gaze(bench.samples, SAMPLES)
    assert bench.samples["device_us"][0] == 7_000_000
    screen = bench.setup.screen
    assert (screen.width_mm, screen.height_mm) == pytest.approx((527, 296))
    assert (screen.width_px, abs(screen.tilt_deg), bench.setup.rate_hz) == (1920, 20, 120)
    assert bench.source.info.notice == "Eye Tracking by Tobii"


async def test_the_callback_only_enqueues_and_the_sdk_is_never_called_on_the_loop(sdk):
    async with Bench(sdk, hardware := Hardware()) as bench:
        await bench.send(READINGS)
    assert bench.threads == {threading.current_thread()}
    assert hardware.threads and threading.current_thread() not in hardware.threads
    assert hardware.subscriptions[0] == ERRORS
    assert GAZE not in hardware.sinks


async def test_the_stream_clock_is_the_sdks_and_is_read_without_it(sdk, monkeypatch):
    monkeypatch.setattr(sdk, "now_us", lambda: tobii.now_us() + 10**12)
    async with Bench(sdk, Hardware()) as bench:
        monkeypatch.delattr(sdk, "now_us")
        assert round(bench.source.now_us() - tobii.now_us(), -9) == 10**12


@pytest.mark.parametrize(
    "damage",
    [
        {"left_gaze_point_in_user_coordinate_system": (nan, nan, nan)},
        {"left_gaze_origin_in_user_coordinate_system": (0.0, nan, 600.0)},
        {"left_gaze_point_validity": 0},
        {"left_gaze_origin_validity": 0},
    ],
)
async def test_an_eye_needs_both_its_flags_and_its_numbers(sdk, damage):
    async with Bench(sdk, Hardware()) as bench:
        await bench.send([READINGS[0] | damage | {"right_pupil_validity": 0}])
    left, right = bench.samples["left"][0], bench.samples["right"][0]
    assert np.isnan([left["gaze_x_mm"], left["eye_z_mm"], right["pupil_mm"]]).all()
    assert np.isfinite(right["gaze_x_mm"])


async def test_openness_and_ttl_come_along(sdk):
    async with Bench(sdk, hardware := Hardware(extras=True)) as bench:
        hardware.emit(
            OPENNESS,
            **{key: READINGS[0][key] for key in ("device_time_stamp", "system_time_stamp")},
            left_eye_openness_value=9.5,
            left_eye_validity=1,
            right_eye_openness_value=3.0,
            right_eye_validity=0,
        )
        await bench.send(READINGS[:1])
        for change in ("initial_value", "value_changed"):
            change_type = f"external_signal_change_type_{change}"
            hardware.emit(TTL, system_time_stamp=5, value=8, change_type=change_type)
        await until(lambda: bench.of(Mark))
    assert bench.of(Mark) == [Mark(5, "TTL 8", "ttl")]
    np.testing.assert_equal(bench.openness, [(7_000_000, 9.5, nan)])


@pytest.mark.parametrize("notice, reason", [(True, "connection_lost"), (False, "stalled")])
async def test_unplug_and_replug_at_another_address_and_rate(sdk, notice, reason):
    async with Bench(sdk, hardware := Hardware()) as bench:
        await bench.send(READINGS[:100])
        hardware.unplug(notice)
        await until(lambda: "tracker" in bench.alarms)
        assert Break(reason) in bench.of(Break)
        stranger, bench.hardware = Hardware("OTHER"), Hardware(rate_hz=60.0)
        bench.hardware.address = "stand-in://moved"
        await until(lambda: GAZE in bench.hardware.sinks and not bench.alarms)
        await bench.send(READINGS[100:])
    assert_same_gaze(bench.samples, SAMPLES)
    assert [setup.rate_hz for setup in bench.of(Setup)] == [60]
    assert bench.source.counters["tracker_reconnects"] >= 1
    assert not stranger.subscriptions


async def test_a_failed_subscription_is_undone_and_tried_again(sdk):
    hardware = Hardware()
    hardware.refusals = 2
    async with Bench(sdk, hardware) as bench:
        await bench.send(READINGS[:5])
    assert hardware.subscriptions.count(GAZE) == 3


async def test_a_call_that_never_returns_is_left_behind(sdk, monkeypatch):
    monkeypatch.setattr(source_module, "CALL_S", 0.05)
    monkeypatch.setattr(sdk, "find", (released := threading.Event()).wait)
    with pytest.raises(UserError, match="does not answer"):
        await Tracker(sdk, Settings()).open()
    released.set()


async def test_changes_take_effect_between_the_right_samples(sdk):
    async with Bench(sdk, hardware := Hardware()) as bench:
        await bench.send(READINGS[:100])
        hardware.notify("gaze_output_frequency_changed", gaze_output_frequency=60.0)
        hardware.notify("display_area_changed", display_area=(area := tobii.corners(600, 340)))
        await until(lambda: len(bench.of(Setup)) == 2)
        await bench.send(tobii.readings(SAMPLES[100:], area))
    assert_same_gaze(bench.samples, SAMPLES)
    assert (bench.of(Setup)[-1].rate_hz, bench.of(Setup)[-1].screen.width_mm) == (60, 600)


async def test_what_the_sdk_reports_is_counted_and_shown(sdk):
    async with Bench(sdk, hardware := Hardware()) as bench:
        hardware.notify("stream_buffer_overflow")
        hardware.notify("device_warnings", warnings="too hot")
        hardware.notify("calibration_mode_entered")
        hardware.emit(ERRORS, error="stream_error_insufficient_license", message="no")
        await until(lambda: len(bench.alarms) == 4)
        assert "too hot" in bench.alarms["device_warnings"]
        hardware.notify("calibration_mode_left")
        await until(lambda: "calibrating" not in bench.alarms)
    assert (bench.source.counters["sdk_overflows"], bench.source.counters["stream_errors"]) == (
        1,
        1,
    )


async def test_an_error_in_a_callback_is_not_lost(sdk):
    async with Bench(sdk, hardware := Hardware()) as bench:
        hardware.emit(GAZE)
        await until(lambda: "stream_error" in bench.alarms)
    assert "KeyError" in bench.alarms["stream_error"]


async def test_the_queue_has_a_limit_and_a_counter(sdk, monkeypatch):
    monkeypatch.setattr(source_module, "MAX_WAITING", 10)
    async with Bench(sdk, hardware := Hardware()) as bench:
        for row in READINGS[:25]:
            hardware.sinks[GAZE](row)
        while bench.source.counters["readings_dropped"] < 15:
            threading.Event().wait(0.01)  # The event loop is kept busy.
        await until(lambda: len(bench.samples) == 10)


async def test_choosing_and_setting_up(sdk, tmp_path):
    async def opened(**settings):
        return await Tracker(sdk, Settings(**settings)).open()

    async def refused(text, **settings):
        with pytest.raises(UserError, match=text):
            await opened(**settings)

    await refused("no tracker was found")
    first, second = Hardware("A-1"), Hardware("B-2", 60.0)
    await refused("several trackers were found; choose with --tracker from A-1 .*B-2")
    await refused("no tracker has the serial 'C'", tracker="C")
    await refused("cannot use the tracker", tracker="stand-in://none")
    await refused("has: 60, 120, 1200", tracker="A-1", frequency=250)
    assert (await opened(tracker="b-2")).rate_hz == 60
    assert (await opened(tracker=second.address, frequency=1200)).rate_hz == second.rate_hz == 1200
    await refused("cannot read", tracker="A-1", licence_file=(licence := tmp_path / "licence"))
    licence.write_bytes(b"good")
    await opened(tracker="A-1", licence_file=licence)
    licence.write_bytes(b"expired")
    await refused("refused .*expired", tracker="A-1", licence_file=licence)
    assert first.licences == [b"good", b"expired"]
    first.area = dict.fromkeys(first.area, (0.0, 0.0, 0.0))
    await refused("has no display area", tracker="A-1")


if sys.version_info >= (3, 11):

    def test_the_doubles_names_are_tittapys():
        """The real module is only imported, in a process of its own."""
        probe = (
            "import TittaPy_v2 as t; print(t.__file__);"
            "print(*dir(t), *(f'EyeTracker.{n}' for n in dir(t.EyeTracker)),"
            "*(f'stream.{n}' for n in dir(t.EyeTracker.stream)),"
            f"*(f'{{e}}.{{n}}' for e in {list(tobii.TITTA_ENUMS)} for n in dir(getattr(t, e))))"
        )
        real = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
        if "ModuleNotFoundError" in real.stderr:
            pytest.skip("install the tobii extra")
        path, names = real.stdout.splitlines()
        tracker = tobii.EyeTracker(Hardware().address)
        ours = [name for name in dir(tobii.titta_module()) if name[0] != "_"]
        ours += [f"EyeTracker.{name}" for name in dir(tracker) if name[0] != "_"]
        ours += [f"stream.{name}" for name in (*tobii.TITTA_STREAMS, "eye_openness")]
        ours += [f"{e}.{n}" for e, members in tobii.TITTA_ENUMS.items() for n in members.split()]
        assert set(ours) <= set(names.split())
        # The keys of its dictionaries exist only as pieces of text in the binary.
        binary = Path(path).read_bytes()
        pieces = "_gaze_point_ _gaze_origin_ _pupil_ _eye_openness_ in_user_coordinates available "
        pieces += "diameter output_frequency errors_or_warnings change_type top_left"
        assert [piece for piece in pieces.split() if piece.encode() not in binary] == []
