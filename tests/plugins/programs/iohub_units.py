"""An ordinary ioHub experiment, once in each unit. It writes what it saw into a folder.

Positions are also given in pixels, as PsychoPy itself converts them.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tables
from psychopy import core, monitors, visual
from psychopy.iohub import launchHubServer
from psychopy.iohub.constants import EventConstants
from psychopy.tools.monitorunittools import convertToPix

DEVICE = "eyetracker.hw.ivt_stream.EyeTracker"
#: What an experiment for a Tobii tracker has, which must do no harm.
TOBII = {"model_name": "", "serial_number": "", "runtime_settings": {"sampling_rate": 120}}

folder = Path(sys.argv[1])
# This monitor is never saved, so ioHub can know it only from the window.
monitor = monitors.Monitor("unsaved", width=41, distance=73)
monitor.setSizePix((1280, 720))


def experiment(units, **window_options):
    window = visual.Window(units=units, monitor=monitor, checkTiming=False, **window_options)
    settings = {"name": "tracker", **TOBII}
    if units == "norm":
        kinds = "MonocularEyeSample", "FixationStart", "FixationEnd", "SaccadeStart", "SaccadeEnd"
        settings["monitor_event_types"] = [f"{kind}Event" for kind in kinds]
    hub = launchHubServer(
        window=window,
        experiment_code="test",
        session_code=units,
        datastore_name=str(folder / units),
        **{DEVICE: settings},
    )
    tracker = hub.getDevice("tracker")
    seen = {"before": [tracker.isConnected(), tracker.getPosition(), tracker.getLastSample()]}
    seen["began_s"] = core.getTime()
    seen["recording"] = [tracker.setRecordingState(True), tracker.isRecordingEnabled()]
    events, positions = [], []
    while len(positions) < 5 or sum(e.type == EventConstants.FIXATION_END for e in events) < 4:
        time.sleep(0.05)
        events += tracker.getEvents()
        if position := tracker.getPosition():
            positions.append(position)
    seen["last_sample"] = tracker.getLastSample()
    seen["message_s"] = [core.getTime()]
    seen["message_result"] = tracker.sendMessage(units, time_offset=0.5)
    seen["message_s"].append(core.getTime())
    seen["recording"] += [tracker.setRecordingState(False), tracker.isRecordingEnabled()]
    events += tracker.getEvents()
    time.sleep(0.1)
    seen["after"] = [tracker.getEvents(), tracker.getPosition(), tracker.getLastSample()]
    hub.quit()

    seen["events"] = [e._asdict() | {"kind": EventConstants.getName(e.type)} for e in events]
    seen["positions"] = positions
    seen["unit_px"] = convertToPix(np.ones(2), np.zeros(2), units, window).tolist()
    with tables.open_file(folder / f"{units}.hdf5") as file:
        stored = file.root.data_collection.events.eyetracker
        rows = [(int(row["event_id"]), row["time"]) for table in stored for row in table]
    seen["stored"] = sorted(rows)
    window.close()
    return seen


report = {units: experiment(units, fullscr=True) for units in ("pix", "norm", "deg")}
report["height"] = experiment("height", size=(600, 400), pos=(100, 200))
readings = [(core.getTime(), time.time(), core.getTime()) for _ in range(100)]
before_s, unix_s, _ = min(readings, key=lambda reading: reading[2] - reading[0])
report["psychopy_less_unix_s"] = before_s - unix_s
(folder / "report.json").write_text(json.dumps(report))
