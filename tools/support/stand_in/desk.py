"""The state of the stand-in's trackers, in a file that all processes of a test share."""

import ctypes
import mmap
import os
import tempfile
from ctypes import c_char, c_float, c_int32
from functools import cache
from pathlib import Path

VARIABLE = "STAND_IN_DESK"
STREAMS = GAZE, TTL, ERRORS, NOTIFICATIONS, POSITION, OPENNESS = 1, 2, 4, 5, 7, 8
HAS_TTL, HAS_GAZE, CAN_CALIBRATE, HAS_OPENNESS = 2, 8, 32, 512


class TrackerState(ctypes.Structure):
    """`Tracker` of library.c."""

    _fields_ = [
        *((name, c_char * 32) for name in ("serial", "model")),
        *((name, c_char * 64) for name in ("address", "calibration", "licence")),
        *((name, c_int32) for name in ("plugged", "bindings", "capabilities")),
        *((name, c_int32 * 9) for name in ("refusals", "subscriptions")),
        *((name, c_int32) for name in ("calibrating", "busy", "sees_nobody", "collect_ms")),
        *((name, c_int32) for name in ("collecting", "point_count")),
        ("rate_hz", c_float),
        ("area", c_float * 14),
        ("points", c_float * 32),
    ]


class Desk(ctypes.Structure):
    _fields_ = [
        ("discovery_ms", c_int32),
        ("discovery_pid", c_int32),
        ("trackers", TrackerState * 4),
    ]


def desk_in(path):
    with Path(path).open("a+b") as file:
        file.truncate(ctypes.sizeof(Desk))
        return Desk.from_buffer(mmap.mmap(file.fileno(), 0))


@cache
def _own_folder():
    return tempfile.TemporaryDirectory()


@cache
def desk():
    """The desk that this process was given, or else a new one, which its children then get."""
    if VARIABLE not in os.environ:
        os.environ[VARIABLE] = str(Path(_own_folder().name, "desk"))
    return desk_in(os.environ[VARIABLE])
