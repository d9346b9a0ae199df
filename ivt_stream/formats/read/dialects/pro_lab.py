"""Tobii Pro Lab's data export. Its headers come with or without their units."""

from ivt_stream.formats.read.dialect import Dialect

DIALECT = Dialect(
    name="a Tobii Pro Lab export",
    recognises=lambda names: any(name.startswith("recordingtimestamp") for name in names),
    headers={
        "time_us": ["Recording timestamp us"],
        "time_ms": ["Recording timestamp ms"],
        "time_s": ["Recording timestamp s"],
        "device_time_us": ["Eyetracker timestamp us", "Eyetracker timestamp"],
        "gaze_{s}_{a}_mm": ["Gaze point {s} {a} mm"],
        "gaze_{s}_{a}_px": ["Gaze point {s} {a} px", "Gaze point {s} {a}"],
        "gaze_{a}_mm": ["Gaze point {a} mm"],
        "gaze_{a}_px": ["Gaze point {a} px", "Gaze point {a}"],
        "eye_{s}_{a}_mm": ["Eye position {s} {a} mm", "Eye position {s} {a}"],
        "gaze_dir_{s}_{a}": ["Gaze direction {s} {a} norm", "Gaze direction {s} {a}"],
        "pupil_{s}_mm": ["Pupil diameter {s} mm", "Pupil diameter {s}"],
        "openness_{s}_mm": ["Eye openness {s} mm", "Eye openness {s}"],
        "width_px": ["Recording resolution width px", "Recording resolution width"],
        "height_px": ["Recording resolution height px", "Recording resolution height"],
        "mouse_x_px": ["Mouse position X px", "Mouse position X"],
        "gt_event_type": ["Eye movement type"],
        "filter_name": ["Recording Fixation filter name"],
        "stimulus": ["Presented Stimulus name"],
        "recording": ["Recording name"],
        "participant": ["Participant name"],
        "accuracy_deg": [
            "Average validation accuracy (degrees)",
            "Average validation accuracy [°]",
        ],
    },
    mixes=True,
    advice="export it again with the gaze points of the left and the right eye",
    origin="top_left",
    time_units=("us", "ms"),
    has_other_rows=True,
)
