"""Files of Tobii labs that are no table of gaze on a screen: what each is, and what to do.

Only a file's first bytes and its headers are looked at. A pickle can run code, and is never loaded.
"""

from collections.abc import Sequence
from pathlib import Path

from ivt_stream.errors import UserError

WEARABLE = (
    "it comes from Tobii Glasses, whose gaze is in the picture of a camera that moves with the "
    "head; wearable trackers are not supported, only those at a screen"
)

_PICKLE = (
    "it is a Python pickle, which ivt-stream never loads because a pickle can run code; load it "
    "in the program that wrote it, and save the table of gaze as TSV"
)
_BEGINNINGS = {
    b"\x89HDF\r\n": (
        "it is an HDF5 file, as Titta and PsychoPy's ioHub write; save its table of gaze as TSV. "
        'For Titta: pandas.read_hdf(FILE, "gaze").to_csv("gaze.tsv", sep="\\t")'
    ),
    **{b"\x80%c" % protocol: _PICKLE for protocol in range(2, 6)},
    b"MATLAB ": "it is a MATLAB file; load it in MATLAB, and save the gaze as TSV with writetable",
    b"PAR1": "it is a Parquet file; save it as TSV",
    b"PK\x03\x04": "it is a zip archive; unpack it, or end its name in .xlsx if it is a workbook",
    b"\xd0\xcf\x11\xe0": "it is an old Excel workbook, or a file like one; save it as xlsx or TSV",
    b"*** Header Start": (
        "it is E-Prime's log of responses; give the .gazedata or -GazeData.txt file beside it"
    ),
    b'{"type":"gaze"': WEARABLE,
    b'{"ts":': WEARABLE,
}
_SUFFIXES = {".pkl": _PICKLE, ".pickle": _PICKLE}

_WEARABLE_HEADERS = (
    *("gyrox", "accelerometerx", "magnetometerx"),
    *("gazepoint3dx", "gaze3dposition", "pupilpositionleftx"),
)
_METRICS_HEADERS = (
    *("durationofinterval", "totaldurationof", "averagedurationof", "timetofirst"),
    *("numberoffixations", "numberofwholefixations", "totaltimeofinterestduration"),
    *("totalfixationduration", "totalvisitduration", "fixationcount", "visitcount"),
)


def check_beginning(path: Path, first_bytes: bytes) -> None:
    for beginning, message in _BEGINNINGS.items():
        if first_bytes.startswith(beginning):
            raise UserError(message)
    if suffix_message := _SUFFIXES.get(path.suffix.lower()):
        raise UserError(suffix_message)


def check_headers(names: Sequence[str], has_gaze: bool) -> None:
    """`names` are plain."""
    if any(name.startswith(_WEARABLE_HEADERS) for name in names):
        raise UserError(WEARABLE)
    if not has_gaze and is_metrics(names):
        raise UserError(
            "it is a Metrics export of Tobii Pro Lab, which holds sums and no gaze samples; "
            "choose Data export in Pro Lab, and include the gaze points"
        )


def is_metrics(names: Sequence[str]) -> bool:
    return any(name == "toi" or name.startswith(_METRICS_HEADERS) for name in names)
