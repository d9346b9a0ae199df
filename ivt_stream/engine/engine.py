"""The Python face of the compiled filter."""

import struct
from collections.abc import Sequence
from math import nan

import numpy as np
from numpy.typing import NDArray

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine import plan
from ivt_stream.engine.final_labels import FinalLabels, OpenEvent
from ivt_stream.engine.kernel.entry import BREAK, FLUSH, PUSH, SET_RATE, warm_up
from ivt_stream.engine.kernel.onsets import FIRST_VARIANCE
from ivt_stream.engine.kernel.state import TRACE_LIMIT, State
from ivt_stream.engine.kernel.state.events import NO_ID, SPAN_RING_SIZE
from ivt_stream.engine.kernel.state.layout import dtype_of
from ivt_stream.engine.kernel.state.results import Counters
from ivt_stream.engine.kernel.state.rules import Method
from ivt_stream.engine.output import OUTPUT, TRACE, Events
from ivt_stream.samples import (
    LOST_EYE,
    NO_TIME,
    SAMPLE,
    SAMPLE_FORMAT,
    Break,
    Label,
    Samples,
    Setup,
)

_STATE = dtype_of(State)
_COUNTER_NAMES = tuple(Counters.__annotations__)
_PACKED = struct.Struct(SAMPLE_FORMAT)
_SAMPLE_BYTES = SAMPLE.itemsize
_UNKNOWN = [(nan,) * (len(LOST_EYE) - given) for given in range(len(LOST_EYE) + 1)]
_LEFT_OUT = np.array((0, NO_TIME, nan, nan, nan, Label.Unclassified, 0), TRACE)


def pack_sample(
    time_us: int,
    left: Sequence[float] = LOST_EYE,
    right: Sequence[float] = LOST_EYE,
    device_us: int = NO_TIME,
) -> bytes:
    """The bytes of one sample, from the arguments of `Engine.push`."""
    left_rest, right_rest = _UNKNOWN[len(left)], _UNKNOWN[len(right)]
    return _PACKED.pack(time_us, device_us, *left, *left_rest, *right, *right_rest)


