import json

import pytest

from ivt_stream.engine import Engine, Screen, Setup
from ivt_stream.messages import wire
from ivt_stream.outputs.gaze import gaze_message
from ivt_stream.sources.simulation import simulate


@pytest.mark.parametrize("screen", [Screen(527, 296, 1920, 1080), Screen(527, 296), Screen()])
def test_gaze_has_the_units_of_the_events_and_null_for_the_unknown(screen):
    samples = simulate(3, 120, blinks_per_minute=120).samples
    engine = Engine(Setup(120, screen), trace=True)
    engine.push_block(samples[[*range(50), 49, *range(50, 360)]])
    engine.flush()
    trace = engine.take_trace()
    gaze = json.loads(wire.encode(gaze_message(trace, screen)))
    assert gaze["time_us"] == samples["time_us"].tolist() and None in gaze["x_mm"]
    true = [screen.position(*point) for point in trace[["x_mm", "y_mm"]].tolist()]
    del true[50]
    for name, column in zip(
        ["x", "y", "x_mm", "y_mm", "x_px", "y_px"], zip(*true, strict=True), strict=True
    ):
        assert gaze[name] == (
            pytest.approx(list(column), abs=0.011 if name[-2:] == "px" else 0.0011)
            if any(column)
            else None
        )
