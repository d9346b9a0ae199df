"""All that the engine remembers, grouped by the stage that owns it."""

from typing import Annotated

import numpy as np

from ivt_stream.engine.kernel.compiler import inlined
from ivt_stream.engine.kernel.state.blinks import MAX_HELD, Blinks, Lids
from ivt_stream.engine.kernel.state.events import (
    MAX_SPANS,
    SPAN_RING_SIZE,
    Onsets,
    Span,
    Spans,
    Starts,
)
from ivt_stream.engine.kernel.state.gaze import (
    Clock,
    Cursors,
    EyePair,
    Eyes,
    Noise,
    Rate,
    Slot,
    Smoothing,
)
from ivt_stream.engine.kernel.state.results import Counters, Kind, Output, TraceRow
from ivt_stream.engine.kernel.state.rules import Rules
from ivt_stream.samples import HOLE_INTERVALS

#: Enough for the longest look-aheads that the settings allow, at the highest rate.
RING_SIZE = 8192

#: Samples whose arithmetic is done together.
BATCH = 64

#: A push stops at these limits. The space beyond them is for the worst that one more sample can
#: bring: a start and an end for every waiting span and for every sample in the ring, and all
#: the events that were held for a blink.
OUTPUT_LIMIT = TRACE_LIMIT = 2048
OUTPUT_SIZE = OUTPUT_LIMIT + 2 * (MAX_SPANS + RING_SIZE) + MAX_HELD
TRACE_SIZE = TRACE_LIMIT + RING_SIZE


class State:
    rules: Rules
    keeps_trace: bool
    gaze_state_interval_us: int  # zero for no gaze states
    ring_mask: int  # one less than the part of the ring that these rules need

    now_us: int  # the time of the newest sample that decisions may know of
    draining: bool  # no later sample will come in time, so whatever is open is over
    next_id: int
    counters: Counters
    output_count: int
    trace_count: int

    cursors: Cursors
    clock: Clock
    rate: Rate
    eyes: Eyes
    onsets: Onsets
    starts: Starts
    smoothing: Smoothing
    noise: Noise
    lids: Lids
    blinks: Blinks
    spans: Spans

    ring: Annotated[list[Slot], RING_SIZE]
    unfilled: Annotated[list[EyePair], RING_SIZE]  # beside the ring, for gap fill alone
    output: Annotated[list[Output], OUTPUT_SIZE]
    trace_rows: Annotated[list[TraceRow], TRACE_SIZE]


@inlined
def ring_place(state: State, number: int) -> np.uint64:
    # The constant mask and the unsigned result prove to the compiler that a slot overlaps no other
    # field, which lets it keep those in registers.
    return np.uint64(number & state.ring_mask & (RING_SIZE - 1))


@inlined
def slot(state: State, number: int) -> Slot:
    return state.ring[ring_place(state, number)]


@inlined
def waiting_span(state: State, at: int) -> Span:
    """Counted from the head."""
    return state.spans.ring[np.uint64((state.spans.head + at) & (SPAN_RING_SIZE - 1))]


@inlined
def open_span(state: State) -> Span:
    return waiting_span(state, state.spans.count - 1)


@inlined
def time_left_us(state: State, end_us: int) -> float:
    """Until an event that ends then must be published. The next sample may take as long as the
    longest step that is no hole."""
    due_us = state.rules.merging.max_latency_us - HOLE_INTERVALS * state.rate.interval_us
    return due_us - (state.now_us - end_us)


@inlined
def new_id(state: State) -> int:
    state.next_id += 1
    return state.next_id - 1


@inlined
def new_output(state: State, kind: Kind, label: int, id: int, start_us: int) -> Output:
    """Begin an output record. The caller sets the other fields that its kind has."""
    out = state.output[state.output_count]
    state.output_count += 1
    out.kind, out.label, out.id, out.start_us = kind, label, id, start_us
    out.decided_us = state.now_us
    return out
