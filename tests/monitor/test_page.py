"""The page in Chromium, with scripted streams on a real broker, so that a moment holds still."""

import psutil
import pytest
from playwright.sync_api import expect

from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import (
    AoiDwell,
    AoiExit,
    FixationEnd,
    FixationStart,
    Marker,
    Retract,
)
from ivt_stream.messages.state import Alarm, SourceInfo
from ivt_stream.screen import Screen
from tests.monitor.pixels import pixels
from tests.monitor.rig import gaze, monitoring, sparse
from tests.support.programs import wait_until

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"
TOP_LEFT, BOTTOM_RIGHT = (0, 0, 0.5, 0.5), (0.5, 0.5, 1, 1)


@pytest.fixture
def stream(puppet, monitor, page):
    """On the page, with gaze resting in the screen's top left quarter until second 2."""
    stream = puppet()
    stream.gaze = gaze(0, 2_000_000, 125.0, 62.0)
    page.goto(monitor.url)
    expect(page.locator("#headline")).to_have_text("Live")
    wait_until(lambda: pixels(page, "stage", "ink", TOP_LEFT), "gaze")
    return stream


def fixate(stream, kind, number, x_mm=375.0, y_mm=188.0):
    times = {"start_us": 1_000_000, "decided_us": 2_000_000}
    if kind is FixationEnd:
        times |= {"end_us": 1_800_000, "duration_us": 800_000, "sample_count": 80, "aois": ()}
    stream.send(sparse(kind, id=number, x_mm=x_mm, y_mm=y_mm, **times))


def test_a_provisional_event_is_outlined_a_retracted_one_vanishes_and_a_final_one_is_filled(
    stream, page
):
    rows = page.locator("#events li")
    fixate(stream, FixationStart, 1)
    expect(rows).to_have_class(["fixation provisional"])
    wait_until(lambda: pixels(page, "stage", "fixation", BOTTOM_RIGHT), "the open fixation")
    outlined = pixels(page, "traces", "fixation")
    assert outlined > 0 == pixels(page, "stage", "fixation", TOP_LEFT)

    stream.send(sparse(Retract, id=1, reason="too_short", decided_us=2_000_000))
    expect(rows).to_have_count(0)
    wait_until(lambda: not pixels(page, "stage", "fixation"), "the retraction")
    assert pixels(page, "traces", "fixation") == 0

    fixate(stream, FixationStart, 2)
    fixate(stream, FixationEnd, 2)
    expect(rows).to_have_class(["fixation"])
    expect(rows).to_contain_text("800 ms")
    wait_until(lambda: pixels(page, "traces", "fixation") > 2 * outlined, "the filled bar")
    expect(page.locator("#totals")).to_contain_text("Mean fixation800ms")

    plain = [pixels(page, "backdrop", "well", part) for part in (BOTTOM_RIGHT, TOP_LEFT)]
    page.keyboard.press("h")
    wait_until(lambda: pixels(page, "backdrop", "well", BOTTOM_RIGHT) < plain[0], "the heat map")
    assert pixels(page, "backdrop", "well", TOP_LEFT) == plain[1]
    page.keyboard.press("c")
    wait_until(lambda: pixels(page, "backdrop", "well", BOTTOM_RIGHT) == plain[0], "no heat")


def test_an_area_in_any_unit_lights_up_on_dwell_and_its_name_stays_text(stream, page):
    corner = [[1200, 700], [1800, 700], [1800, 900], [1200, 900]]
    for area in (
        {"shape": "rectangle", "unit": "fraction", "x": 0.6, "y": 0.7, "width": 0.3, "height": 0.2},
        {"shape": "circle", "unit": "mm", "x": 375, "y": 200, "radius": 30},
        {"shape": "polygon", "unit": "px", "points": corner},
    ):
        stream.send(Aois(aois=[{"name": MARKUP, **area}]))
        visit = {"aoi": MARKUP, "enter_us": 0, "fixation_id": 1, "decided_us": 2_000_000}
        stream.send(AoiDwell(time_us=300_000, **visit))
        lit = wait_until(lambda: pixels(page, "stage", "area", BOTTOM_RIGHT) > 5000, "the light")
        assert lit and pixels(page, "stage", "area", (0, 0, 0.5, 1)) == 0
        stream.send(AoiExit(time_us=400_000, reason="left", **visit))
        wait_until(lambda: not pixels(page, "stage", "area"), "the exit")
        assert pixels(page, "backdrop", "area", BOTTOM_RIGHT) > 0
    expect(page.locator("#events .area span").last).to_have_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_a_pause_holds_the_picture_but_not_the_alarms(stream, page):
    page.keyboard.press("p")
    expect(page.locator("#paused")).to_be_visible()
    expect(page.locator("#headline")).to_have_text("Paused")
    stream.gaze = gaze(2_000_000, 3_000_000, 375.0, 188.0)
    stream.send(Marker(time_us=2_500_000, text="later", origin="client", decided_us=2_500_000))
    stream.state["alarms"] = (Alarm("too_far", "too far away"),)
    expect(page.locator("#headline")).to_have_text("Too far away")
    assert pixels(page, "stage", "ink", TOP_LEFT) > 0 == pixels(page, "stage", "ink", BOTTOM_RIGHT)
    assert page.locator("#events li").count() == 0
    page.keyboard.press("p")
    expect(page.locator("#events")).to_contain_text("later")
    wait_until(lambda: pixels(page, "stage", "ink", BOTTOM_RIGHT), "the present")

    page.keyboard.press("p")
    page.keyboard.press("Home")
    wait_until(lambda: pixels(page, "stage", "ink", TOP_LEFT), "the past")
    expect(page.locator("#events li")).to_have_count(0)


