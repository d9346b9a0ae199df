"""Finding a tracker and setting it up. All of it blocks, so it runs off the event loop."""

import time
from typing import NamedTuple

from ivt_stream.config.tracker import TrackerSettings
from ivt_stream.errors import UserError
from ivt_stream.formats.display_area import DisplayArea
from ivt_stream.sources.tobii.device import Corners, Device, Found, Sdk, choose


class Connection(NamedTuple):
    device: Device
    rate_hz: float
    area: DisplayArea
    #: The SDK's clock less `perf_counter`, which is far cheaper to read.
    offset_us: int


def connect(sdk: Sdk, settings: TrackerSettings, before: Found | None = None) -> Connection:
    """With `before`, only that same tracker will do. Raises nothing but `UserError`."""
    try:
        licence = settings.licence_file.read_bytes() if settings.licence_file else None
    except OSError as error:
        raise UserError(f"cannot read {settings.licence_file}: {error.strerror}") from None
    try:
        device = _reach(sdk, settings.tracker, before)
        if licence is not None and (reasons := device.apply_licence(licence)):
            raise UserError(f"the tracker refused {settings.licence_file}: {', '.join(reasons)}")
        if settings.frequency and settings.frequency != device.rate_hz():
            if settings.frequency not in (rates := device.rates_hz()):
                choices = ", ".join(f"{rate:g}" for rate in rates)
                raise UserError(f"--frequency must be one that this tracker has: {choices}")
            device.set_rate(settings.frequency)
        return Connection(device, device.rate_hz(), display_area(device.corners()), _offset_us(sdk))
    except UserError:
        raise
    except Exception as error:  # The SDK's errors share no base class.
        raise UserError(f"cannot use the tracker: {error}") from None


def display_area(corners: Corners) -> DisplayArea:
    try:
        return DisplayArea(*corners)
    except ValueError:
        raise UserError(
            "the tracker has no display area; set its screen up in Tobii Pro Eye Tracker Manager"
        ) from None


def _reach(sdk: Sdk, wanted: str | None, before: Found | None) -> Device:
    if wanted and "://" in wanted:
        device = sdk.connect(wanted.strip())
    else:
        # Found anew each time, as a tracker that is plugged in again may have another address.
        device = sdk.connect(choose(sdk.find(), before.serial if before else wanted).address)
    if before and device.found.serial != before.serial:
        raise UserError(f"another tracker, {device.found.serial}, now has that address")
    return device


def _offset_us(sdk: Sdk) -> int:
    readings = [(time.perf_counter_ns(), sdk.now_us(), time.perf_counter_ns()) for _ in range(5)]
    before_ns, sdk_us, after_ns = min(readings, key=lambda reading: reading[2] - reading[0])
    return sdk_us - (before_ns + after_ns) // 2000
