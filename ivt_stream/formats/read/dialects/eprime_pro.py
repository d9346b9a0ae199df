"""The `-GazeData.txt` file of the E-Prime Extensions for Tobii Pro, from version 3.2 on."""

from dataclasses import replace

from ivt_stream.formats.read.dialects import eprime

DIALECT = replace(
    eprime.DIALECT,
    recognises=lambda names: any(name.startswith("gazepointpositiondisplayx") for name in names),
    headers={
        **eprime.DIALECT.headers,
        "gaze_{s}_{a}_norm": ["GazePointPositionDisplay{a}{s}Eye"],
        "pupil_{s}_mm": ["PupilDiameter{s}Eye"],
        "validity_{s}": ["GazePointValidity{s}Eye"],
    },
    valid_digits=(1,),
)
