"""From a steered participant, through a recording, to the report's tables."""

from itertools import pairwise

import numpy as np
import pytest

from ivt_stream.items import BeginSession, BeginTrial, EndSession, EndTrial
from ivt_stream.samples import Label
from ivt_stream.sources.simulation import HEIGHT_MM, WIDTH_MM
from tools.support.rehearsal import Rehearsal
from tools.support.tables import read_table, succeed

PLACES = {"a": (0.15, 0.2), "b": (0.8, 0.3), "c": (0.4, 0.85), "never": (0.85, 0.85)}
AREAS = [
    {"name": name, "shape": "circle", "x": x, "y": y, "radius": 0.05}
    for name, (x, y) in PLACES.items()
]
TRIALS = ["ab", "cac", "bcab"]

#: The filter takes velocity over 20 ms, and so misses a saccade's true ends by up to this much.
FILTER_BLUR_MS = 3


def true_looks_ms(episodes, place, start_ms, end_ms):
    """The start and the end of each fixation on the place, from the trial's start."""
    looks = [
        (episode.start_s * 1000, after.start_s * 1000)
        for episode, after in pairwise(episodes)
        if episode.label == Label.Fixation
        and np.allclose((episode.x0 / WIDTH_MM, episode.y0 / HEIGHT_MM), place)
    ]
    inside = np.clip(looks, start_ms, end_ms).reshape(-1, 2) - start_ms
    return inside[inside[:, 1] > inside[:, 0]]


@pytest.mark.slow
@pytest.mark.parametrize("rate_hz", [60, 120, 300, 1200])
async def test_latencies_and_dwells_are_the_true_ones(rate_hz, tmp_path):
    rng = np.random.default_rng(rate_hz)

    async def look_at(x, y):
        await demo.request("look_at", {"x": x, "y": y})
        await demo.until(demo.source.now_us() + rng.uniform(0.45e6, 0.9e6))

    async with Rehearsal(rate_hz, record=tmp_path / "runs", wait_for_session=True) as demo:
        demo.feed(BeginSession(0, "p"))
        for names in TRIALS:
            await look_at(0.5, 0.5)
            demo.feed(BeginTrial(demo.source.now_us(), names, {}, AREAS))
            for name in names:
                await look_at(*PLACES[name])
            demo.feed(EndTrial(demo.source.now_us()))
        await look_at(0.5, 0.5)
        demo.feed(EndSession(demo.source.now_us()))
    succeed("report", tmp_path / "runs", "--output", tmp_path)

    # Two samples. Above 300 Hz, that is finer than the filter can place a look's two ends.
    slack_ms = max(2000 / rate_hz, 2 * FILTER_BLUR_MS)
    spans_ms = {end.name: (end.start_us / 1000, end.time_us / 1000) for end in demo.of("trial_end")}
    rows = read_table(tmp_path / "areas.tsv").to_dicts()
    assert len(rows) == len(TRIALS) * len(PLACES)
    for row in rows:
        trial, area = row["trial_name"], row["aoi"]
        looks = true_looks_ms(demo.source.true_episodes, PLACES[area], *spans_ms[trial])
        assert row["fixation_count"] == row["visit_count"] == len(looks)
        assert len(looks) == (0 if area == "never" else trial.count(area))
        if not len(looks):
            assert (row["dwell_ms"], row["first_fixation_latency_ms"]) == (0, None)
            continue
        latency_ms, dwell_ms = looks[0, 0], np.diff(looks).sum()
        assert row["first_fixation_latency_ms"] == pytest.approx(latency_ms, abs=slack_ms)
        assert row["dwell_ms"] == pytest.approx(dwell_ms, abs=slack_ms)
    latencies_ms = read_table(tmp_path / "trials.tsv")["first_saccade_latency_ms"].to_list()
    assert latencies_ms == pytest.approx([200] * len(TRIALS), abs=slack_ms)
