"""Whether all can be read and reached: by keys and touch, on small screens, and with a token."""

import re
from itertools import combinations, pairwise

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from ivt_stream.messages.control import Aois
from ivt_stream.messages.events import Marker, TrialStart
from ivt_stream.messages.state import SourceInfo
from ivt_stream.screen import Screen
from tests.monitor.pixels import TOP_LEFT, note_texts, pixels
from tools.support.monitor import gaze, monitoring_in_thread, study
from tools.support.programs import free_port, wait_until

pytestmark = pytest.mark.slow

#: Sample number n is at n * 10 ms, and at x = n mm.
RAMP = replace(gaze(0, 2_000_000, 0.0, 62.0), x_mm=[float(n) for n in range(200)])

#: What sticks out of the page, is cut off by its card, or is shortened.
_HIDDEN = """(all) => all.filter((element) => {
  const own = element.getBoundingClientRect();
  const card = (element.closest(".card") ?? document.body).getBoundingClientRect();
  const cut = element.scrollWidth > element.clientWidth + 1;
  return cut || own.right > Math.min(card.right, innerWidth) + 1 || own.bottom > card.bottom + 1;
}).map((element) => element.id || element.textContent)"""


def choose_picture(page, content):
    file = {"name": "trial.svg", "mimeType": "image/svg+xml", "buffer": content}
    page.locator("#picture-file").set_input_files(file)


def overlap(a, b):
    return all(a[p] < b[q] and b[p] < a[q] for p, q in (("left", "right"), ("top", "bottom")))


def test_keys_move_through_a_pause_and_read_it_wherever_the_focus_is(stream, page):
    readout = page.locator("#readout")
    stream.gaze = RAMP
    stream.send(RAMP)
    stream.send(Marker(time_us=1, text="after the ramp", origin="client", decided_us=1))
    expect(page.locator("#events")).to_contain_text("after the ramp")
    page.locator("#pause").click()
    expect(readout).to_have_text("0:01.990 · x 199.0 mm · y 62.0 mm · 5.0 °/s")
    for focus, key, x_mm in (
        ("#pause", "ArrowLeft", 194),
        ("#span :checked", "Shift+ArrowLeft", 193),
        ("#events", "PageUp", 93),
        ("#scrub", "ArrowRight", 98),
        ("#show-heat", "Home", 0),
        ("#show-heat", "Shift+ArrowRight", 1),
        ("#theme", "End", 199),
    ):
        page.locator(focus).press(key)
        expect(readout).to_contain_text(f"x {x_mm}.0 mm")
    expect(page.get_by_label("10 s")).to_be_checked()

    page.keyboard.press("l")
    expect(page.locator("#time")).to_be_hidden()
    page.keyboard.press("PageUp")
    expect(page.locator("#paused")).to_have_text("Paused: 1.00 s back")
    page.keyboard.type("mlap")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#mark-text")).to_have_value("lap")
    expect(page.locator("#mark-text")).to_be_in_viewport(ratio=1)
    expect(page.locator("#paused")).to_have_text("Paused: 1.00 s back")


def test_a_finger_pauses_goes_back_and_reads_the_traces(puppet, monitor, open_page):
    puppet().gaze = RAMP
    tablet = open_page(768, 1024, has_touch=True, is_mobile=True)
    tablet.goto(monitor)
    wait_until(lambda: pixels(tablet, "stage", "ink", TOP_LEFT), "gaze")
    tablet.locator("#pause").tap()
    tablet.get_by_label("2 s").tap()
    lanes_px = tablet.locator("#traces").bounding_box()["width"] - 96
    tablet.locator("#traces").tap(position={"x": 96 + 0.728 * lanes_px, "y": 30})
    expect(tablet.locator("#readout")).to_contain_text("x 144.0 mm")
    tablet.locator("#scrub").tap()
    expect(tablet.locator("#paused")).to_have_text(re.compile(r"Paused: (0\.9|1\.0)\d s back"))
    expect(tablet.locator("#readout")).to_contain_text(re.compile(r"x 4\d.0 mm"))
    tablet.close()


def test_nothing_is_hidden_on_a_small_screen(puppet, monitor, page):
    tobii = SourceInfo("tobii", "Tobii Pro Spectrum", "Eye Tracking by Tobii")
    stream = puppet(screen=Screen(), source=tobii, recording=True, shared=True)
    variables = {"condition": "incongruent", "side": "left", "soa_ms": 250}
    stream.study = study(trial=TrialStart(0, 1, "preferential looking", variables, decided_us=0))
    stream.gaze = RAMP
    puppet("other", state="offline")
    page.goto(monitor + "#stream=main")
    expect(page.locator("#headline")).to_have_text("Live")
    choose_picture(page, b"not a picture")
    expect(page.locator("#screen-warning")).to_contain_text(re.compile("trial.svg.*--screen-mm"))
    page.keyboard.type("hp")
    parts = "main, header, .card, button, .badge, #headline, #readout, #screen-warning, #variables"
    for width, height in ((1180, 720), (1024, 768), (768, 1024), (390, 844), (1280, 600)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.locator(f"{parts} >> visible=true").evaluate_all(_HIDDEN) == [], width
    for name in ("readout", "traces", "mark-text"):
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=0.99)


def test_the_screen_keeps_its_proportions(puppet, monitor, page):
    puppet(screen=Screen(300.0, 500.0))
    page.goto(monitor)
    expect(page.locator("#size")).to_have_text("300 × 500 mm")
    area = 0.6 * page.locator("#backdrop").bounding_box()["height"] ** 2
    wait_until(lambda: 0.94 < pixels(page, "backdrop", "well") / area < 1, "the screen")


