"""The tracker source through each real binding, with the stand-in below it."""

import asyncio
import gc
import threading
from math import nan

import numpy as np
import pytest

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.items import Mark
from ivt_stream.samples import Break, Setup
from ivt_stream.sources.base import Calibrator, HeadTracker
from ivt_stream.sources.tobii import connection, driver, inbox, openness, source
from ivt_stream.sources.tobii.device import load_sdk
from ivt_stream.sources.tobii.source import Tracker
from tools.support import tobii
from tools.support.stand_in.desk import ERRORS, GAZE, OPENNESS, POSITION, STREAMS, TTL
from tools.support.tobii import Hardware
from tools.support.tracker_bench import READINGS, SAMPLES, Bench, until


def assert_same_gaze(found, true):
    """The SDK's numbers are 32-bit floats."""
    assert found["time_us"].tolist() == true["time_us"].tolist()
    for side in ("left", "right"):
        for field in true[side].dtype.names:
            np.testing.assert_allclose(found[side][field], true[side][field], atol=1e-3)


def send_openness(hardware, row, left_mm):
    times = {key: row[key] for key in ("device_time_stamp", "system_time_stamp")}
    values = {"left_eye_openness_value": left_mm, "right_eye_openness_value": 3.0}
    hardware.emit(OPENNESS, **times, **values, left_eye_validity=1, right_eye_validity=0)


async def test_user_coordinates_become_display_coordinates(binding):
    async with Bench(hardware := Hardware(binding), screen_px="1920x1080") as bench:
        await bench.send(READINGS)
    assert_same_gaze(bench.samples, SAMPLES)
    assert bench.samples["device_us"][0] == 7_000_000
    screen = bench.setup.screen
    assert (screen.width_mm, screen.height_mm) == pytest.approx((527, 296))
    assert (screen.width_px, abs(screen.tilt_deg), bench.setup.rate_hz) == (1920, 20, 120)
    assert bench.source.info.notice == "Eye Tracking by Tobii"
    assert isinstance(bench.source, Calibrator) and isinstance(bench.source, HeadTracker)
    assert bench.threads == {threading.current_thread()}
    assert not any(map(hardware.subscribed, STREAMS))


async def test_the_stream_clock_is_the_sdks_and_is_read_without_it(binding, monkeypatch):
    sdk = type(load_sdk(binding))
    monkeypatch.setattr(sdk, "now_us", lambda _: tobii.now_us() + 10**12)
    async with Bench(Hardware(binding)) as bench:
        monkeypatch.delattr(sdk, "now_us")
        assert round(bench.source.now_us() - tobii.now_us(), -9) == 10**12


async def test_an_eye_needs_both_its_flags_and_its_numbers(binding):
    damages = [
        {"left_gaze_point_in_user_coordinate_system": (nan, nan, nan)},
        {"left_gaze_origin_in_user_coordinate_system": (0.0, nan, 600.0)},
        {"left_gaze_point_validity": 0},
        {"left_gaze_origin_validity": 0},
    ]
    async with Bench(Hardware(binding)) as bench:
        await bench.send([READINGS[0] | one | {"right_pupil_validity": 0} for one in damages])
    left, right = bench.samples["left"], bench.samples["right"]
    assert np.isnan([left["gaze_x_mm"], left["eye_z_mm"], right["pupil_mm"]]).all()
    assert np.isfinite(right["gaze_x_mm"]).all()


async def test_openness_is_in_the_samples_whichever_comes_first(binding, monkeypatch):
    monkeypatch.setattr(openness, "HOLD_S", 600)
    async with Bench(hardware := Hardware(binding, extras=True)) as bench:
        for at, row in enumerate(READINGS[:10]):
            send_openness(hardware, row, at)
        await bench.send(READINGS[:10])
        for at, row in enumerate(READINGS[10:], 10):
            hardware.emit(GAZE, **row)
            await asyncio.sleep(0.02 if at == 10 else 0)
            send_openness(hardware, row, at)
        await until(lambda: len(bench.samples) == len(READINGS))
    assert np.isnan(bench.samples["left"]["gaze_x_mm"]).any(), "closed eyes are among them"
    assert bench.samples["left"]["openness_mm"].tolist() == list(range(len(READINGS)))
    assert np.isnan(bench.samples["right"]["openness_mm"]).all()


@pytest.mark.parametrize("values", [0, 10])
async def test_openness_that_is_or_falls_silent_costs_no_sample(binding, values):
    async with Bench(hardware := Hardware(binding, extras=True)) as bench:
        for row in READINGS[:values]:
            send_openness(hardware, row, 9.5)
        await bench.send(READINGS)
    assert bench.samples["time_us"].tolist() == SAMPLES["time_us"].tolist()
    assert np.isfinite(bench.samples["left"]["openness_mm"]).sum() == values


