"""Faults from a scenario file, injected into a replay."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from ivt_stream.config.load import read_toml, validate
from ivt_stream.config.section import Entry, Section
from ivt_stream.samples import LOST_EYE, Break
from ivt_stream.sources.schedule import Cue, Piece


class Fault(Entry):
    kind: Literal["dropout", "stall", "burst", "jitter", "lost_connection"]
    at_s: float = Field(ge=0, le=1e6)
    duration_s: float = Field(gt=0, le=1e6)
    every_s: float | None = Field(None, gt=0, le=1e6)
    eye: Literal["both", "left", "right"] = "both"
    delay_ms: float = Field(160.0, ge=0.001, le=60_000)

    @model_validator(mode="after")
    def _meaningful(self) -> "Fault":
        if self.every_s is not None and self.every_s <= self.duration_s:
            raise ValueError("every_s must be longer than duration_s")
        for key, kinds in (("eye", ["dropout"]), ("delay_ms", ["burst", "jitter"])):
            if key in self.model_fields_set and self.kind not in kinds:
                raise ValueError(f"{key} is only for a {' or '.join(kinds)}")
        return self


class Scenario(Section):
    seed: int = Field(0, ge=0)
    faults: tuple[Fault, ...] = Field(min_length=1, max_length=1000)


def load_scenario(path: Path) -> Scenario:
    table = read_toml(path)
    return validate(Scenario, table, {key: f"{key} in {path}" for key in (*table, "faults")})


def with_faults(cues: Iterator[Cue], path: Path | None) -> Iterator[Cue]:
    return inject(cues, load_scenario(path)) if path else cues


def inject(cues: Iterable[Cue], scenario: Scenario) -> Iterator[Cue]:
    rng = np.random.default_rng(scenario.seed)
    latest_us, connected = 0, True
    for cue in cues:
        if not isinstance(cue, Piece):
            yield cue
            continue
        samples, due_us = cue.samples.copy(), cue.due_us.copy()
        arrives = np.ones(len(samples), bool)
        for fault in scenario.faults:
            since_us = cue.captured_us - round(fault.at_s * 1e6)
            into_us = since_us % max(round(fault.every_s * 1e6), 1) if fault.every_s else since_us
            left_us, delay_us = round(fault.duration_s * 1e6) - into_us, round(fault.delay_ms * 1e3)
            hit = (since_us >= 0) & (left_us > 0)
            if fault.kind == "dropout":
                for side in {"left", "right"} if fault.eye == "both" else {fault.eye}:
                    samples[side][hit] = tuple(LOST_EYE)
            elif fault.kind == "lost_connection":
                arrives &= ~hit
            elif fault.kind == "stall":
                due_us[hit] += left_us[hit]
            elif fault.kind == "burst":
                due_us[hit] += -into_us[hit] % delay_us
            else:
                due_us[hit] += rng.integers(0, delay_us, hit.sum())
        # A late sample holds up those behind it.
        due_us = np.maximum.accumulate(due_us).clip(latest_us)
        latest_us, piece = int(due_us[-1]), replace(cue, samples=samples, due_us=due_us)
        edges = [0, *(np.flatnonzero(np.diff(arrives)) + 1), len(arrives)]
        for start, end in pairwise(edges):
            if arrives[start]:
                yield piece[start:end]
            elif connected:
                yield Break("connection_lost")
            connected = bool(arrives[start])
