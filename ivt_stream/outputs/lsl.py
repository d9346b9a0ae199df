"""Two Lab Streaming Layer outlets: one with every sample, and one with every event."""

import asyncio
import ctypes
import logging
import socket
from collections.abc import Callable, Mapping, Sequence
from math import inf
from struct import Struct
from time import perf_counter
from typing import Any

from ivt_stream import __version__
from ivt_stream.errors import UserError
from ivt_stream.items import Note
from ivt_stream.messages import wire
from ivt_stream.messages.base import Event
from ivt_stream.messages.state import SourceInfo
from ivt_stream.outputs.base import Output
from ivt_stream.samples import SAMPLE_FORMAT, Eye, RawGaze, Setup, raw_gaze
from ivt_stream.screen import Screen
from ivt_stream.timebase import Timebase

log = logging.getLogger(__name__)

#: LSL keeps this much for an inlet that falls behind, and then drops the oldest.
BUFFER_S = 360
#: LSL does not say when it has sent everything, and a closed outlet drops what it still holds.
#: So closing waits this long, after the time that a backlog takes at a cautious rate.
_LINGER_S, _DRAINED_PER_S = 1.0, 50_000

_SAMPLE = Struct(SAMPLE_FORMAT)
_RIGHT = 2 + len(Eye._fields)


class LslOutput(Output):
    """`now_us` reads the source's clock, and `speed` is None for an unpaced replay.

    The outlets open with the first item, so that inlets can connect before a replay begins.
    """

    def __init__(
        self,
        source: SourceInfo,
        stream: str,
        run_id: str,
        now_us: Callable[[], int],
        speed: float | None,
    ) -> None:
        self._pylsl = import_pylsl()
        self._source, self._stream, self._run_id, self._speed = source, stream, run_id, speed
        self._timebase = Timebase(now_us, self._pylsl.local_clock, speed or 1.0)
        self._gaze: Any = None
        self._events: Any = None
        self._in_fractions, self._width_mm, self._height_mm = False, 1.0, 1.0
        self._sample_count = self._event_count = self._buffer_samples = 0
        self._drained_s = -inf

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        if isinstance(item, Setup):
            self._set_up(item)
        # At the end, a replay's clock may have stopped.
        if self._speed and (isinstance(item, bytes) or (events and item is not None)):
            self._timebase.compare()
        if isinstance(item, bytes):
            self._send_samples(item)
        for event in events:
            time_s = self._timebase.seconds(happened_us(event))
            self._events.push_sample([wire.encode(event).decode()], time_s)
        self._event_count += len(events)

    async def close(self) -> None:
        if self._gaze is None:
            return
        if self._speed is None and self._sample_count > self._buffer_samples:
            log.warning(
                "At --speed max, an LSL inlet that fell %d s of gaze behind has lost samples.",
                BUFFER_S,
            )
        deadline_s = max(self._drained_s, perf_counter()) + _LINGER_S
        while perf_counter() < deadline_s and (
            self._gaze.have_consumers() or self._events.have_consumers()
        ):
            await asyncio.sleep(0.05)

    @property
    def counters(self) -> Mapping[str, int]:
        return {"lsl_samples": self._sample_count, "lsl_events": self._event_count}

    def _set_up(self, setup: Setup) -> None:
        screen = setup.screen
        if self._gaze is None:
            self._in_fractions = bool(screen.width_mm and screen.height_mm)
            self._open(setup)
        if self._in_fractions and screen.width_mm and screen.height_mm:
            self._width_mm, self._height_mm = screen.width_mm, screen.height_mm

    def _open(self, setup: Setup) -> None:
        channels = _channels("normalized" if self._in_fractions else "millimeters")
        rate_hz = setup.rate_hz * (self._speed or 1.0)
        gaze = self._describe("gaze", "Gaze", channels, rate_hz, "double64")
        _describe_screen(gaze.desc().append_child("display"), setup.screen)
        events = self._describe("events", "Markers", [{"label": "json"}], 0.0, "string")
        try:
            self._gaze, self._events = [
                self._pylsl.StreamOutlet(info, max_buffered=BUFFER_S) for info in (gaze, events)
            ]
        except RuntimeError as error:
            raise UserError(f"LSL found no free port, or may not use one: {error}") from None
        for outlet in (self._gaze, self._events):
            # pylsl destroys an outlet with its last reference, and liblsl can crash if it is still
            # sending to an inlet then. With this reference, the outlet ends only with the process.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(outlet))
        self._buffer_samples = round(BUFFER_S * rate_hz)
        if self._speed is None:
            # An unpaced replay has no present moment. It keeps its own spacing, from now on.
            self._timebase.compare()
        log.info("LSL outlets: %r and %r", gaze.name(), events.name())

    def _describe(
        self, part: str, kind: str, channels: list[dict[str, str]], rate_hz: float, value_type: str
    ) -> Any:
        name = f"ivt-stream {self._stream} {part}"
        # An inlet finds a restarted service by this, and must not find another one instead.
        source_id = f"{name} {self._source.kind} {socket.gethostname()}"
        info = self._pylsl.StreamInfo(name, kind, len(channels), rate_hz, value_type, source_id)
        listed = info.desc().append_child("channels")
        for channel in channels:
            _add_values(listed.append_child("channel"), channel)
        acquisition = {
            "manufacturer": "Tobii" if self._source.kind == "tobii" else None,
            "model": self._source.name,
            "source": self._source.kind,
            "notice": self._source.notice,
            "software": f"ivt-stream {__version__}",
            "run_id": self._run_id,
        }
        _add_values(info.desc().append_child("acquisition"), acquisition)
        return info

    def _send_samples(self, packed: bytes) -> None:
        rows = list(map(self._row, raw_gaze(packed), _SAMPLE.iter_unpack(packed)))
        seconds = self._timebase.seconds
        if len(rows) == 1:
            self._gaze.push_sample(rows[0], seconds(rows[0][-1]))
        elif rows:
            self._gaze.push_chunk(rows, [seconds(row[-1]) for row in rows])
            self._drained_s = max(self._drained_s, perf_counter()) + len(rows) / _DRAINED_PER_S
        self._sample_count += len(rows)

    def _row(self, mean: RawGaze, values: tuple[Any, ...]) -> list[Any]:
        """One sample's values in the order of `_channels`."""
        width_mm, height_mm = self._width_mm, self._height_mm
        row = [mean.x_mm / width_mm, mean.y_mm / height_mm]
        for eye in (Eye(*values[2:_RIGHT]), Eye(*values[_RIGHT:])):
            row += eye.gaze_x_mm / width_mm, eye.gaze_y_mm / height_mm, eye.pupil_mm
            row += eye.eye_x_mm, eye.eye_y_mm, eye.eye_z_mm
        return [*row, mean.time_us]


