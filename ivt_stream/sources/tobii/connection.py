"""Connecting to a tracker and setting it up. All of it blocks, so it runs off the event loop."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from math import isclose
from typing import Any, NamedTuple, TypeVar

from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.formats.read.display_area import DisplayArea
from ivt_stream.loop import in_thread
from ivt_stream.sources.tobii.device import Corners, Device, Found, Sdk, load_sdk

#: A call into the SDK is left behind after this long, but no more than so many at a time.
CALL_S, _MAX_STUCK = 30.0, 8
MAX_LICENCE_BYTES = 2**20
#: A size that the user has measured may differ from the tracker's by this share.
_SAME_SIZE = 0.02

T = TypeVar("T")


class Connection(NamedTuple):
    found: Found
    device: Device
    rate_hz: float
    area: DisplayArea
    #: The SDK's clock less `perf_counter`, which is far cheaper to read.
    offset_us: int


class Calls:
    """Makes calls into the SDK, which has no timeouts of its own."""

    def __init__(self) -> None:
        self._running: list[asyncio.Future[Any]] = []

    async def make(self, failure: str, function: Callable[[], T]) -> T:
        """Raises nothing but `UserError`, whose text begins with `failure`."""

        def explained() -> T:
            try:
                return function()
            except UserError:
                raise
            except Exception as error:
                reason = str(error)
            # Raised out here, as the SDK's error would keep the SDK's objects alive.
            raise UserError(f"{failure}: {reason}")

        self._running = [call for call in self._running if not call.done()]
        if len(self._running) < _MAX_STUCK:
            self._running.append(call := asyncio.ensure_future(in_thread(explained)))
            # Nobody may be waiting any more when it fails.
            call.add_done_callback(lambda _: call.cancelled() or call.exception())
            await asyncio.wait([call], timeout=CALL_S)
            if call.done():
                return call.result()
        raise UserError(f"{failure}: the Tobii SDK does not answer")


def read_licence(settings: Settings) -> bytes | None:
    if (path := settings.licence_file) is None:
        return None
    try:
        with path.expanduser().open("rb") as file:
            licence = file.read(MAX_LICENCE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if not 0 < len(licence) <= MAX_LICENCE_BYTES:
        raise UserError(f"{path} is not a Tobii licence: it is empty, or larger than 1 MiB")
    return licence


def connect(found: Found, settings: Settings, licence: bytes | None) -> Connection:
    sdk = load_sdk(found.binding)
    device = sdk.connect(found.address)
    with ExitStack() as on_failure:
        on_failure.callback(device.close)
        if (serial := device.serial()) != found.serial:
            raise UserError(f"another tracker, {serial}, now has that address")
        if licence and (reasons := device.apply_licence(licence)):
            raise UserError(f"the tracker refused {settings.licence_file}: {', '.join(reasons)}")
        if settings.frequency and settings.frequency != device.rate_hz():
            if settings.frequency not in (rates := device.rates_hz()):
                choices = ", ".join(f"{rate:g}" for rate in rates)
                raise UserError(f"--frequency must be one that this tracker has: {choices}")
            device.set_rate(settings.frequency)
        area = display_area(device.corners())
        _check_size(area, settings)
        connection = Connection(found, device, device.rate_hz(), area, _offset_us(sdk))
        on_failure.pop_all()
    return connection


def display_area(corners: Corners) -> DisplayArea:
    try:
        return DisplayArea(*corners)
    except ValueError:
        raise UserError(
            "the tracker has no display area; set its screen up in Tobii Pro Eye Tracker Manager"
        ) from None


def _check_size(area: DisplayArea, settings: Settings) -> None:
    own = area.screen.width_mm or 0.0, area.screen.height_mm or 0.0
    given = settings.screen_mm or own
    if not all(isclose(a, b, rel_tol=_SAME_SIZE) for a, b in zip(own, given, strict=True)):
        raise UserError(
            f"the tracker is set up for a screen of {own[0]:.0f}x{own[1]:.0f} mm, but screen_mm is "
            f"{given[0]:g}x{given[1]:g}; correct that setting, or the screen in Tobii Pro Eye "
            "Tracker Manager"
        )


def _offset_us(sdk: Sdk) -> int:
    readings = [(time.perf_counter_ns(), sdk.now_us(), time.perf_counter_ns()) for _ in range(5)]
    before_ns, sdk_us, after_ns = min(readings, key=lambda reading: reading[2] - reading[0])
    return sdk_us - (before_ns + after_ns) // 2000
