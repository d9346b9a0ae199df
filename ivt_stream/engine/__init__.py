"""The streaming I-VT filter. `kernel/__init__.py` tells how it works."""

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine.area_engine import AreaEngine
from ivt_stream.engine.engine import Engine
from ivt_stream.engine.final_labels import LABELLED
from ivt_stream.engine.fragmentation import Fragmentation
from ivt_stream.engine.kernel.entry import warm_up
from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.labeller import Labeller
from ivt_stream.engine.output import TRACE, Events
from ivt_stream.samples import LOST_EYE, Break, Channels, Eye, Label, Setup, make_samples
from ivt_stream.screen import Screen

__all__ = [
    "LABELLED",
    "LOST_EYE",
    "NO_ID",
    "TRACE",
    "AreaEngine",
    "Break",
    "Channels",
    "Engine",
    "Events",
    "Eye",
    "FilterSettings",
    "Fragmentation",
    "Label",
    "Labeller",
    "Screen",
    "Setup",
    "make_samples",
    "warm_up",
]
