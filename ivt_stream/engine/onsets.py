"""Early onsets: starts announced from the raw samples, ahead of the filter. No look-ahead."""

import math

from ivt_stream.engine.compiler import compiled
from ivt_stream.engine.labels import FIXATION, GAP, SACCADE, UNCLASSIFIED
from ivt_stream.engine.starts import announce
from ivt_stream.engine.state import ORIGIN, POINT, POSITION, Kind, Record, put, slot
from ivt_stream.engine.vectors import DEGREES


@compiled
def set_weights(s: Record) -> None:
    s.onsets.mean_weight = 1 - math.exp(-s.clock.interval_us / 20_000)
    s.onsets.noise_weight = 1 - math.exp(-s.clock.interval_us / 165_000)


@compiled
def watch(s: Record, number: int) -> None:
    pass


@compiled
def look(s: Record) -> None:
    pass
