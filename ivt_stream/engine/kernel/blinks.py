"""Blinks as events. `lids` and `gap_blinks` find candidates, and confirm or dismiss them here.

A `blink_start` is followed by one `blink_end` or one retract. Blinks that are close together are
one, so a confirmed blink stays pending until it is sure that no other will join it.
"""

from ivt_stream.engine.kernel.compiler import compiled, inlined
from ivt_stream.engine.kernel.state import State, new_id, new_output
from ivt_stream.engine.kernel.state.blinks import BLINKS_KEPT, Blink, Blinks, Phase
from ivt_stream.engine.kernel.state.events import NO_ID
from ivt_stream.engine.kernel.state.results import Kind, Reason

#: Blinks with less time between them are one.
JOIN_US = 100_000


@inlined
def newest_blink(blinks: Blinks) -> Blink:
    return blinks.latest[(blinks.found - 1) % BLINKS_KEPT]


@inlined
def _joins_pending(blinks: Blinks) -> bool:
    return blinks.pending and blinks.candidate_us - newest_blink(blinks).end_us < JOIN_US


@inlined
def _start_after_newest(blinks: Blinks) -> None:
    if blinks.found:
        blinks.candidate_us = max(blinks.candidate_us, newest_blink(blinks).end_us)


@compiled
def publish_pending(state: State) -> None:
    blinks = state.blinks
    if blinks.pending:
        blink = newest_blink(blinks)
        out = new_output(state, Kind.BLINK_END, 0, blinks.pending_id, blink.start_us)
        out.end_us, out.from_openness = blink.end_us, blinks.from_openness
        blinks.pending = blinks.has_tail = False


@compiled
def suspect(state: State, phase: int, start_us: int) -> None:
    """Begin a candidate, or move its start."""
    blinks = state.blinks
    blinks.phase = phase
    blinks.candidate_us = start_us
    _start_after_newest(blinks)


@compiled
def announce_blink(state: State) -> None:
    blinks = state.blinks
    if not (blinks.announced or state.draining or _joins_pending(blinks)):
        publish_pending(state)
        blinks.announced, blinks.candidate_id = True, new_id(state)
        new_output(state, Kind.BLINK_START, 0, blinks.candidate_id, blinks.candidate_us)


@compiled
def confirm(state: State, end_us: int) -> None:
    blinks = state.blinks
    if not _joins_pending(blinks):
        publish_pending(state)
        _start_after_newest(blinks)
        blinks.found += 1
        blinks.pending, blinks.from_openness = True, blinks.phase != Phase.GAP
        blinks.pending_id = blinks.candidate_id if blinks.announced else new_id(state)
        newest_blink(blinks).start_us = blinks.candidate_us
    newest_blink(blinks).end_us = max(end_us, blinks.candidate_us + 1)
    blinks.phase, blinks.announced = Phase.NONE, False


@compiled
def dismiss(state: State) -> None:
    blinks = state.blinks
    if blinks.announced:
        out = new_output(state, Kind.RETRACT, 0, blinks.candidate_id, blinks.candidate_us)
        out.reason, out.merged_into = Reason.not_confirmed, NO_ID
    blinks.phase, blinks.announced = Phase.NONE, False


@compiled
def overlaps_blink(blinks: Blinks, start_us: int, end_us: int) -> bool:
    """Of those that have been confirmed."""
    for number in range(blinks.found - 1, max(blinks.found - BLINKS_KEPT, 0) - 1, -1):
        blink = blinks.latest[number % BLINKS_KEPT]
        if blink.start_us < end_us:
            return blink.end_us > start_us
    return False
