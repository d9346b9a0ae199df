"""What the page says, with scripted streams on a real broker, so that a moment holds still."""

import psutil
import pytest
from playwright.sync_api import expect

from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import (
    AoiDwell,
    AoiExit,
    BlinkEnd,
    BlinkStart,
    FixationEnd,
    FixationStart,
    Marker,
    Retract,
    SessionStart,
    TrialEnd,
    TrialStart,
)
from ivt_stream.messages.present import Head
from ivt_stream.messages.state import Alarm, SourceInfo, TrialQuality
from tests.monitor.pixels import BOTTOM_RIGHT, TOP_LEFT, pixels
from tools.support.monitor import gaze, monitoring, sparse, study
from tools.support.programs import wait_until

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><b>&amp;"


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


def test_an_area_of_any_shape_lights_up_on_dwell_and_its_name_stays_text(stream, page):
    for outline in (
        {"shape": "rectangle", "x": 300, "y": 175, "width": 150, "height": 50},
        {"shape": "circle", "x": 375, "y": 200, "radius": 36},
        {"shape": "polygon", "points": [[300, 175], [450, 175], [450, 225], [300, 225]]},
    ):
        stream.send(Aois([], [{"name": MARKUP, **outline}], 0))
        visit = {"aoi": MARKUP, "enter_us": 0, "fixation_id": 1, "decided_us": 2_000_000}
        stream.send(AoiDwell(time_us=300_000, **visit))
        wait_until(lambda: pixels(page, "stage", "area", BOTTOM_RIGHT) > 3000, "the light")
        assert pixels(page, "stage", "area", (0, 0, 0.5, 1)) == 0
        stream.send(AoiExit(time_us=400_000, reason="left", **visit))
        wait_until(lambda: not pixels(page, "stage", "area"), "the exit")
        assert pixels(page, "backdrop", "area", BOTTOM_RIGHT) > 0
    expect(page.locator("#events .area span").last).to_have_text(MARKUP)
    assert page.locator("main img").count() == 0


def test_a_pause_holds_the_picture_but_not_the_alarms(stream, page):
    wait_until(lambda: pixels(page, "stage", "ink", TOP_LEFT), "gaze")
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


def test_going_back_shows_the_areas_of_that_moment(stream, page):
    def move_to(x, y, time_us):
        stream.send(
            Aois([], [{"name": "a", "shape": "circle", "x": x, "y": y, "radius": 9}], time_us)
        )

    def drawn():
        return [pixels(page, "backdrop", "area", part) > 0 for part in (TOP_LEFT, BOTTOM_RIGHT)]

    move_to(100, 60, 0)
    move_to(400, 200, 1_500_000)
    wait_until(lambda: drawn() == [False, True], "the newest area")
    page.keyboard.press("p")
    move_to(100, 60, 2_500_000)
    page.keyboard.press("PageUp")
    wait_until(lambda: drawn() == [True, False], "the first area")
    page.keyboard.press("End")
    wait_until(lambda: drawn() == [False, True], "the area at the pause")
    page.keyboard.press("p")
    wait_until(lambda: drawn() == [True, False], "the area that came during the pause")


def test_a_pause_keeps_its_run_apart_from_the_next(stream, puppet, page):
    stream.study = study(session=SessionStart(0, "first", None, decided_us=0))
    fixate(stream, FixationEnd, 1)
    expect(page.locator("#totals")).to_contain_text("Fixations1")
    expect(page.locator("#participant")).to_have_text("first")
    page.keyboard.press("p")
    stream.close()
    second = puppet(source=SourceInfo("replay", "second.tsv", None))
    second.study = study(session=SessionStart(0, "second", None, decided_us=0))
    for number in (1, 2):
        fixate(second, FixationEnd, number)
    expect(page.locator("#paused")).to_contain_text("an earlier run")
    expect(page.locator("#headline")).to_have_text("Paused")
    panels = page.locator("#participant, #source, #totals dd >> visible=true")
    assert [text.strip() for text in panels.all_inner_texts()][:3] == ["a test", "first", "1"]
    assert page.locator("#metrics dd").all_inner_texts() == ["–"] * 5
    assert page.locator("#session").is_disabled()
    page.keyboard.press("m")
    expect(page.locator("#mark-text")).not_to_be_focused()

    page.keyboard.press("p")
    expect(page.locator("#participant")).to_have_text("second")
    expect(page.locator("#totals")).to_contain_text("Fixations2")


