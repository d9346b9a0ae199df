"""What holds for every command."""

import os
import shlex
import subprocess
import sys

import pytest

from ivt_stream.cli.main import main
from tools.support.programs import IVT, ROOT

FILE = ROOT / "replay" / "noisy_60hz.tsv"


@pytest.mark.parametrize(
    "line",
    [
        "broker --stream a",
        "broker --broker-wait 1",
        "broker --broker mqtt://127.0.0.1",
        "run --distance-mm 600",
        "demo --loop",
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert "unrecognized arguments" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize(("where", "cause"), [(">&-", "closed"), (">/dev/full", "No space left")])
def test_an_output_that_cannot_be_written_gets_one_message(where, cause):
    line = shlex.join([*IVT, "classify", os.fspath(FILE), "--events", "-"])
    done = subprocess.run(f"{line} {where}", shell=True, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert cause in done.stderr.splitlines()[-1]