def test_old_data_is_never_shown_as_live(stream, page, monitor, mosquitto):
    def shows(headline):
        expect(page.locator("#veil strong")).to_have_text(headline)
        expect(page.locator("#veil")).to_be_visible()
        expect(page.locator("body")).to_have_attribute("data-level", "trouble")
        expect(page.locator("#metrics dd")).to_have_text(["–"] * 5)
        assert headline in page.title()
        wait_until(lambda: not pixels(page, "stage", "ink"), "gaze to go")

    expect(page.locator("#eye-left")).to_contain_text("98%")
    expect(page.locator("#eye-right")).to_have_attribute("data-state", "lost")
    stream.beating = False
    shows("No signal")
    stream.beating = True
    expect(page.locator("#veil")).to_be_hidden()
    hung = psutil.Process(monitor.pid)
    hung.suspend()
    try:
        shows("Not connected")
    finally:
        hung.resume()
    expect(page.locator("#veil")).to_be_hidden()
    stream.state["state"] = "stalled"
    shows("Stalled")
    stream.state["state"] = "offline"
    shows("Offline")
    mosquitto.kill()
    shows("No broker")


def test_a_page_that_loses_the_monitor_says_so_and_comes_back(puppet, mosquitto, page):
    stream, token = puppet(), "a long+enough&token"
    env = {"IVT_MONITOR_TOKEN": token}
    with monitoring(mosquitto, env=env) as monitor:
        assert "token" not in monitor.url
        assert page.goto(monitor.url).status == 401
        page.locator("#token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("#headline")).to_have_text("Live")
        stream.send(Marker(time_us=1, text="before", origin="client", decided_us=1))
        expect(page.locator("#events")).to_contain_text("before")
    assert monitor.returncode == 0
    expect(page.locator("#veil strong")).to_have_text("Not connected")
    page.locator("#mark-text").fill("keep me")
    page.keyboard.press("Enter")
    expect(page.locator("#mark-result")).to_contain_text("Not confirmed")
    expect(page.locator("#mark-text")).to_have_value("keep me")
    with monitoring(mosquitto, monitor.port, env):
        expect(page.locator("#headline")).to_have_text("Live")
        expect(page.locator("#events li")).to_have_count(1)
        page.goto("about:blank")
    page.errors[:] = [e for e in page.errors if "ERR_CONNECTION" not in e and "401" not in e]


def test_the_overview_puts_trouble_first_and_shows_the_indicators(puppet, monitor, page):
    tobii = SourceInfo("tobii", MARKUP, "Eye Tracking by Tobii")
    streams = [puppet("booth-10"), puppet("booth-2", source=tobii, recording=True, shared=True)]
    puppet("booth-1", state="finished")
    page.goto(monitor.url + "#all")
    names = page.locator(".tile h2")
    expect(names).to_have_text(["booth-2", "booth-10", "booth-1"])
    streams[0].state["alarms"] = (Alarm("no_face", MARKUP),)
    expect(names).to_have_text(["booth-10", "booth-2", "booth-1"])
    expect(page.locator(".tile strong")).to_have_text([MARKUP, "Live", "Finished"])

    page.locator(".tile").nth(1).press("Enter")
    expect(page.locator("#source")).to_contain_text(MARKUP)
    expect(page.locator(".badges .badge:visible")).to_have_text(
        [tobii.notice, "Recording", "Shared"]
    )
    expect(page.locator("#all")).to_contain_text("1 in trouble")
    page.keyboard.press("o")
    page.locator(".tile").first.click()
    expect(page.locator("#name")).to_have_text("booth-10")
    expect(page.locator(".badges .badge:visible")).to_have_count(0)


def test_the_screen_keeps_its_proportions_and_the_page_fits(puppet, monitor, page):
    puppet("upright", screen=Screen(300.0, 500.0))
    puppet("unknown", screen=Screen())
    page.goto(monitor.url + "#stream=upright")
    expect(page.locator("#size")).to_have_text("300 × 500 mm")
    for width, height in ((1280, 720), (1024, 768), (768, 1024)):
        page.set_viewport_size({"width": width, "height": height})
        height_px = page.locator("#backdrop").bounding_box()["height"]
        area = 0.6 * height_px**2
        wait_until(
            lambda area=area: 0.94 < pixels(page, "backdrop", "well") / area < 1, "the screen"
        )
        overflowing = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.id)"
        assert page.locator("header, main, .card").evaluate_all(overflowing) == []
    page.goto(monitor.url + "#stream=unknown")
    expect(page.locator("#size")).to_contain_text("--screen-mm")


def test_a_picture_stays_in_the_browser_and_the_theme_is_remembered(stream, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    empty = pixels(page, "backdrop", "well")

    def choose(content):
        file = {"name": "trial.svg", "mimeType": "image/svg+xml", "buffer": content}
        page.locator("#picture-file").set_input_files(file)

    choose(b"not a picture")
    expect(page.locator("#size")).to_contain_text("Cannot read trial.svg")
    choose(
        b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><path d="M0 0h9v9H0"/></svg>'
    )
    wait_until(lambda: 0.45 < pixels(page, "backdrop", "well") / empty < 0.55, "the picture")
    assert all(url.startswith("blob:") for url in requests)

    light = page.evaluate("getComputedStyle(document.body).color")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert page.evaluate("getComputedStyle(document.body).color") != light