def test_old_data_is_never_shown_as_live(puppet, page, mosquitto):
    def shows(headline):
        expect(page.locator("#veil strong")).to_have_text(headline)
        expect(page.locator("#veil")).to_be_visible()
        expect(page.locator("body")).to_have_attribute("data-level", "trouble")
        expect(page.locator("#metrics dd")).to_have_text(["–"] * 5)
        expect(page.locator("#recording")).to_be_visible(visible=headline == "Stalled")
        wait_until(lambda: headline in page.title(), "the title")
        wait_until(lambda: not pixels(page, "stage", "ink"), "gaze to go")

    stream = puppet(recording=True)
    stream.gaze = gaze(0, 100_000, 125.0, 62.0)
    with monitoring(mosquitto) as monitor:
        page.goto(monitor.url)
        expect(page.locator("#eye-left")).to_contain_text("98%")
        expect(page.locator("#eye-right")).to_have_attribute("data-state", "lost")
        wait_until(lambda: pixels(page, "stage", "ink"), "gaze")
        stream.beating = False
        shows("No signal")
        stream.beating = True
        expect(page.locator("#recording")).to_be_visible()
        hung = psutil.Process(monitor.pid)
        hung.suspend()
        try:
            shows("Not connected")
        finally:
            hung.resume()
        stream.state["state"] = "stalled"
        shows("Stalled")
        mosquitto.kill()
        shows("No broker")
        page.close()
    assert monitor.returncode == 0


def test_an_assumed_distance_is_called_so(stream, page):
    distance = page.locator("#metrics > div", has_text="Distance")
    stream.quality = {"distance_mm": 612.0}
    expect(distance).to_have_text("Distance61cm")
    stream.quality = {"distance_mm": 650.0, "distance_assumed": True}
    expect(distance).to_have_text("Distance65cm assumed")
    page.evaluate("location.hash = 'all'")
    expect(page.locator(".tile dl")).to_contain_text("65cm assumed")


def test_a_blink_is_drawn_over_the_traces_and_counted_even_without_a_start(stream, page):
    stream.send(BlinkStart(7, 1_000_000, decided_us=2_000_000))
    expect(page.locator("#events li")).to_have_class(["blink provisional"])
    for number, start_us in ((7, 1_000_000), (8, 1_600_000)):
        times = start_us, start_us + 200_000, 200_000
        stream.send(BlinkEnd(number, *times, "openness", decided_us=2_000_000))
    expect(page.locator("#events li")).to_have_class(["blink", "blink"])
    expect(page.locator("#totals")).to_contain_text("Blinks2")
    wait_until(lambda: pixels(page, "traces", "blink", (0.85, 0, 1, 1)), "the blinks")
    assert pixels(page, "traces", "blink", (0, 0, 0.85, 1)) == 0


def test_poor_trials_stand_out_and_a_session_starts_its_own_list(stream, page):
    measures = [(0.02, 0.1), (0.31, 0.1), (0.0, 0.8), (0.0, 0.1), (0.05, None)]
    for number in range(1, 6):
        start = TrialStart(number, number, MARKUP, {MARKUP: 2.5, "go": False}, decided_us=0)
        stream.send(start)
        if number < 5:
            stream.send(TrialEnd(9, number, MARKUP, {}, number, number != 4, decided_us=0))
    trials = [TrialQuality(n, n, *pair, n < 5) for n, pair in enumerate(measures, 1)]
    stream.quality, stream.study = {"trials": trials}, study(trial=start)
    expect(page.locator("#trial-rows tr")).to_have_text(
        [
            f"5{MARKUP}running5%–",
            f"4{MARKUP}incomplete0%0.10°",
            f"3{MARKUP}0%0.80°",
            f"2{MARKUP}31%0.10°",
            f"1{MARKUP}2%0.10°",
        ]
    )
    expect(page.locator("#trial-rows .poor th")).to_have_text(["4", "3", "2"])
    expect(page.locator("#trial-count")).to_have_text("3 of 5 poor")
    expect(page.locator("#trial")).to_have_text(f"5 · {MARKUP}")
    expect(page.locator("#variables li")).to_have_text([f"{MARKUP} 2.5", "go false"])
    assert page.locator("#study img, main img").count() == 0

    stream.study = study()
    expect(page.locator("#trial")).to_have_text("None")
    stream.send(SessionStart(10, "next", None, decided_us=10))
    expect(page.locator("#trials")).to_be_hidden()


