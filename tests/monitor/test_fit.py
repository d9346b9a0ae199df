import pytest

from ivt_stream.monitor.fit import Window, why_unfit
from ivt_stream.screen import Screen

FULL_HD, ONLY_MM = Screen(527.0, 296.0, 1920, 1080), Screen(527.0, 296.0)


def full(*size):
    return Window(True, False, *size)


@pytest.mark.parametrize(
    ("window", "screen"),
    [
        (full(1920, 1080), FULL_HD),
        pytest.param(full(1922, 1079), FULL_HD, id="rounded at 175 % scaling"),
        pytest.param(full(3840, 2160, 2.0), FULL_HD, id="given in the points of macOS"),
        (full(2560, 1440), ONLY_MM),
        (full(1024, 768), Screen()),
    ],
)
def test_a_page_that_fills_the_screen_fits(window, screen):
    assert why_unfit(window, screen) is None


@pytest.mark.parametrize(
    ("window", "screen", "cause"),
    [
        (Window(False, False, 1920, 1080), FULL_HD, "not in full screen"),
        (Window(True, True, 1920, 1080), FULL_HD, "hidden"),
        (full(3840, 2160), FULL_HD, "--screen-px 3840x2160"),
        (full(1920, 1040), FULL_HD, "has 1920 × 1040 px"),
        (full(1920, 1200), ONLY_MM, "not the shape"),
        (full(0, 0), FULL_HD, "has 0 × 0 px"),
    ],
)
def test_any_other_is_told_why_not(window, screen, cause):
    assert cause in why_unfit(window, screen)
