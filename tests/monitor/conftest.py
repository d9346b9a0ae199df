import pytest
from playwright.sync_api import expect, sync_playwright

from tools.support.monitor import Puppet, gaze, launch, monitoring_in_thread

#: Only ends a hung test.
WAIT_MS = 60_000


@pytest.fixture(scope="module")
def playwright():
    """For one module only: while Playwright runs, no async test can."""
    expect.set_options(timeout=WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright, program):
    with launch(playwright, program("chromium")) as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """A test fails if a page's script does, or if a page breaks its content security policy."""
    pages, errors = [], []

    def note(line):
        refused_request = "Failed to load resource" in line.text or "WebSocket conn" in line.text
        if line.type == "error" and not refused_request:
            errors.append(line.text)

    def open_page(width=1280, height=720, **options):
        size = {"width": width, "height": height}
        pages.append(page := browser.new_page(viewport=size, **options))
        page.set_default_timeout(WAIT_MS)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", note)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def monitor(mosquitto, page):
    """The address of a monitor."""
    with monitoring_in_thread(mosquitto) as url:
        yield url
        page.close()


@pytest.fixture
def puppet(mosquitto):
    made = []
    yield lambda *words, **options: made.append(Puppet(mosquitto, *words, **options)) or made[-1]
    for each in made:
        each.close()


@pytest.fixture
def stream(puppet, monitor, page):
    """On the page, with gaze resting in the screen's top left quarter until second 2."""
    stream = puppet()
    stream.gaze = gaze(0, 2_000_000, 125.0, 62.0)
    page.goto(monitor)
    expect(page.locator("#headline")).to_have_text("Live")
    expect(page.locator("#size")).to_contain_text("500 × 250 mm")
    return stream