def test_the_seating_guide_is_a_mirror_and_says_how_to_move(stream, page):
    def sits(x, y, z, advice):
        stream.head = Head((x + 0.05, y, z), (x - 0.05, y, z))
        expect(page.locator("#seat")).to_have_text(advice)

    page.keyboard.press("v")
    sits(0.5, 0.55, 0.45, "Well seated")
    sits(0.3, 0.7, 0.8, "Move to the left, up, closer")
    wait_until(lambda: pixels(page, "head", "bad", BOTTOM_RIGHT), "the head")
    assert pixels(page, "head", "bad", TOP_LEFT) == 0
    sits(0.7, 0.3, 0.2, "Move to the right, down, back")
    stream.head = Head(None, (0.5, 0.5, 0.5))
    expect(page.locator("#seat")).to_have_text("The tracker sees only the right eye")
    stream.head = None
    expect(page.locator("#seat")).to_have_text("No head position is coming in")


def test_a_tracker_is_calibrated_only_on_a_page_that_fills_its_screen(
    puppet, monitor, page, open_page
):
    puppet(source=SourceInfo("tobii", "a tracker", "Eye Tracking by Tobii"))
    page.goto(monitor + "#stream=main")
    page.keyboard.press("v")
    for scale, words in (
        (1, "has 800 × 400 px, but the tracker's screen has 2000"),
        (2.5, "fills"),
    ):
        expect(page.locator("#display")).to_contain_text("not open")
        display = open_page(800, 400, device_scale_factor=scale)
        display.goto(monitor + "participant#stream=main")
        display.get_by_role("button", name="Fill the screen").click()
        expect(page.locator("#display")).to_contain_text(words)
        expect(page.locator("#calibrate")).to_be_enabled(enabled=scale > 1)
        told = "Eye Tracking by Tobii" if scale > 1 else "Move the page to that screen"
        expect(display.get_by_text(told)).to_be_visible()
        display.close()


def test_the_overview_puts_trouble_first_and_shows_the_indicators(puppet, monitor, page):
    tobii = SourceInfo("tobii", MARKUP, "Eye Tracking by Tobii")
    streams = [puppet("booth-10"), puppet("booth-2", source=tobii, recording=True, shared=True)]
    puppet("booth-1", state="finished")
    page.goto(monitor + "#all")
    names = page.locator(".tile h2")
    expect(names).to_have_text(["booth-2", "booth-10", "booth-1"])
    streams[0].state["alarms"] = (Alarm("no_face", MARKUP),)
    expect(names).to_have_text(["booth-10", "booth-2", "booth-1"])
    expect(page.locator(".tile strong")).to_have_text([MARKUP, "Live", "Finished"])

    page.locator(".tile a").nth(1).press("Enter")
    expect(page.locator("#source")).to_contain_text(MARKUP)
    expect(page.locator(".badges .badge:visible")).to_have_text(
        [tobii.notice, "Recording", "Shared"]
    )
    expect(page.locator("#all")).to_contain_text("1 in trouble")
    page.keyboard.press("o")
    page.locator(".tile").first.click()
    expect(page.locator("#name")).to_have_text("booth-10")
    expect(page.locator(".badges .badge:visible")).to_have_count(0)
