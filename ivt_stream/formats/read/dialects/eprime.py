"""The `.gazedata` file of the E-Prime Extensions for Tobii 2. Experiments add columns to it."""

import re

from ivt_stream.formats.read.dialect import Dialect

#: What the extension writes about each sample. `AOI` is the area that the sample lies in.
_NO_VARIABLES = re.compile(
    r"id|aoi|aoistimulus|cursor[xy]|(rt|tet)time.*|.*timestamp.*|.*(left|right)eye"
    r"|(gaze|pupil|eye)(point|origin|position|diameter|validity|openness).*"
)

DIALECT = Dialect(
    name="an E-Prime gaze file",
    recognises=lambda names: any(name in names for name in ("xgazeposlefteye", "xgazeposrighteye")),
    headers={
        # The tracker's time is the most even. RTTime says when the sample reached E-Prime.
        "recording_timestamp": ["TETTime"],
        "time_us": ["RTTimeMicro"],
        "time_ms": ["RTTime"],
        "gaze_{s}_{a}_norm": ["{a}GazePos{s}Eye"],
        "eye_{s}_z_mm": ["Distance{s}Eye"],
        "pupil_{s}_mm": ["DiameterPupil{s}Eye"],
        "validity_{s}": ["Validity{s}Eye"],
        "participant": ["Subject"],
        "session": ["Session"],
        "trial": ["TrialId", "Trial", "TrialNumber", "RunningSample", "TrialNum", "TrialNr"],
    },
    valid_digits=(0, 1),
    origin="top_left",
    time_units=("ms", "us"),
    arrival_times=True,
    is_variable=lambda name: not _NO_VARIABLES.fullmatch(name),
)
