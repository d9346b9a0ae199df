import re
import sys

import pytest

from tools.support.live import Running, classified
from tools.support.programs import ROOT, ivt


@pytest.mark.slow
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
