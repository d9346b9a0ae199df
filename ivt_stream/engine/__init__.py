"""The streaming I-VT filter. `state.py` tells how it works, and `pipeline.py` lists its stages."""

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine.area_engine import AreaEngine
from ivt_stream.engine.engine import Engine
from ivt_stream.engine.kernel import warm_up
from ivt_stream.engine.labeller import Labeller
from ivt_stream.engine.output import Events
from ivt_stream.samples import LOST_EYE, Break, Channels, Eye, Label, Setup, make_samples
from ivt_stream.screen import Screen

__all__ = [
    "LOST_EYE",
    "AreaEngine",
    "Break",
    "Channels",
    "Engine",
    "Events",
    "Eye",
    "FilterSettings",
    "Label",
    "Labeller",
    "Screen",
    "Setup",
    "make_samples",
    "warm_up",
]
