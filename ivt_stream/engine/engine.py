"""The Python face of the compiled filter."""

import struct
from collections.abc import Sequence
from math import nan

import numpy as np
from numpy.typing import NDArray

from ivt_stream.config.filter import FilterSettings
from ivt_stream.engine import plan
from ivt_stream.engine.kernel import BREAK, FLUSH, PUSH, SET_INTERVAL, warm_up
from ivt_stream.engine.onsets import FIRST_VARIANCE
from ivt_stream.engine.output import Events
from ivt_stream.engine.state import COUNTERS, OUTPUT, STATE, TRACE, TRACE_LIMIT, Method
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

_pack, _SAMPLE_BYTES = struct.Struct(SAMPLE_FORMAT).pack, SAMPLE.itemsize
_UNKNOWN = [(nan,) * (len(LOST_EYE) - given) for given in range(len(LOST_EYE) + 1)]
_LEFT_OUT = np.array((0, NO_TIME, nan, nan, nan, Label.Unclassified, 0), TRACE)


class Engine:
    """Tobii's I-VT filter for one stream. It has no I/O and no clock: push samples, get events,
    and flush at the end. However the samples are cut into blocks, the events are the same.

    With `trace`, it also keeps each sample's position, velocity and label for `take_trace`.
    """

    def __init__(
        self, setup: Setup, settings: FilterSettings | None = None, trace: bool = False
    ) -> None:
        self.settings = settings or FilterSettings()
        rules = plan.make_rules(setup, self.settings)
        plan.check_bound(rules, setup.rate_hz)
        self._run = warm_up()
        self._state = np.zeros(1, STATE)
        self._state["mask"] = plan.ring_size(rules) - 1
        self._state["last_seen"] = -1
        self._state["onsets"]["variance"] = FIRST_VARIANCE
        self._state["rules"]["trace"] = trace
        # Views that read the state without NumPy's cost per field.
        self._output = _bytes_of(self._state["output"][0])
        self._trace = _bytes_of(self._state["trace"][0])
        self._trace_count = self._state["trace_count"].data.cast("B").cast("q")
        self._counters = _bytes_of(self._state["counters"]).cast("q")
        self._inbox = np.zeros(1, SAMPLE)
        self._inbox_bytes = _bytes_of(self._inbox)
        self._traced = bytearray()
        self._traced_until = 0
        self.setup = setup
        self._set_up(setup)

    def push(
        self,
        time_us: int,
        left: Sequence[float] = LOST_EYE,
        right: Sequence[float] = LOST_EYE,
        device_us: int = NO_TIME,
    ) -> Events:
        """One sample. An eye is an `Eye`, or a plain tuple of at least its first five fields."""
        left_rest, right_rest = _UNKNOWN[len(left)], _UNKNOWN[len(right)]
        return self.push_packed(_pack(time_us, device_us, *left, *left_rest, *right, *right_rest))

    def push_packed(self, samples: bytes) -> Events:
        """The bytes of any number of samples. A single one does not pay for NumPy."""
        if len(samples) != _SAMPLE_BYTES:
            return self.push_block(np.frombuffer(bytearray(samples), SAMPLE))
        self._inbox_bytes[:] = samples
        count = self._run(self._state, self._inbox, PUSH, 0.0)
        if count or self._trace_count[0] >= TRACE_LIMIT:
            return Events(self._collect(count), self.setup.screen)
        return self._nothing

    def push_block(self, samples: Samples) -> Events:
        """Any number of samples, as made by `make_samples`."""
        dtype = getattr(samples, "dtype", None)
        if (dtype is not SAMPLE and dtype != SAMPLE) or samples.ndim != 1:
            raise TypeError("samples must be a one-dimensional array made by make_samples")
        samples = np.ascontiguousarray(samples)
        parts, done, before = [], 0, self._counters[0]
        while done < len(samples):
            parts.append(self._collect(self._run(self._state, samples[done:], PUSH, 0.0)))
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

    def look_every(self, interval_us: int) -> None:
        """Have `Events.with_looks` tell this often, in stream time, where gaze rests."""
        self._state["rules"]["look_us"] = interval_us
        self._state["onsets"]["look_due_us"] = NO_TIME

    @property
    def now_us(self) -> int:
        """The time of the newest sample that the filter has taken."""
        return int(self._state["now_us"][0])

    @property
    def counters(self) -> dict[str, int]:
        return dict(zip(COUNTERS.names or (), self._counters, strict=True))

    @property
    def rate_hz(self) -> float:
        """The declared rate, or the measured one where that really differs."""
        return 1e6 / float(self._state["clock"]["interval_us"][0])

    @property
    def velocity_method(self) -> str:
        return Method(self._rules["method"]).name

    @property
    def latency(self) -> plan.Latency:
        return plan.latency(self._rules, self.rate_hz)

    def _set_up(self, setup: Setup) -> Events:
        self._rules = plan.make_rules(setup, self.settings)
        # Directions from other channels cannot be compared with those before.
        closed = self._call(BREAK) if setup.channels != self.setup.channels else b""
        for name, value in self._rules.items():
            self._state["rules"][name] = value
        self.setup = setup
        self._nothing = Events(b"", setup.screen)
        return Events(closed + self._call(SET_INTERVAL, 1e6 / setup.rate_hz), setup.screen)

    def _call(self, command: int, interval_us: float = 0.0) -> bytes:
        return self._collect(self._run(self._state, self._inbox, command, interval_us))

    def _collect(self, count: int) -> bytes:
        if rows := self._trace_count[0]:
            self._traced += self._trace[: rows * TRACE.itemsize]
            self._trace_count[0] = 0
        return self._output[: count * OUTPUT.itemsize].tobytes() if count else b""

    def _oldest_waiting(self) -> int:
        """The input index of the first sample that has no label yet."""
        s = self._state[0]
        if s["labelled"] < s["admitted"]:
            return int(s["ring"]["index"][s["labelled"] & s["mask"]])
        return self._counters[0] - int(s["clock"]["doubted_count"])


def _bytes_of(array: NDArray[np.void]) -> memoryview:
    return array.view(np.uint8).data
