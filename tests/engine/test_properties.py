"""The promises, across random settings, rates and damaged streams."""

import math
import os
import tracemalloc

import msgspec
import numpy as np
import pytest

from ivt_stream.config.section import choices
from ivt_stream.engine import Break, Channels, Engine, FilterSettings, Labeller, Setup
from ivt_stream.errors import UserError
from ivt_stream.messages import events
from ivt_stream.samples import NO_TIME, Eye
from ivt_stream.sources.simulation import SCREEN, simulate
from tools.support.streams import LOST, check_promises, gaze, only, play, story

SEEDS = range(int(os.environ.get("IVT_TEST_SEEDS", 40)))
RATES = (30, 33, 60, 90, 120, 250, 300, 600, 1200)
NUMBERS = {
    "gap_fill_max_ms": (10, 75, 300),
    "smooth_window_samples": (1, 3, 5, 21),
    "smoothing_min_samples": (1, 3, 7),
    "smoothing_expansion_radius": (0, 2, 9),
    "window": (1, 20, 45, 120),
    "fixed_window_samples": (None, None, 2, 5, 30),
    "threshold": (3, 30, 100),
    "merge_fix_max_gap_ms": (0, 20, 75, 400),
    "merge_fix_max_angle_deg": (0, 0.5, 5),
    "min_fixation_duration_ms": (0, 60, 500),
    "adaptive_window_ms": (5, 55, 200),
    "hysteresis_width": (2, 20),
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_settings(rng, setup):
    """Valid settings, whose bound is often the least possible."""
    while True:
        values = {}
        for name, field in FilterSettings.model_fields.items():
            options = (False, True) if field.annotation is bool else choices(field.annotation)
            if (options := NUMBERS.get(name, options)) and rng.random() < 0.4:
                values[name] = pick(rng, options)
        try:
            unbounded = Engine(setup, FilterSettings(**values, max_latency_ms=math.inf))
        except (UserError, ValueError):
            continue
        spare_ms = pick(rng, (0, 0, 30, 200, math.inf))
        return FilterSettings(**values, max_latency_ms=unbounded.latency.least_ms + spare_ms)


def participant(rng, rate_hz, seconds, start_us=0):
    samples = simulate(
        seconds,
        rate_hz,
        int(rng.integers(2**31)),
        noise_deg=pick(rng, (0.0, 0.04, 0.15, 0.6)),
        blinks_per_minute=30,
        dropouts_per_minute=100,
        start_us=start_us,
        openness=rng.random() < 0.5,
    ).samples
    for side in ("left", "right"):
        lost = rng.random(len(samples)) < pick(rng, (0, 0, 0.02, 0.4))
        samples[side]["gaze_x_mm"][lost] = samples[side]["openness_mm"][lost] = LOST
    return samples


def steady_stream(seed):
    rng = np.random.default_rng(seed)
    rate_hz = pick(rng, RATES)
    setup = Setup(rate_hz, SCREEN, Channels(eye_xy=rng.random() < 0.8))
    samples = participant(rng, rate_hz, 5)
    samples["time_us"] += (rng.uniform(-0.1, 0.1, len(samples)) * 1e6 / rate_hz).astype(int)
    return rng, setup, random_settings(rng, setup), samples


def damage(rng, samples):
    for _ in range(rng.integers(4)):
        at, count = rng.integers(len(samples)), pick(rng, (1, 1, 2, 4, 7, 40))
        part = samples[at : at + count]
        fault = rng.integers(5)
        if fault == 0:
            samples = np.concatenate([samples[: at + 1], samples[at + count :]])
        elif fault == 1:
            part["time_us"] = part["time_us"][0]
        elif fault == 2:
            part["time_us"] += pick(rng, (-1, 1)) * pick(rng, (3_000, 50_000, 400_000, 10**9))
        elif fault == 3:
            samples = np.concatenate([samples[: at + count], samples[at:]])
        else:
            odd = pick(rng, (np.nan, np.inf, -np.inf, 0.0, -1.0, 1e308, 1e-320))
            for side in pick(rng, (["left"], ["right"], ["left", "right"])):
                part[side][pick(rng, Eye._fields)] = odd
    return samples


def hostile_stream(seed):
    rng, setup, settings, _ = steady_stream(seed)
    items, rate_hz, start_us, device_us = [], setup.rate_hz, 0, pick(rng, (None, 10**10))
    for _ in range(10):
        samples = participant(rng, rate_hz, pick(rng, (0.07, 0.4, 1.6)), start_us)
        start_us = int(samples["time_us"][-1] + 1e6 / rate_hz)
        start_us += pick(rng, (0, 0, 0, 20_000, 300_000, 2_000_000, -50_000, -5_000_000))
        if device_us and rng.random() < 0.5:
            samples["device_us"] = samples["time_us"] + device_us
            samples["time_us"] += rng.integers(-2000, 2000, len(samples))
        samples = damage(rng, samples)
        if device_us and samples["device_us"][0] == NO_TIME:
            samples["device_us"] = samples["time_us"] + device_us
        items.append(samples)
        if rng.random() < 0.25:
            items.append(Break())
        if rng.random() < 0.25:
            rate_hz = pick(rng, RATES)
            if rng.random() < 0.5:
                items.append(Setup(rate_hz, SCREEN, setup.channels))
    return rng, setup, settings, items


def cut(rng, items):
    for item in items:
        if isinstance(item, np.ndarray):
            yield from np.split(item, np.sort(rng.integers(len(item), size=rng.integers(12))))
        else:
            yield item


def one_by_one(engine, items):
    for item in items:
        if isinstance(item, np.ndarray):
            for time_us, device_us, left, right in item.tolist():
                yield engine.push(time_us, left, right, device_us)
        else:
            yield engine.feed(item)
    yield engine.flush()


def columns(rows):
    return {name: rows[name] for name in rows.dtype.names}


@pytest.mark.parametrize("seed", SEEDS)
def test_any_cutting_gives_the_same_messages_gaze_states_and_trace(seed):
    rng, setup, settings, items = hostile_stream(seed)
    results = []
    for way in (items, list(cut(rng, items)), None):
        engine = Engine(setup, settings, trace=True)
        engine.tell_gaze_every(7_000 * (seed % 2))
        calls = [*map(engine.feed, way), engine.flush()] if way else one_by_one(engine, items)
        told = [repr(item) for call in calls for item in call.with_gaze_states()]
        results.append((told, engine.counters, columns(engine.take_trace())))
    for told, counters, rows in results[1:]:
        assert told == results[0][0]
        assert counters == results[0][1]
        np.testing.assert_equal(rows, results[0][2])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_stream_keeps_the_promises_and_accounts_for_every_sample(seed):
    _, setup, settings, items = hostile_stream(seed)
    engine = Engine(setup, settings)
    messages = play(engine, *items)
    check_promises(messages)
    counted = sum(end.sample_count for end in only(events.End, messages))
    assert counted + engine.counters["out_of_order"] == engine.counters["samples"]
    for message in messages:
        numbers = [n for n in msgspec.structs.astuple(message) if isinstance(n, float)]
        assert all(map(math.isfinite, numbers)), message


@pytest.mark.parametrize("seed", SEEDS)
def test_ends_are_decided_within_the_bound(seed):
    _, setup, settings, samples = steady_stream(seed)
    messages = play(Engine(setup, settings), samples)
    check_promises(messages)
    ends = only(events.End, messages)
    assert (ends[0].start_us, ends[-1].end_us) == tuple(samples["time_us"][[0, -1]])
    assert max(end.decided_us - end.end_us for end in ends) <= settings.max_latency_ms * 1000


@pytest.mark.parametrize("seed", SEEDS)
def test_eye_openness_never_changes_a_label(seed):
    _, setup, settings, samples = steady_stream(seed)
    without = samples.copy()
    without["left"]["openness_mm"] = without["right"]["openness_mm"] = LOST
    stories = (
        [(end.type, end.end_us) for end in only(events.End, play(Engine(setup, settings), one))]
        for one in (samples, without)
    )
    assert next(stories) == next(stories)


@pytest.mark.parametrize("seed", SEEDS)
def test_early_onsets_and_gaze_states_never_change_a_final_event(seed):
    _, setup, settings, items = hostile_stream(seed)
    finals = []
    for early in (False, True):
        engine = Engine(setup, settings.model_copy(update={"early_onsets": early}))
        engine.tell_gaze_every(5_000 * early)
        ends = only(events.End, play(engine, *items))
        finals.append([msgspec.structs.replace(end, id=0) for end in ends])
    assert finals[0] == finals[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_labeller_gives_each_sample_its_final_event(seed):
    rng, setup, settings, items = hostile_stream(seed)
    labeller, ends, taken = Labeller(setup, settings), [], []
    for item in [*cut(rng, items), None]:
        ends += (labeller.flush() if item is None else labeller.feed(item)).ends()
        taken.append(labeller.take())
    rows = np.concatenate(taken)
    assert rows["index"].tolist() == list(range(labeller.counters["samples"]))
    kept = rows[rows["time_us"] != NO_TIME]
    expected = [
        (end.id, "FSGU".index(story([end]))) for end in ends for _ in range(end.sample_count)
    ]
    assert kept[["event_id", "event_label"]].tolist() == expected


@pytest.mark.slow
@pytest.mark.parametrize(("degrees", "told"), [(0.0, "F"), (LOST, "G")])
def test_memory_does_not_grow_in_an_hour_long_event(degrees, told):
    engine, minute = Engine(Setup(1000.0)), gaze(np.full(60_000, degrees), rate_hz=1000)
    messages = list(engine.push_block(minute))
    tracemalloc.start()
    for _ in range(59):
        minute["time_us"] += 60_000_000
        messages += engine.push_block(minute)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    messages += engine.flush()
    assert peak < 20_000
    assert story(messages) == told
    assert messages[-1].sample_count == 3_600_000