def test_names_lie_beside_their_areas_and_outlines_show_over_a_picture(stream, page):
    texts = note_texts(page, "backdrop")
    boxes = {"at the top": (20, 0), "above": (200, 100), "below": (200, 116), "corner": (440, 235)}
    size = {"shape": "rectangle", "width": 60, "height": 15}
    stream.send(Aois([], [{"name": n, "x": x, "y": y, **size} for n, (x, y) in boxes.items()], 0))
    labels = wait_until(texts, "the names")
    assert [label["text"] for label in labels] == list(boxes)
    canvas = page.locator("#backdrop").bounding_box()
    scale = min((canvas["width"] - 2) / 500, (canvas["height"] - 2) / 250)
    left, top = (canvas["width"] - 500 * scale) / 2, (canvas["height"] - 250 * scale) / 2
    for x, y in boxes.values():
        area = {"left": left + x * scale, "top": top + y * scale}
        area |= {"right": area["left"] + 60 * scale, "bottom": area["top"] + 15 * scale}
        assert not any(overlap(area, label) for label in labels)
    assert not any(overlap(*pair) for pair in combinations(labels, 2))

    stream.send(Aois([], [{"name": "a", "shape": "circle", "x": 125, "y": 0, "radius": 100}], 0))
    choose_picture(
        page,
        b'<svg xmlns="http://www.w3.org/2000/svg" width="500" height="250">'
        b'<path fill="#00805d" d="M0 0h500v250H0"/></svg>',
    )
    without_the_name = (0, 0.05, 0.5, 0.25)
    wait_until(lambda: not pixels(page, "backdrop", "well", (0.6, 0.3, 0.8, 0.7)), "the picture")
    wait_until(lambda: pixels(page, "backdrop", "well", without_the_name) > 50, "the rim")


def test_unix_time_is_shown_as_the_time_of_day_with_room_between(puppet, monitor, open_page):
    noon_in_tokyo_us = 1_799_118_000_000_000
    puppet().gaze = gaze(noon_in_tokyo_us - 100_000, noon_in_tokyo_us + 400_000, 1.0, 1.0)
    page = open_page(1024, 768, timezone_id="Asia/Tokyo")
    page.goto(monitor)
    texts = note_texts(page, "traces")
    page.get_by_label("2 s").check()
    wait_until(lambda: "12:00:00.0" in [each["text"] for each in texts()], "noon")
    assert len(texts()) > 2
    assert all(after["left"] - before["right"] > 20 for before, after in pairwise(texts()))
    page.close()


def test_a_draft_stays_with_its_stream_and_a_blank_marker_is_not_sent(stream, puppet, page):
    sent, box = [], page.locator("#mark-text")
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    puppet("other")
    box.fill("for main")
    page.evaluate("location.hash = 'stream=other'")
    expect(box).to_have_value("")
    box.fill(" \u00a0 ")
    box.press("Enter")
    expect(page.locator("#mark-result")).to_have_text("Not sent: a marker needs some text")
    page.evaluate("location.hash = 'stream=main'")
    expect(box).to_have_value("for main")
    expect(page.locator("#mark-result")).to_be_empty()
    assert sent == []


def test_the_token_is_asked_for_until_it_is_right_and_never_stays_in_the_address(
    puppet, mosquitto, page
):
    def type_token(token):
        page.locator("#token").fill(token)
        page.keyboard.press("Enter")

    stream, port = puppet(), free_port()
    first, second = "a long+enough&token", "another long token"
    with monitoring_in_thread(mosquitto, monitor_port=port, monitor_token=first) as url:
        page.goto(url + "?token=wrong#stream=main")
        expect(page.locator("#token-result")).to_have_text("That token is wrong.")
        assert page.url == url + "#stream=main"
        type_token(first)
        expect(page.locator("#headline")).to_have_text("Live")
        stream.send(Marker(time_us=1, text="before", origin="client", decided_us=1))
        page.reload()
        expect(page.locator("#events")).to_contain_text("before")
        assert page.url == url + "#stream=main"
    with monitoring_in_thread(mosquitto, monitor_port=port, monitor_token=second):
        expect(page.locator("#token-result")).to_contain_text("The token has changed")
        type_token(first)
        expect(page.locator("#token-result")).to_have_text("That token is wrong.")
        type_token(second)
        expect(page.locator("#headline")).to_have_text("Live")
        expect(page.locator("#events li")).to_have_count(1)
        page.close()


def test_a_dead_stream_can_be_dismissed_until_it_runs_again(puppet, monitor, page):
    puppet("alive")
    dead = puppet("dead", state="offline")
    page.goto(monitor + "#all")
    names = page.locator(".tile h2")
    expect(page.locator("#headline")).to_have_text("1 of 2 in trouble")
    page.locator(".tile", has_text="dead").get_by_role("button", name="Dismiss").click()
    page.reload()
    expect(page.locator("#headline")).to_have_text("1 of 1 live")
    expect(names).to_have_text(["alive"])
    expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)
    dead.state["state"] = "streaming"
    expect(names).to_have_text(["alive", "dead"])


def test_a_picture_stays_in_the_browser_and_the_theme_is_remembered(stream, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    empty = wait_until(lambda: pixels(page, "backdrop", "well"), "the screen")
    square = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><path d="M0 0h9v9H0"/>'
    choose_picture(page, square + b"</svg>")
    wait_until(lambda: 0.45 < pixels(page, "backdrop", "well") / empty < 0.55, "the picture")
    assert all(url.startswith("blob:") for url in requests)

    light = page.evaluate("getComputedStyle(document.body).color")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert page.evaluate("getComputedStyle(document.body).color") != light
