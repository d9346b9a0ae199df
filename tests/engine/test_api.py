"""The Python API: the examples in its docs, its refusals and its limits."""

import re
from pathlib import Path

import numpy as np
import pytest

from ivt_stream.config.load import validate
from ivt_stream.engine import Channels, Engine, FilterSettings, Setup
from ivt_stream.errors import UserError
from ivt_stream.sources.simulation import simulate
from tools.support.streams import gaze, play, story

NO_POSITIONS = Setup(60.0, channels=Channels(eye_xy=False))


@pytest.mark.parametrize("name", ["engine.md", "onsets.md"])
def test_the_examples_in_the_docs_print_what_they_say(name, capsys):
    page = (Path(__file__).parents[2] / "docs" / name).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for code, printed in examples:
        exec(code, {})
        assert capsys.readouterr().out == printed


@pytest.mark.parametrize(
    ("setup", "values", "reason"),
    [
        (NO_POSITIONS, {"velocity_method": "tobii_gaze_dir"}, "needs gaze directions.*use olsen2d"),
        (NO_POSITIONS, {"velocity_method": "ray3d_gaze_dir"}, "needs gaze directions"),
        (NO_POSITIONS, {"enable_eye_jump_rule": True}, "--enable-eye-jump-rule needs eye pos"),
        (NO_POSITIONS, {"confident_switch_enabled": True}, "needs eye positions"),
        (Setup(60.0, channels=Channels(left=False)), {"eye": "left"}, "needs the left eye"),
        (Setup(60.0, channels=Channels(right=False)), {"eye": "strict_average"}, "the right eye"),
        (Setup(60.0), {"max_latency_ms": 149}, "too small: at 60 Hz .* at least 150"),
        (Setup(0.06), {}, "0.06 Hz.*--time-unit"),
        (Setup(float("nan")), {}, "the filter takes 10 to 2500 Hz"),
        (Setup(60.0), {"smooth_window_samples": 4}, "must be odd"),
        (Setup(60.0), {"max_latency_ms": "nan"}, "max_latency_ms"),
        (Setup(60.0), {"threshold": 0}, "threshold: should be greater than 0"),
        (Setup(60.0), {"time_symmetric_window": True, "fixed_window_samples": 3}, "choose one"),
    ],
)
def test_settings_that_cannot_be_served_are_refused(setup, values, reason):
    with pytest.raises(UserError, match=reason):
        Engine(setup, validate(FilterSettings, values))


@pytest.mark.parametrize("block", [np.zeros((4, 22)), gaze([0] * 4).reshape(2, 2), [1, 2]])
def test_a_block_of_another_kind_is_refused(block):
    with pytest.raises(TypeError, match="make_samples"):
        Engine(Setup(100.0)).push_block(block)


def test_a_strided_or_read_only_block_is_taken():
    samples = gaze(np.zeros(100), rate_hz=200)
    samples.flags.writeable = False
    assert story(play(Engine(Setup(100.0)), samples[:50:2], samples[50:])) == "F"


def test_a_block_with_more_events_than_the_output_holds():
    settings = FilterSettings(preset="strict", fixed_window_samples=2)
    samples = gaze(np.tile([0, 0, 3, 3], 10_000))
    ends = Engine(Setup(100.0), settings).push_block(samples).finals
    assert ends["sample_count"].tolist() == [2] + [1] * 39_997


def test_the_largest_look_aheads_at_the_highest_rate():
    settings = FilterSettings(
        gap_fill=True,
        gap_fill_max_ms=1000,
        window=500,
        smoothing="moving_average_adaptive",
        smooth_window_samples=99,
        smoothing_expansion_radius=50,
        max_latency_ms=2000,
    )
    degrees = np.arange(20_000) / 2500
    degrees[9000:11_400] = np.nan
    engine = Engine(Setup(2500.0), settings, trace=True)
    assert story(play(engine, gaze(degrees, rate_hz=2500))) == "F"
    np.testing.assert_allclose(engine.take_trace()["velocity"][2000:-2000], 1, rtol=0.01)


def test_single_pushes_keep_every_row_of_the_trace():
    engine = Engine(Setup(100.0), trace=True)
    for at in range(30_000):
        engine.push(at * 10_000, (1, 2, 0, 0, 600))
    engine.flush()
    assert engine.take_trace()["time_us"].tolist() == list(range(0, 300_000_000, 10_000))


def test_after_a_restart_the_engine_is_as_new():
    first, second = simulate(3, seed=1), simulate(3, seed=2)
    engine = Engine(first.setup, labels=True)
    ends = engine.push_block(first.samples).ends() + engine.restart().ends()
    assert sum(end.sample_count for end in ends) == len(first.samples)
    assert play(engine, second.samples) == play(Engine(first.setup), second.samples)
    assert len(engine.take_labels()) == engine.counters["samples"] == 2 * len(first.samples)

    first_id = engine.next_id
    engine.restart(first_id)
    assert min(message.id for message in play(engine, first.samples)) == first_id > 0
