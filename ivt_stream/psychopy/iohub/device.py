"""The device, which runs in ioHub's own process and is a client of the service.

An error in one of its methods reaches the experiment as a piece of text in place of the result. So
they print what went wrong, and return the value that ioHub's interface has for a failure.
"""

from collections import deque
from collections.abc import Iterator
from math import nan
from typing import Any

from psychopy.iohub.constants import EyeTrackerConstants
from psychopy.iohub.devices import Computer, Device, eyetracker
from psychopy.iohub.errors import print2err

from ivt_stream.client import BlockingClient
from ivt_stream.errors import UserError
from ivt_stream.messages.present import Sample
from ivt_stream.psychopy.iohub import setup_procedure
from ivt_stream.psychopy.placement import Placement, Scale
from ivt_stream.psychopy.translation import HubEvent, Translator
from ivt_stream.timebase import Timebase

#: The order of an event's values is ioHub's.
Row = list[Any]

_KINDS = [
    "BinocularEyeSampleEvent",
    "MonocularEyeSampleEvent",
    "FixationStartEvent",
    "FixationEndEvent",
    "SaccadeStartEvent",
    "SaccadeEndEvent",
    "BlinkStartEvent",
    "BlinkEndEvent",
]


class EyeTracker(eyetracker.EyeTrackerDevice):  # type: ignore[misc]
    """ioHub lets the experiment call each method whose name has no leading underscore."""

    DEVICE_TIMEBASE_TO_SEC = 1e-6
    EVENT_CLASS_NAMES = _KINDS

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._client: BlockingClient | None = None
        self._recording: _Recording | None = None
        self._rows: deque[Row] = deque()
        self._was_live = True
        super().__init__(*arguments, **options)
        # An experiment that went on without the service would record nothing.
        if not self.setConnectionState(True):
            raise UserError("ivt-stream is not running; start it before the experiment")

    def setConnectionState(self, enable: bool) -> bool:
        if enable and self._client is None:
            config = self.getConfiguration()
            try:
                self._client = _connect(config["broker"] or None, config["stream"] or None)
            except UserError as error:
                _complain(error)
        elif not enable and self._client:
            self.setRecordingState(False)
            self._disconnect()
        return self.isConnected()

    def isConnected(self) -> bool:
        return self._client is not None and self._client.live

    def setRecordingState(self, recording: bool) -> bool:
        if not recording:
            # What has arrived by now still belongs to the recording.
            self._iohub_server.processDeviceEvents()
            self._recording = None
        elif self._recording is None:
            self.clearEvents()
            try:
                self._recording = self._start_recording()
            except UserError as error:
                _complain(error)
        self._is_reporting_events = self._recording is not None
        return self.isRecordingEnabled()

    def isRecordingEnabled(self) -> bool:
        return self._recording is not None and self.isConnected()

    def enableEventReporting(self, enabled: bool = True) -> bool:
        return self.setRecordingState(enabled)

    def getLastGazePosition(self) -> tuple[float, float] | None:
        if self._client is None or self._recording is None:
            return None
        sample = self._client.position()
        if sample is None or sample.x is None or sample.y is None:
            return None
        return self._recording.scale.to_window(sample.x, sample.y)

    def getLastSample(self) -> Row | None:
        self._take_messages()
        return self._recording.last_sample if self._recording and self.isConnected() else None

    def trackerTime(self) -> int | None:
        return self._client.now_us() if self._client else None

    def trackerSec(self) -> float | None:
        return None if (now_us := self.trackerTime()) is None else now_us / 1e6

    def sendMessage(self, message_contents: object, time_offset: float | None = None) -> int:
        """Places a marker `time_offset` seconds ago."""
        now_us = self.trackerTime()
        try:
            client = self._connected_client()
            speed = client.info and client.info.clock.speed
            if now_us is not None and speed:
                now_us -= round((time_offset or 0) * 1e6 * speed)
            client.mark(str(message_contents), now_us)
        except UserError as error:
            _complain(error)
            return int(EyeTrackerConstants.EYETRACKER_ERROR)
        # The client keeps the marker through a short outage, and says so if it is lost after all.
        result = "EYETRACKER_OK" if self.isConnected() else "EYETRACKER_NOT_CONNECTED"
        return int(getattr(EyeTrackerConstants, result))

    def runSetupProcedure(self, calibration_args: dict[str, Any] | None = None) -> Any:
        """Calibrates and validates. Returns the validation's figures, or False without one."""
        settings = self.getConfiguration()["calibration"] | (calibration_args or {})
        try:
            return setup_procedure.run(self._connected_client(), self._display_device, settings)
        except UserError as error:
            _complain(error)
            return False
        finally:
            # The keys that steered the procedure are no responses in the experiment.
            if keyboard := self._iohub_server.deviceDict.get("Keyboard"):
                keyboard.clearEvents()

    def _connected_client(self) -> BlockingClient:
        if self._client is None:
            raise UserError("the device is not connected; call setConnectionState(True)")
        return self._client

    def _start_recording(self) -> "_Recording":
        client = self._connected_client()
        monitored = self.getConfiguration()["monitor_event_types"]
        binocular = "MonocularEyeSampleEvent" not in monitored or _KINDS[0] in monitored
        # The first call waits for a sample, which must not happen in the experiment's frame loop.
        client.position()
        return _Recording(client, self._window_scale(), binocular)

    def _window_scale(self) -> Scale:
        """By the experiment's window, which ioHub learns of only after it has made its devices."""
        from psychopy.monitors import Monitor

        display = self._display_device
        units = display.getCoordinateType() or "pix"
        left, top, right, bottom = display.getBounds()
        size = right - left, bottom - top
        for window in self._iohub_server._psychopy_windows.values():
            if window["units"] == units:
                x, y = window["pos"]
                # A window that was moved gives its place on the whole desktop.
                corner = (x - left, y - top) if left <= x < right and top <= y < bottom else (x, y)
                monitor = window["monitor"] and window["monitor"]["monitor"]
                placement = Placement(size, window["size"], corner, monitor, window["useRetina"])
                return placement.scale(units)
        return Placement(size, size, (0, 0), Monitor(display.getPsychopyMonitorName())).scale(units)

    def _getNativeEventBuffer(self) -> deque[Row]:
        """ioHub empties this before it answers `getEvents`, and every 10 ms."""
        self._take_messages()
        return self._rows

    def _take_messages(self) -> None:
        if self._client is None:
            return
        if self._recording:
            self._rows.extend(self._recording.take_rows())
        else:
            self._client.poll()
        if (live := self._client.live) != self._was_live:
            self._was_live = live
            _complain("the service is back" if live else "the service is gone, so no gaze arrives")

    def _close(self) -> None:
        self._disconnect()
        super()._close()

    def _disconnect(self) -> None:
        client, self._client, self._recording = self._client, None, None
        try:
            if client:
                client.close()
        except UserError as error:
            _complain(error)


