"""report.html in a real browser."""

import pytest

from ivt_stream.items import AreaUpdate, BeginSession, BeginTrial, EndTrial
from ivt_stream.samples import Setup
from ivt_stream.sources.simulation import SCREEN
from tools.support.monitor import chromium
from tools.support.studies import (
    CENTRE,
    LEFT,
    LOST,
    box,
    looking,
    report,
    search_session,
    validation,
    woven,
    write_run,
)

MARKUP = "</script><img src=x>$rows<!--"


@pytest.mark.slow
def test_the_page(program, tmp_path):
    areas = [
        box(MARKUP, CENTRE),
        {"name": "round", "shape": "circle", "x": 0.2, "y": 0.2, "radius": 0.05},
        {"name": "pointed", "shape": "polygon", "points": [[0.7, 0.1], [0.9, 0.1], [0.8, 0.3]]},
    ]
    notes = [BeginSession(0, MARKUP), validation(0, 2.5), validation(0, 0.5, "drift_check")]
    notes += [BeginTrial(0, MARKUP, {MARKUP: MARKUP}, areas), EndTrial(2_000_000, completed=False)]
    notes.insert(-1, AreaUpdate([{"name": "round", "x": 0.4}], 500_000))
    gaze = looking((CENTRE, 500), (LOST, 1000), (LEFT, 500))
    write_run(tmp_path / "study/a", *search_session("P1", 92, 60, 1))
    write_run(tmp_path / "study/b", Setup(100.0, SCREEN), woven(gaze, notes))
    found = report(tmp_path / "study", output=tmp_path / "report")

    with chromium(program("chromium")) as browser:
        page, errors, requests = browser.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda line: errors.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (tmp_path / "report/report.html").as_uri())

        trials = page.locator("#trials figure")
        assert (trials.count(), page.inner_text("#shown")) == (24, "1 to 24 of 30")
        assert trials.first.locator(".fixation").count() == found.trials["fixation_count"][0]
        assert trials.first.locator(".area").count() == 6
        page.click("#next")
        assert trials.first.locator("strong").inner_text() == "25. search"
        page.fill("#filter", "colour=red")
        assert trials.count() == len(found.trials.filter(colour="red"))
        page.fill("#filter", "")

        page.click("text=Loss (%)")
        worst = page.locator("#quality tbody tr").first
        cells = worst.locator("th, td").all_inner_texts()
        assert cells == [MARKUP, "", "1", "1", "0.0", "100", "50.0", "0.000", "2.50", "1"]
        worst.locator("a").click()
        assert trials.locator("strong").inner_text() == f"Incomplete · 1. {MARKUP}"
        assert [trials.locator(kind).count() for kind in (".area", ".seen", ".moved")] == [3, 1, 1]
        assert page.locator("#validations .target").count() == 5
        assert page.inner_text("#validations strong") == "Failed · Validation 1, before trial 1"
        assert page.inner_text("#drift summary") == "Drift checks: 1, of which 0 failed"
        assert (page.locator("img").count(), errors, requests) == (0, [], [address])