def import_pylsl() -> Any:
    """Raises `UserError` that says what to install."""
    try:
        import pylsl
    except ImportError:
        raise UserError(
            '--lsl needs the extra "lsl"; in the folder of ivt-stream, run: pip install ".[lsl]"'
        ) from None
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0]
        raise UserError(f"--lsl needs liblsl, which pylsl could not load: {cause}") from None
    return pylsl


def happened_us(event: Event) -> int:
    """An end happens when it ends, and what has no time of its own when it is decided."""
    for name in ("time_us", "end_us", "start_us"):
        if (time_us := getattr(event, name, None)) is not None:
            return int(time_us)
    return event.decided_us


def _channels(gaze_unit: str) -> list[dict[str, str]]:
    """The types and keys are those of XDF's meta-data for gaze."""
    gaze = [("x", "ScreenX", gaze_unit, "image-space"), ("y", "ScreenY", gaze_unit, "image-space")]
    of_one_eye = [
        *gaze,
        ("pupil_mm", "Diameter", "millimeters", ""),
        *((f"eye_{a}_mm", f"Position{a.upper()}", "millimeters", "world-space") for a in "xyz"),
    ]
    rows = [
        *((label, "both", *rest) for label, *rest in gaze),
        *((f"{eye}_{a}", eye, *rest) for eye in ("left", "right") for a, *rest in of_one_eye),
        ("time_us", "both", "Timestamp", "microseconds", ""),
    ]
    keys = "label", "eye", "type", "unit", "coordinate_system"
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _describe_screen(element: Any, screen: Screen) -> None:
    sizes = "width_mm", "height_mm", "width_px", "height_px"
    _add_values(element, {"origin": "top_left"} | {name: getattr(screen, name) for name in sizes})


def _add_values(element: Any, values: Mapping[str, object]) -> None:
    for name, value in values.items():
        if value:
            element.append_child_value(name, str(value))
