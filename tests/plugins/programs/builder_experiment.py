"""Makes an experiment as Builder does, saves and loads it, and writes its script into a folder.

It calibrates, records, and ends when the participant has looked at a Region of Interest.
"""

import sys
from pathlib import Path

from psychopy import experiment, plugins
from psychopy.experiment.components.code import CodeComponent
from psychopy.experiment.components.eyetracker_record import EyetrackerRecordComponent
from psychopy.experiment.components.roi import RegionOfInterestComponent
from psychopy.experiment.routines.eyetracker_calibrate import EyetrackerCalibrationRoutine

folder, url = Path(sys.argv[1]), sys.argv[2]
plugins.activatePlugins()
study = experiment.Experiment()
settings = study.settings.params
choice = settings["eyetracker"]
# Older releases of PsychoPy list the labels themselves.
offered = dict(zip(choice.allowedLabels or choice.allowedVals, choice.allowedVals, strict=True))
print(*offered, sep="\n")
values = {
    "eyetracker": offered["ivt-stream"],
    "ivtBroker": url,
    "ivtStream": "booth",
    "keyboardBackend": "ioHub",
    "Show info dlg": False,
    "Full-screen window": True,
    "Units": "height",
    "Monitor": "testMonitor",
    "Save hdf5 file": True,
    "Data filename": "'data'",
    "measureFrameRate": False,
    "frameRate": 60,
}
for name, value in values.items():
    # Older releases of PsychoPy let a plugin add no settings.
    if name in settings:
        settings[name].val = value

calibration = EyetrackerCalibrationRoutine(study, targetLayout="THREE_POINTS")
study.addStandaloneRoutine(calibration.name, calibration)
trial = study.addRoutine("trial")
# The simulated participant is told to look at the place of the ROI: 0.3, 0.2 in `height` units.
steer = f"""from ivt_stream.client import BlockingClient
with BlockingClient({url!r}, "booth") as participant:
    participant.look_at(0.5 + 0.3 * 720 / 1280, 0.3)
"""
roi = {"shape": "rectangle", "pos": (0.3, 0.2), "size": (0.08, 0.08), "lookDur": 0.2}
for component in (
    CodeComponent(study, "trial", beginRoutine=steer, codeType="Py"),
    EyetrackerRecordComponent(study, "trial", stopVal=30),
    RegionOfInterestComponent(study, "trial", "target", endRoutineOn="look at", stopVal=30, **roi),
):
    trial.addComponent(component)
study.flow.addRoutine(calibration, 0)
study.flow.addRoutine(trial, 1)

study.saveToXML(str(folder / "experiment.psyexp"))
loaded = experiment.Experiment()
loaded.loadFromXML(str(folder / "experiment.psyexp"))
script = folder / "experiment.py"
script.write_text(loaded.writeScript(str(script)), "utf-8")