@pytest.mark.parametrize("stream", [OPENNESS, TTL, POSITION])
async def test_a_refused_stream_is_reported_and_all_else_goes_on(binding, stream):
    hardware = Hardware(binding, extras=True)
    hardware.state.refusals[stream] = 99
    async with Bench(hardware) as bench:
        gc.collect()
        await bench.send(READINGS)
        assert [other for other in STREAMS if not hardware.subscribed(other)] == [stream]
    assert bench.source.counters["stream_errors"] == 1
    assert hardware.state.subscriptions[GAZE] == 1


async def test_ttl_and_the_heads_position(binding, monkeypatch):
    monkeypatch.setattr(inbox, "HEAD_S", 600)
    async with Bench(hardware := Hardware(binding, extras=True)) as bench:
        assert bench.source.head() is None
        for change in ("initial_value", "value_changed"):
            hardware.emit(TTL, system_time_stamp=5, value=8, change_type=change)
        places = {"left_user_position": (0.6, 0.5, 0.4), "right_user_position": (0.0, 0.0, 0.0)}
        validity = {"left_user_position_validity": 1, "right_user_position_validity": 0}
        hardware.emit(POSITION, **places, **validity)
        await until(lambda: bench.of(Mark) and bench.source.head())
        assert (bench.source.head().left, bench.source.head().right) == ((0.6, 0.5, 0.4), None)
        monkeypatch.setattr(inbox, "HEAD_S", 0)
        assert bench.source.head() is None
    assert bench.of(Mark) == [Mark(5, "TTL 8", "ttl")]


@pytest.mark.parametrize("notice, reason", [(True, "connection_lost"), (False, "stalled")])
async def test_unplug_and_replug_at_another_address_and_rate(binding, monkeypatch, notice, reason):
    async with Bench(hardware := Hardware(binding, extras=True)) as bench:
        await bench.send(READINGS[:100])
        hardware.unplug(notice)
        if not notice:
            monkeypatch.setattr(source, "STALL_US", 10_000)
        await until(lambda: Break(reason) in bench.of(Break))
        monkeypatch.setattr(source, "RECONNECT_S", 0.02)
        await until(lambda: "tracker" in bench.alarms)
        assert bench.alarms["tracker"] == "The tracker is not connected: no tracker was found"
        stranger = Hardware(binding, "OTHER")
        hardware.state.address, hardware.state.rate_hz = b"stand-in://moved", 60
        hardware.state.plugged = True
        await until(lambda: hardware.subscribed(GAZE) and not bench.alarms)
        monkeypatch.setattr(source, "RECONNECT_S", 600)
        gc.collect()  # An old TittaPy object that was still alive would now stop the error log.
        await bench.send(READINGS[100:])
        hardware.emit(ERRORS, error="insufficient_license", message="after the reconnection")
        await until(lambda: "after the reconnection" in bench.alarms.get("stream_error", ""))
    assert_same_gaze(bench.samples, SAMPLES)
    assert [setup.rate_hz for setup in bench.of(Setup)] == [60]
    assert bench.source.counters["tracker_reconnects"] == 1
    assert not any(stranger.state.subscriptions)


async def test_a_tracker_gets_longer_for_its_first_sample(binding, monkeypatch):
    monkeypatch.setattr(source, "RECONNECT_S", 0.01)
    monkeypatch.setattr(source, "FIRST_SAMPLE_S", 600)
    async with Bench(hardware := Hardware(binding)) as bench:
        await asyncio.sleep(0.1)
        assert hardware.state.subscriptions[GAZE] == 1
        await bench.send(READINGS[:1])
        await until(lambda: hardware.state.subscriptions[GAZE] == 2)
        monkeypatch.setattr(source, "FIRST_SAMPLE_S", 0.01)
        await until(lambda: hardware.state.subscriptions[GAZE] > 2)


async def test_a_moment_in_which_the_service_was_frozen_is_no_stall(binding, monkeypatch):
    async with Bench(Hardware(binding)) as bench:
        await bench.send(READINGS[:1])
        monkeypatch.setattr(source, "STALL_US", 100_000)
        threading.Event().wait(0.12)
        await asyncio.sleep(2 * source.WATCH_S)
        assert not bench.of(Break)
        await until(lambda: bench.of(Break))


