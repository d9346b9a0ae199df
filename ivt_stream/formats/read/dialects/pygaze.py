"""The log of PyGaze's Tobii tracker, which OpenSesame writes too. A message is a short row."""

from ivt_stream.formats.read.dialect import Dialect
from ivt_stream.formats.read.facts import NUMBER, SIZE, THEN

DIALECT = Dialect(
    name="a PyGaze log",
    recognises=lambda names: {"timestamp", "event", "gazepointxleft"} <= set(names),
    headers={
        "time_ms": ["TimeStamp"],
        "gaze_{s}_{a}_px": ["GazePoint{a}{s}"],
        "pupil_{s}_mm": ["PupilSize{s}"],
        "validity_{s}": ["Validity{s}"],
        "event": ["Event"],
    },
    valid_digits=(1,),
    origin="top_left",
    arrival_times=True,
    has_asides=True,
    messages_beside_samples=True,
    facts={
        "screen_px": f"(?:display|Recording) resolution{THEN}{SIZE}",
        "screen_cm": f"display size in cm{THEN}{SIZE}",
        "distance_cm": f"distance between participant and display{THEN}{NUMBER}",
    },
)
