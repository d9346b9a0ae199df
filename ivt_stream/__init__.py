"""Tobii's I-VT fixation filter, live.

Nothing is imported here, so that a subscriber never pays for the compiler. Start from
`ivt_stream.engine` to classify gaze, or from `ivt_stream.client` to receive events.
"""

__version__ = "0.2.0"