async def test_a_refusal_of_gaze_is_undone_and_tried_again(binding, monkeypatch):
    monkeypatch.setattr(source, "RECONNECT_S", 0.02)
    hardware = Hardware(binding, extras=True)
    hardware.state.refusals[GAZE] = 2
    async with Bench(hardware) as bench:
        monkeypatch.setattr(source, "RECONNECT_S", 600)
        gc.collect()
        await bench.send(READINGS[:5])
        assert all(map(hardware.subscribed, STREAMS))
    assert hardware.state.subscriptions[GAZE] == 3


async def test_a_call_that_never_returns_is_left_behind(monkeypatch):
    monkeypatch.setattr(connection, "CALL_S", 0.01)
    with pytest.raises(UserError, match="no luck: the Tobii SDK does not answer"):
        await connection.Calls().make("no luck", (released := threading.Event()).wait)
    released.set()


async def test_changes_take_effect_between_the_right_samples(binding):
    async with Bench(hardware := Hardware(binding)) as bench:
        await bench.send(READINGS[:100])
        hardware.set_area(area := tobii.corners(600, 340))
        hardware.notify("gaze_output_frequency_changed", 60.0)
        hardware.notify("display_area_changed", area)
        hardware.notify("device_faults", "a loose lens")
        await until(lambda: "device_faults" in bench.alarms)
        await bench.send(tobii.readings(SAMPLES[100:], area))
    assert_same_gaze(bench.samples, SAMPLES)
    assert [(s.rate_hz, s.screen.width_mm) for s in bench.of(Setup)] == [(60, 527), (60, 600)]
    assert bench.source.counters["stream_errors"] == 0


async def test_what_the_sdk_reports_is_counted_and_shown(binding):
    overflows = int(binding != "TittaPy_v1")  # SDK 1 has no such notification.
    async with Bench(hardware := Hardware(binding)) as bench:
        if overflows:
            hardware.notify("stream_buffer_overflow")
        hardware.notify("device_warnings", "too hot")
        hardware.emit(ERRORS, error="insufficient_license", message="no")
        await until(lambda: len(bench.alarms) == 2 + overflows)
        assert "too hot" in bench.alarms["device_warnings"]
    counters = bench.source.counters
    assert (counters["sdk_overflows"], counters["stream_errors"]) == (overflows, 1)


async def test_the_queue_has_a_limit_and_a_counter(binding, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_WAITING", 10)
    async with Bench(hardware := Hardware(binding)) as bench:
        for row in READINGS[:25]:
            hardware.emit(GAZE, **row)
        counters = bench.source.counters
        while not driver.HAS_FINE_TIMER and counters["readings_dropped"] < 15:
            threading.Event().wait(0.01)  # The event loop is kept busy while the thread polls.
        await until(lambda: len(bench.samples) == 10)
    assert counters["readings_dropped"] == 15


async def test_choosing_and_setting_up(binding, tmp_path):
    async def opened(**settings):
        async with Bench(second, **settings) as bench:
            return bench.setup

    async def refused(text, **settings):
        with pytest.raises(UserError, match=text):
            await Tracker(Settings(**settings)).open()

    await refused("(?s)no tracker was found.*Spectrum.*network runtime")
    first, second = Hardware(binding, "A-1"), Hardware(binding, "B-2", 60.0)
    await refused("several trackers were found; choose with --tracker from A-1 .*B-2")
    await refused("no tracker has the serial 'C'", tracker="C")
    await refused("no tracker was found", tracker="stand-in://none")
    await refused("has: 60, 120, 1200", tracker="A-1", frequency=250)
    await refused(
        "screen of 527x296 mm, but screen_mm is 600x340", tracker="A-1", screen_mm="600x340"
    )
    setup = await opened(tracker=" b-2", screen_mm="530x298")
    assert (setup.rate_hz, setup.screen.width_mm) == (60, 527)
    assert (await opened(tracker="stand-in://B-2", frequency=1200)).rate_hz == 1200
    assert second.state.rate_hz == 1200
    await refused("cannot read", tracker="A-1", licence_file=(licence := tmp_path / "licence"))
    for content, text in [(b"", "is not a Tobii licence"), (b"expired", "refused .*expired")]:
        licence.write_bytes(content)
        await refused(text, tracker="A-1", licence_file=licence)
    licence.write_bytes(b"good")
    await opened(tracker="B-2", licence_file=licence)
    assert second.state.licence == b"good"
    first.set_area(dict.fromkeys(tobii.corners(), (0.0, 0.0, 0.0)))
    await refused("has no display area", tracker="A-1")
    assert not any(map(first.subscribed, STREAMS))
