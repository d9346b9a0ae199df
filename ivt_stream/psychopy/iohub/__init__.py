"""The ioHub device `eyetracker.hw.ivt_stream.EyeTracker`.

ioHub looks here for the device, for the classes of its events, and for the two YAML files.
"""

from psychopy.iohub.devices.eyetracker import (
    BinocularEyeSampleEvent,
    BlinkEndEvent,
    BlinkStartEvent,
    FixationEndEvent,
    FixationStartEvent,
    MonocularEyeSampleEvent,
    SaccadeEndEvent,
    SaccadeStartEvent,
)

from ivt_stream.psychopy.iohub.device import EyeTracker

__all__ = [
    "BinocularEyeSampleEvent",
    "BlinkEndEvent",
    "BlinkStartEvent",
    "EyeTracker",
    "FixationEndEvent",
    "FixationStartEvent",
    "MonocularEyeSampleEvent",
    "SaccadeEndEvent",
    "SaccadeStartEvent",
]
