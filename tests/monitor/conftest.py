import pytest
from playwright.sync_api import expect

from tests.monitor.rig import Puppet, chromium, monitoring

#: Only ends a hung test.
WAIT_MS = 60_000


@pytest.fixture(scope="module")
def browser(program):
    """For one module only: while Playwright runs, no async test can."""
    expect.set_options(timeout=WAIT_MS)
    with chromium(program("chromium")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A test fails if it leaves anything in `page.errors`."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(WAIT_MS)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    yield page
    page.close()
    assert page.errors == []


@pytest.fixture
def monitor(mosquitto, page):
    with monitoring(mosquitto) as process:
        yield process
        page.goto("about:blank")


@pytest.fixture
def puppet(mosquitto):
    made = []
    yield lambda *words, **options: made.append(Puppet(mosquitto, *words, **options)) or made[-1]
    for each in made:
        each.close()
