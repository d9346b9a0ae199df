"""The page in Chromium, with the real service and real brokers."""

import re

from playwright.sync_api import expect

from ivt_stream.formats.slim import SlimWriter
from ivt_stream.sources.simulation import simulate
from tests.monitor.pixels import pixels
from tests.monitor.rig import running
from tests.support.programs import free_port, is_listening, wait_until


def test_the_demo_draws_events_and_a_marker_makes_the_round_trip_as_text(page):
    port, requests = free_port(), []
    page.on("request", lambda request: requests.append(request.url))
    with running("demo", "--no-browser", "--broker-port", free_port(), "--monitor-port", port):
        wait_until(lambda: is_listening(port), "the monitor")
        page.goto(f"http://127.0.0.1:{port}/")
        expect(page.locator("#headline")).to_have_text("Live")
        expect(page.locator("#size")).to_have_text("527 × 296 mm · 1920 × 1080 px")
        expect(page.locator("#metrics")).to_contain_text(re.compile(r"Distance6\dcm"))
        expect(page.locator("#events .saccade:not(.provisional)").first).to_contain_text("°/s")
        for canvas, colours in {
            "backdrop": ["area"],
            "stage": ["ink", "fixation", "saccade", "area"],
            "traces": ["ink", "fixation", "saccade"],
        }.items():
            for colour in colours:
                wait_until(lambda a=canvas, b=colour: pixels(page, a, b), f"{colour} on {canvas}")

        text = '<img src=x onerror="alert(1)"> & <b>größer</b> 👁'
        page.get_by_label("Markers").check()
        page.keyboard.press("m")
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(page.locator("#mark-result")).to_contain_text("Sent")
        expect(page.locator("#events span")).to_have_text([text])
        assert page.locator("#events span *").count() == 0
        wait_until(lambda: pixels(page, "traces", "marker"), "the marker's flag")
        assert all(url.startswith(f"http://127.0.0.1:{port}/") for url in requests)
        page.goto("about:blank")


def test_a_dropout_raises_an_alarm_and_the_page_outlives_the_service(
    mosquitto, monitor, page, tmp_path
):
    recording, scenario = tmp_path / "viewing.tsv", tmp_path / "dropout.toml"
    simulated = simulate(20)
    with recording.open("wb") as file:
        writer = SlimWriter(file)
        writer.write(simulated.setup)
        writer.write(simulated.samples)
    scenario.write_text('[[faults]]\nkind = "dropout"\nat_s = 1\nduration_s = 3\nevery_s = 7\n')
    replay = ("replay", recording, "--loop", "--broker", mosquitto.url)
    headline, body = page.locator("#headline"), page.locator("body")

    page.goto(monitor.url)
    expect(headline).to_have_text("Waiting")
    with running(*replay, "--scenario", scenario, "--record", tmp_path / "runs") as service:
        expect(headline).to_have_text("The tracker sees no eyes")
        expect(body).to_have_attribute("data-level", "trouble")
        expect(page.locator("#eye-left")).to_have_attribute("data-state", "lost")
        expect(page.locator("#recording")).to_be_visible()
        expect(headline).to_have_text("Live")
        expect(page.locator("#events .gap:not(.provisional)").first).to_be_visible()
        service.kill()
        expect(page.locator("#veil strong")).to_have_text("Offline")
        expect(page.locator("#recording")).to_be_hidden()

    with running(*replay, "--screen-px", "800x450"):
        expect(headline).to_have_text("Live")
        expect(page.locator("#size")).to_contain_text("800 × 450 px")
        wait_until(lambda: pixels(page, "stage", "fixation"), "the new run's fixations")
    expect(headline).to_have_text("Finished")