class Engine:
    """Tobii's I-VT filter for one stream. It has no I/O and no clock: push samples, get events,
    and flush at the end. However the samples are cut into blocks, the events are the same.

    With `trace`, it also keeps each sample's position, velocity and label for `take_trace`.
    With `labels`, it keeps the same for `take_labels`, which adds each sample's final event.
    """

    def __init__(
        self,
        setup: Setup,
        settings: FilterSettings | None = None,
        trace: bool = False,
        labels: bool = False,
    ) -> None:
        self.settings = settings or FilterSettings()
        self.setup = setup
        self._rules = plan.make_rules(setup, self.settings)
        plan.check_bound(self._rules, setup.rate_hz)
        self._run = warm_up()
        self._inbox_bytes = memoryview(bytearray(_SAMPLE_BYTES))
        self._inbox = np.frombuffer(self._inbox_bytes.toreadonly(), np.uint8)
        self._final_labels = FinalLabels() if labels else None
        self._traced = bytearray()
        self._traced_until = 0
        self._make_state()
        self._state["keeps_trace"] = trace or labels

    def push(
        self,
        time_us: int,
        left: Sequence[float] = LOST_EYE,
        right: Sequence[float] = LOST_EYE,
        device_us: int = NO_TIME,
    ) -> Events:
        """One sample. An eye is an `Eye`, or a plain tuple of at least its first five fields."""
        # This is `push_packed(pack_sample(...))` written out, which saves a fifth of its time.
        left_rest, right_rest = _UNKNOWN[len(left)], _UNKNOWN[len(right)]
        self._inbox_bytes[:] = _PACKED.pack(
            time_us, device_us, *left, *left_rest, *right, *right_rest
        )
        count = self._run(self._state_bytes, self._inbox, PUSH)
        if count or self._trace_count[0] >= TRACE_LIMIT:
            return Events(self._collect(count), self.setup.screen)
        return self._nothing

    def push_packed(self, samples: bytes) -> Events:
        """The bytes of any number of samples. A single one does not pay for NumPy."""
        if len(samples) != _SAMPLE_BYTES:
            return self.push_block(np.frombuffer(samples, SAMPLE))
        self._inbox_bytes[:] = samples
        count = self._run(self._state_bytes, self._inbox, PUSH)
        if count or self._trace_count[0] >= TRACE_LIMIT:
            return Events(self._collect(count), self.setup.screen)
        return self._nothing

    def push_block(self, samples: Samples) -> Events:
        """Any number of samples, as made by `make_samples`."""
        dtype = getattr(samples, "dtype", None)
        if (dtype is not SAMPLE and dtype != SAMPLE) or samples.ndim != 1:
            raise TypeError("samples must be a one-dimensional array made by make_samples")
        block = np.frombuffer(np.ascontiguousarray(samples), np.uint8)
        block.flags.writeable = False
        parts, done, before = [], 0, self._counters[0]
        while done < len(samples):
            count = self._run(self._state_bytes, block[done * _SAMPLE_BYTES :], PUSH)
            parts.append(self._collect(count))
            done = self._counters[0] - before
        return Events(b"".join(parts), self.setup.screen)

    def feed(self, item: Samples | Setup | Break) -> Events:
        """Whatever a source yields for the engine."""
        if isinstance(item, Setup):
            return self._set_up(item)
        if isinstance(item, Break):
            return Events(self._call(BREAK), self.setup.screen)
        return self.push_block(item)

    def flush(self) -> Events:
        """The end of the input. Samples pushed after it begin a new timeline."""
        return Events(self._call(FLUSH), self.setup.screen)

    def restart(self, first_id: int = 0) -> Events:
        """Flush, and go on as a new engine would whose ids count from `first_id`. The counters,
        the setup, the interval of gaze states and what has not been taken yet all stay."""
        events, before = self.flush(), self._state
        self._make_state()
        for name in ("keeps_trace", "gaze_state_interval_us", "counters"):
            self._state[name] = before[name]
        self._state["next_id"] = first_id
        return events

    def take_labels(self) -> NDArray[np.void]:
        """The rows of `take_trace` that no merge or discard can change any more, each with its
        final `event_label` and `event_id`. Use it in place of `take_trace`, not beside it."""
        if self._final_labels is None:
            raise ValueError("take_labels needs an engine that was made with labels=True")
        spans = self._state["spans"]
        head = spans["ring"][spans["head"] % SPAN_RING_SIZE]
        open_event = OpenEvent()
        follows_the_finals = self._state["blinks"]["held_count"] == 0
        if spans["count"] > 0 and head["id"] != NO_ID and follows_the_finals:
            open_event = OpenEvent(head["label"], head["id"], int(head["count"]))
        return self._final_labels.settle(self.take_trace(), open_event)

    def take_trace(self) -> NDArray[np.void]:
        """One row for each sample labelled since the last call, in input order: `time_us`, `x_mm`,
        `y_mm`, `velocity`, `label` and `eyes`. A left-out sample has `NO_TIME`."""
        self._collect(0)
        rows = np.frombuffer(self._traced, TRACE)
        self._traced = bytearray()
        first, self._traced_until = self._traced_until, self._oldest_waiting()
        if len(rows) == self._traced_until - first:
            return rows
        complete = np.full(self._traced_until - first, _LEFT_OUT)
        complete[rows["index"] - first] = rows
        complete["index"] = np.arange(first, self._traced_until)
        return complete

    def tell_gaze_every(self, interval_us: int) -> None:
        """Have `Events.with_gaze_states` tell this often, in stream time, where gaze rests."""
        self._state["gaze_state_interval_us"] = interval_us
        self._state["onsets"]["gaze_state_due_us"] = NO_TIME

    @property
    def now_us(self) -> int:
        """The time of the newest sample that the filter has taken."""
        return self._now_us[0]

    @property
    def next_id(self) -> int:
        """A number above every id that has been given so far."""
        return int(self._state["next_id"])

    @property
    def counters(self) -> dict[str, int]:
        return dict(zip(_COUNTER_NAMES, self._counters, strict=True))

    @property
    def rate_hz(self) -> float:
        """The declared rate, or the measured one where that really differs."""
        return 1e6 / float(self._state["rate"]["interval_us"])

    @property
    def velocity_method(self) -> str:
        return Method(self._rules.velocity.method).name

    @property
    def latency(self) -> plan.Latency:
        return plan.latency(self._rules, self.rate_hz)

    def _make_state(self) -> None:
        self._state_bytes = np.zeros(_STATE.itemsize, np.uint8)
        self._state = self._state_bytes.view(_STATE)[0]
        # Views that read the state without NumPy's cost per field.
        self._output, self._trace = self._bytes_of("output"), self._bytes_of("trace_rows")
        self._trace_count = self._bytes_of("trace_count").cast("q")
        self._counters = self._bytes_of("counters").cast("q")
        self._now_us = self._bytes_of("now_us").cast("q")
        self._state["ring_mask"] = plan.ring_size(self._rules) - 1
        self._state["onsets"]["variance"] = FIRST_VARIANCE, FIRST_VARIANCE
        self._apply_rules()

    def _bytes_of(self, name: str) -> memoryview:
        return self._state_bytes.view(_STATE)[name].view(np.uint8).data.cast("B")

    def _set_up(self, setup: Setup) -> Events:
        self._rules = plan.make_rules(setup, self.settings)
        # Directions from other channels cannot be compared with those before.
        closed = self._call(BREAK) if setup.channels != self.setup.channels else b""
        self.setup = setup
        return Events(closed + self._apply_rules(), setup.screen)

    def _apply_rules(self) -> bytes:
        self._state["rules"] = self._rules
        self._nothing = Events(b"", self.setup.screen)
        return self._call(SET_RATE)

    def _call(self, command: int) -> bytes:
        return self._collect(self._run(self._state_bytes, self._inbox, command))

    def _collect(self, count: int) -> bytes:
        if rows := self._trace_count[0]:
            self._traced += self._trace[: rows * TRACE.itemsize]
            self._trace_count[0] = 0
        output = self._output[: count * OUTPUT.itemsize].tobytes() if count else b""
        if output and self._final_labels:
            finals = Events(output, self.setup.screen).finals
            if len(finals):
                self._final_labels.add(finals)
        return output

    def _oldest_waiting(self) -> int:
        """The input index of the first sample that has no label yet."""
        state, cursors = self._state, self._state["cursors"]
        if cursors["labelled"] < cursors["admitted"]:
            return int(state["ring"]["index"][cursors["labelled"] & state["ring_mask"]])
        return self._counters[0] - int(state["clock"]["doubted_count"])
