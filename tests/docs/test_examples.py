import re
import sys

import pytest

from tests.support.live import Running, Tap, classified
from tests.support.programs import ROOT, ivt


def test_the_trial_loop(embedded, short_file):
    with Tap(embedded.port, "ivt/main/events/marker") as tap:
        with Running("replay", short_file, "--loop", "--broker", embedded.url) as replay:
            replay.says("Publishing")
            with Running(
                "examples/trial_loop.py", embedded.url, command=[sys.executable]
            ) as script:
                assert script.wait() == 0, script.stderr
                assert len(re.findall(r"trial \d: landed at", script.stdout)) == 2, script.stdout
        tap.wait("events/marker", lambda _: len(tap.received) == 4)
    texts = [marker["text"] for marker in tap.on("events/marker")]
    assert texts == ["trial 1", "target changed", "trial 2", "target changed"]


@pytest.mark.parametrize("language, width", [("python", 1920), ("node", 1280)])
def test_the_plain_subscribers(embedded, short_file, program, language, width):
    if language == "python":
        command = [sys.executable, "examples/paho_subscriber.py", "127.0.0.1", str(embedded.port)]
    elif (ROOT / "examples" / "node_modules").is_dir():
        command = [program("node"), "examples/subscriber.mjs", embedded.url]
    else:
        pytest.skip("run npm install --prefix examples")
    with Running(command=command) as script:
        script.says("listening")
        assert ivt("replay", short_file, "--speed", "max", "--broker", embedded.url).returncode == 0
        assert script.wait() == 0
        printed = [int(x) for x in re.findall(r"ms at (-?\d+),", script.stdout)]
    true = [e["x"] * width for e in classified(short_file) if e["type"] == "fixation_end"]
    assert printed == pytest.approx(true, abs=0.51)
