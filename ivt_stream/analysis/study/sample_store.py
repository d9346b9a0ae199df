"""What the report needs of a session's samples, kept until its trials are known."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import IO

import numpy as np

from ivt_stream.analysis.timeline import Span, TimeAxis
from ivt_stream.formats.read.columns import SIDES
from ivt_stream.samples import SAMPLE, Samples

_MEASURES = ["gaze_x_mm", "gaze_y_mm", "eye_z_mm", "dir_z", "pupil_mm"]
_EYE = np.dtype([(name, np.float32) for name in _MEASURES])

#: It has the field names of a whole sample, so that `precision.tally` takes it.
_KEPT = np.dtype([("time_us", np.int64), ("left", _EYE), ("right", _EYE)])

_PAGE_SAMPLES = 2**17

#: Notes cut the samples into many small blocks, which are quicker to copy together.
_BATCH_BYTES = 2**19


class SampleStore:
    """Add all samples, and then read spans of them. Memory holds one page of the file at a time."""

    def __init__(self, file: IO[bytes], axis: TimeAxis) -> None:
        self._file, self._axis = file, axis
        self._count = 0
        self._waiting = bytearray()
        self._extents: list[Span] = []
        self._latest: tuple[int, Samples] | None = None
        file.seek(0)
        file.truncate()

    def add(self, samples: Samples) -> None:
        self._waiting += np.ascontiguousarray(samples).view(np.uint8).data
        if len(self._waiting) >= _BATCH_BYTES:
            self._write_waiting()

    def _write_waiting(self) -> None:
        samples, self._waiting = np.frombuffer(self._waiting, SAMPLE), bytearray()
        kept = np.empty(len(samples), _KEPT)
        kept["time_us"] = samples["time_us"]
        with np.errstate(over="ignore"):
            for side in SIDES:
                kept[side] = samples[side][_MEASURES]
        self._file.write(kept.view(np.uint8).data)
        self._count += len(samples)

    def within(self, span: Span) -> Iterator[Samples]:
        """The samples from its start up to its end, in parts that are not empty. Their times are
        on the axis."""
        if self._waiting:
            self._write_waiting()
        while len(self._extents) * _PAGE_SAMPLES < self._count:
            time_us = self._page(len(self._extents))["time_us"]
            self._extents.append(Span(int(time_us[0]), int(time_us[-1])))
        for number, (first_us, last_us) in enumerate(self._extents):
            if first_us < span.end_us and last_us >= span.start_us:
                page = self._page(number)
                first, end = (bisect_left(page["time_us"], time_us) for time_us in span)
                if first < end:
                    yield page[first:end]

    def _page(self, number: int) -> Samples:
        if self._latest is None or self._latest[0] != number:
            first = number * _PAGE_SAMPLES
            self._file.seek(first * _KEPT.itemsize)
            page = np.frombuffer(bytearray(self._file.read(_PAGE_SAMPLES * _KEPT.itemsize)), _KEPT)
            time_us = page["time_us"]
            time_us += self._axis.shifts_of_samples(first, len(page))
            if (time_us[1:] <= time_us[:-1]).any():
                page = page[np.unique(time_us, return_index=True)[1]]
            self._latest = number, page
        return self._latest[1]
