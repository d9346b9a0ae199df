"""Running a participant from the page, with the manual's demo and its simulated participant."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.monitor.pixels import pixels
from tests.monitor.steps import start_session
from tools.support.firefox import ENTER, LEFT, firefox
from tools.support.live import Running, Tap
from tools.support.programs import ROOT, free_port, wait_until

pytestmark = pytest.mark.slow

#: Notes each place at which the target has come to rest, as display fractions.
_NOTE_TARGETS = """() => {
  const target = document.getElementById("target");
  const animate = target.animate.bind(target);
  window.places = [];
  target.animate = (...given) => {
    const animation = animate(...given);
    animation.finished.then(() => {
      const { x, y, width, height } = target.getBoundingClientRect();
      const place = [(x + width / 2) / innerWidth, (y + height / 2) / innerHeight];
      places.push(place.map((share) => Number(share.toFixed(3))));
    });
    return animation;
  };
}"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """It has `url`, the `folder` of its recordings, and a `tap` on its rarer events."""
    manual = (ROOT / "docs" / "monitor.md").read_text("utf-8")
    folder, port, broker_port = tmp_path_factory.mktemp("study"), free_port(), free_port()
    words = re.search(r"^ivt-stream (demo .*)", manual, re.M)[1].split()
    words[words.index("--record") + 1] = folder
    ports = "--monitor-port", port, "--broker-port", broker_port
    cheap = "--gaze-interval-ms", 200, "--rate", 60
    with Running(*words, "--no-browser", *ports, *cheap) as running:
        running.says("Publishing")
        topics = [f"ivt/main/events/{name}" for name in ("validation", "calibration")]
        with Tap(broker_port, *topics) as tap:
            running.url, running.folder, running.tap = f"http://127.0.0.1:{port}/", folder, tap
            yield running


@pytest.fixture
def page(open_page, demo):
    page = open_page()
    page.goto(demo.url)
    expect(page.locator("#headline")).to_have_text("Live")
    return page


def open_display(page, open_page):
    display = open_page(800, 450)
    page.get_by_role("button", name="Seat and calibrate").click()
    expect(page.locator("#open-display")).to_be_visible()
    display.goto(page.locator("#open-display").evaluate("(link) => link.href"))
    expect(page.locator("#display")).to_contain_text("not in full screen")
    assert page.locator("#calibrate").is_disabled()
    display.get_by_role("button", name="Fill the screen").click()
    page.get_by_label("2 points").check()
    return display


def end_session(page):
    page.get_by_role("button", name="End session").click()
    page.get_by_role("button", name="End the session").click()
    expect(page.locator("#end-session")).to_be_hidden()
    expect(page.locator("#participant")).to_have_text("No session")


def test_the_demo_is_drawn_and_a_marker_makes_the_round_trip_as_text(open_page, demo):
    page, requests = open_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(demo.url)
    expect(page.locator("#metrics")).to_contain_text(re.compile(r"Distance6\dcm"))
    expect(page.locator("#events .saccade:not(.provisional)").first).to_contain_text("°/s")
    text = '<img src=x onerror="alert(1)"> & <b>größer</b> 👁'
    page.get_by_label("Markers").check()
    page.keyboard.press("m")
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")
    expect(page.locator("#mark-result")).to_contain_text(f"Sent: “{text}”")
    expect(page.locator("#events span").first).to_have_text(text)
    assert page.locator("#events span *, #mark-result li *").count() == 0
    for canvas, colours in {
        "traces": ["marker", "ink", "fixation", "saccade"],
        "backdrop": ["area"],
        "stage": ["ink", "fixation", "saccade"],
    }.items():
        for colour in colours:
            wait_until(lambda a=canvas, b=colour: pixels(page, a, b), f"{colour} on {canvas}")
    assert all(url.startswith(demo.url) for url in requests)


def test_each_session_needs_its_own_confirmation_of_consent(page, demo):
    before, commands = set(demo.folder.iterdir()), []
    page.on("request", lambda r: r.method == "POST" and commands.append(r.post_data_json))
    assert page.locator("#recording").is_hidden()
    page.get_by_role("button", name="Start session").click()
    page.get_by_label("Participant's code").press_sequentially("p01")
    page.keyboard.press("Enter")
    expect(page.get_by_label("has consented")).to_be_focused()
    assert (commands, set(demo.folder.iterdir())) == ([], before)
    assert page.locator("#paused").is_hidden()

    page.get_by_label("has consented").check()
    page.get_by_label("more than once").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#participant")).to_have_text("p01 · session 2")
    expect(page.locator("#recording")).to_be_visible()
    assert commands[0]["consent_confirmed"] is True
    end_session(page)
    expect(page.locator("#recording")).to_be_hidden()
    (folder,) = set(demo.folder.iterdir()) - before
    assert "p01" in folder.name
    expect(page.locator("#saved")).to_have_text(f"Saved in {folder}")

    page.get_by_role("button", name="Start session").click()
    expect(page.get_by_label("has consented")).not_to_be_checked()
    expect(page.get_by_label("Participant's code")).to_have_value("")


def test_a_participant_is_calibrated_with_one_point_redone_and_then_validated(
    page, open_page, demo
):
    outcome = page.locator("#outcome")
    start_session(page, "p02")
    display = open_display(page, open_page)
    expect(page.locator("#display")).to_contain_text("Only a simulated participant")
    expect(display.locator("#seat")).to_have_text(re.compile("Well seated|Move"))
    display.evaluate(_NOTE_TARGETS)

    page.get_by_role("button", name="Calibrate", exact=True).click()
    expect(outcome).to_contain_text("The tracker computed a calibration")
    expect(page.locator("#validation")).to_have_text("Calibrating…")
    first, second = page.locator("#points input").all()
    first.uncheck()
    second.check()
    page.get_by_role("button", name="Redo the ticked points").click()
    wait_until(lambda: len(display.evaluate("places")) == 3, "the target that is redone")
    page.get_by_role("button", name="Accept").click()
    expect(outcome).to_contain_text("The calibration is accepted")
    demo.tap.wait("events/calibration", lambda event: event["state"] == "applied")

    page.get_by_role("button", name="Validate", exact=True).click()
    expect(outcome).to_contain_text("Validation: Passed")
    wait_until(lambda: pixels(page, "result", "good"), "the plot")
    assert page.locator("#validation").inner_text() == "None yet"
    page.get_by_role("button", name="Accept").click()
    validation = demo.tap.wait("events/validation")
    expect(page.locator("#validation")).to_have_text(re.compile(r"0\.\d\d° · passed"))
    shown_deg = float(page.locator("#validation").inner_text()[:4])
    assert shown_deg == pytest.approx(validation["accuracy_deg"], abs=0.0051)
    places = [[point["x"], point["y"]] for point in validation["points"]]
    assert display.evaluate("places") == [[0.1, 0.1], [0.9, 0.9], [0.9, 0.9], *places]

    end_session(page)
    (events,) = demo.folder.glob("*p02*/events.jsonl")
    assert "validation" in [json.loads(line)["type"] for line in events.read_bytes().splitlines()]
    expect(outcome).to_be_empty()


def test_a_calibration_is_cancelled_when_its_page_goes_away(page, open_page, demo):
    def stops_calibrating(action, why):
        demo.tap.received.clear()
        page.get_by_role("button", name="Calibrate", exact=True).click()
        expect(display.locator("#target")).to_be_visible()
        action()
        expect(page.locator("#outcome")).to_contain_text(re.compile(f"stopped: .*{why}"))
        demo.tap.wait("events/calibration", lambda event: event["state"] != "started")

    display = open_display(page, open_page)
    stops_calibrating(page.locator("#stop").click, "cancelled")
    expect(display.locator("#target")).to_be_hidden()
    stops_calibrating(lambda: display.evaluate("document.exitFullscreen()"), "not in full screen")
    display.get_by_role("button", name="Fill the screen").click()
    stops_calibrating(display.close, "closed")


def test_both_pages_work_in_firefox(demo, program):
    with firefox(program("firefox-esr"), 1024, 768) as tab:
        tab.goto(demo.url + "#stream=main")
        tab.wait_for_text("#headline", "Live")
        for canvas, colour in (("backdrop", "area"), ("stage", "fixation"), ("traces", "ink")):
            wait_until(lambda a=canvas, b=colour: pixels(tab, a, b), f"{colour} on {canvas}")
        tab.type("hp" + LEFT)
        tab.wait_for_text("#paused", "0.05 s back")
        tab.wait_for_text("#readout", " · x ")
        tab.type("mfrom Firefox" + ENTER)
        tab.wait_for_text("#mark-result", "Sent: “from Firefox”")

        tab.goto(demo.url + "participant#stream=main")
        tab.click("#fill")
        wait_until(lambda: tab.evaluate("() => !document.getElementById('guide').hidden"), "a fit")
        assert tab.errors == []
