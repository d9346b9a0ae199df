"""The data export of Tobii Studio 3. ADCS is its name for the screen's coordinates."""

import polars as pl

from ivt_stream.formats.read.dialect import Dialect

_OWN = {"studioversionrec", "studioevent", "gazeeventtype", "gazepointindex"}

#: Each kind of event has a column of its own, and these words before its text in a marker.
_EVENTS = {
    "event": "",
    "key_text": "KeyPress ",
    "mouse_text": "MouseClick ",
    "external_text": "",
    "external_value_text": "",
}


def _recognises(names: list[str]) -> bool:
    return not _OWN.isdisjoint(names) or any(name.endswith(("adcspx", "adcsmm")) for name in names)


def _prepare(rows: pl.DataFrame) -> pl.DataFrame:
    filled = [key for key in _EVENTS if key in rows and rows[key].null_count() < len(rows)]
    if filled in ([], ["event"]):
        return rows.with_columns(event=pl.col("event") if filled else pl.lit(None, pl.String))
    texts = [_EVENTS[key] + pl.col(key) for key in filled]
    joined = pl.concat_str(texts, separator=" ", ignore_nulls=True)
    return rows.with_columns(event=pl.when(joined != "").then(joined))


DIALECT = Dialect(
    name="a Tobii Studio 3 export",
    recognises=_recognises,
    headers={
        "time_ms": ["RecordingTimestamp"],
        "device_time_us": ["EyeTrackerTimestamp"],
        "gaze_{s}_{a}_mm": ["GazePoint{s}{a} (ADCSmm)"],
        "gaze_{s}_{a}_px": ["GazePoint{s}{a} (ADCSpx)"],
        "gaze_{a}_px": ["GazePoint{a} (ADCSpx)"],
        "eye_{s}_{a}_mm": ["EyePos{s}{a} (ADCSmm)"],
        "eye_{s}_z_mm": ["EyePos{s}Z (ADCSmm)", "Distance{s}"],
        "pupil_{s}_mm": ["Pupil{s}"],
        "validity_{s}": ["Validity{s}"],
        "resolution": ["RecordingResolution"],
        "event": ["StudioEvent"],
        "event_value": ["StudioEventData"],
        "key_text": ["KeyPressEvent"],
        "mouse_text": ["MouseEvent"],
        "external_text": ["ExternalEvent"],
        "external_value_text": ["ExternalEventValue"],
        "gt_event_type": ["GazeEventType"],
        "filter_name": ["FixationFilter"],
        "stimulus": ["MediaName"],
        "recording": ["RecordingName"],
        "participant": ["ParticipantName"],
    },
    advice="export it again with the gaze points in ADCSpx and ADCSmm",
    valid_digits=(0, 1),
    origin="top_left",
    mm_from_bottom=True,
    has_other_rows=True,
    messages_beside_samples=True,
    prepare=_prepare,
)
