"""One procedure after another, when the first one's client is slow to close."""

import asyncio

import pytest

from ivt_stream.errors import UserError
from ivt_stream.monitor.display import Display, Report
from ivt_stream.monitor.fit import Window
from ivt_stream.monitor.stream import Stream
from tools.support.puppet import status, until


class SlowToClose:
    def __init__(self, may_close):
        self._may_close = may_close

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._may_close.wait()

    async def calibrate(self, show, points, redo):
        await show(0.5, 0.5)


@pytest.mark.parametrize("ending", ["stopped", "accepted"])
async def test_the_next_one_can_start_as_soon_as_the_page_shows_the_end(ending):
    stream, may_close = Stream("main"), asyncio.Event()
    stream.run.take(status())
    display, window = Display(stream, lambda: SlowToClose(may_close)), Window(True, False, 800, 450)
    display.answer(Report(window), 0)

    def shown(key):
        return display.summary()["procedure"][key]

    await display.start("calibrate", 2)
    await until(lambda: shown("target"))
    with pytest.raises(UserError, match="under way"):
        await display.start("calibrate", 2)
    if ending == "stopped":
        display.stop("you cancelled it")
    else:
        display.answer(Report(window, shown("step")), 0)
    await until(lambda: shown("phase") == ending)

    clicks = [asyncio.create_task(display.start("calibrate", 2)) for _ in range(2)]
    await asyncio.sleep(0)
    may_close.set()
    first, second = await asyncio.gather(*clicks, return_exceptions=True)
    assert first is None and "under way" in str(second)
    await until(lambda: shown("target"))
    await display.close()
