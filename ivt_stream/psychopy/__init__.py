"""For PsychoPy: `GazeWindow` for scripts, `iohub` for ioHub, and `builder` for Builder.

PsychoPy is not a dependency of ivt-stream, so nothing outside this package imports it.
"""

from ivt_stream.psychopy.window import Cancelled, GazeWindow

__all__ = ["Cancelled", "GazeWindow"]