class _Recording:
    """The time from `setRecordingState(True)` to `setRecordingState(False)`."""

    def __init__(self, client: BlockingClient, scale: Scale, binocular: bool) -> None:
        self._client, self.scale, self._binocular = client, scale, binocular
        self._run_id: str | None = None
        self._began_s: float = Computer.getTime()
        self.last_sample: Row | None = None

    def take_rows(self) -> Iterator[Row]:
        info = self._client.info
        if info is None or not info.clock.speed or self._client.now_us() is None:
            return  # The messages wait until the stream has told its clock.
        if info.run_id != self._run_id:
            self._run_id = info.run_id
            self._translator = Translator(self.scale, info.clock.speed, self._binocular)
            self._timebase = Timebase(self._now_us, Computer.getTime, info.clock.speed)
        if not (messages := self._client.poll()):
            return
        self._timebase.compare()
        for message in messages:
            if message.run_id != self._run_id or not self._translator.belongs(
                message, self._covers
            ):
                continue
            for event in self._translator.translate(message):
                row = _row(event, self._timebase.seconds(event.time_us))
                if isinstance(message, Sample):
                    self.last_sample = row
                yield row

    def _now_us(self) -> int:
        return self._client.now_us() or 0

    def _covers(self, time_us: int) -> bool:
        return self._timebase.seconds(time_us) >= self._began_s


def _connect(broker: str | None, stream: str | None) -> BlockingClient:
    client = BlockingClient(broker, stream, also=("sample", "fixation"))
    try:
        client.request("position", {})
        info = client.info
        if info and not info.clock.speed:
            raise UserError("a replay at --speed max has no times that PsychoPy could use")
        if info and not info.screen.width_mm:
            raise UserError("the service does not know the screen's size; give it --screen-mm WxH")
    except UserError:
        client.close()
        raise
    return client


def _blank_fields(kind: str) -> dict[str, Any]:
    """NaN says that a quantity was not measured, where 0 would be the centre of the window.

    A field that no sample ever has is 0, as with other trackers. That halves a sample's size in
    ioHub's packets, of which it loses some if there are too many.
    """
    event_class = getattr(eyetracker, kind)
    dtype = event_class.NUMPY_DTYPE
    fields: dict[str, Any] = dict.fromkeys(dtype.names, 0)
    for name in fields:
        if name.endswith("pupil_measure1_type"):
            fields[name] = EyeTrackerConstants.PUPIL_DIAMETER_MM
        elif name == "eye":
            fields[name] = EyeTrackerConstants.BINOCULAR_AVERAGED
        elif name.endswith(("gaze_x", "gaze_y", "pupil_measure1")) or (
            dtype[name].kind == "f" and "Sample" not in kind
        ):
            fields[name] = nan
    return fields | {"type": event_class.EVENT_TYPE_ID, "confidence_interval": 0}


_BLANKS = {kind: _blank_fields(kind) for kind in _KINDS}


def _row(event: HubEvent, time_s: float) -> Row:
    now_s = Computer.getTime()
    fields = _BLANKS[event.kind] | {k: v for k, v in event.fields.items() if v is not None}
    fields["event_id"] = Device._getNextEventID()
    fields["device_time"], fields["time"] = event.time_us / 1e6, time_s
    fields["logged_time"], fields["delay"] = now_s, now_s - time_s
    return list(fields.values())


def _complain(problem: object) -> None:
    print2err(f"ivt-stream: {problem}")
