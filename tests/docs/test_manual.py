"""The README's commands and the manual's programs run, and its links lead somewhere."""

import re
import shlex
import sys

import pytest

from tests.support.live import Running
from tests.support.programs import ROOT, free_port, wait_until

PAGES = [ROOT / "README.md", ROOT / "replay" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def test_the_readmes_commands(tmp_path):
    """Its `pip install .` is run by the test of the Docker image."""
    script = "".join(blocks("README.md", "sh")).replace("events.tsv", str(tmp_path / "events.tsv"))
    lines = re.findall(r"\bivt-stream (.*)", script)
    demo, replay, listen, classify = (shlex.split(line, comments=True) for line in lines)
    env = {"IVT_BROKER_PORT": str(free_port()), "IVT_MONITOR_PORT": str(free_port())}
    with Running(*demo, env=env | {"BROWSER": "echo opened %s"}) as running:
        wait_until(lambda: "opened http://127.0.0.1" in running.stdout, "the browser")
        assert running.says("Publishing").stop() == 0
    with Running(*replay, env=env) as running:
        running.says("Publishing")
        with Running(*listen, env=env) as listening:
            wait_until(lambda: "fixation_end" in listening.stdout)
            assert (listening.stop(), running.stop()) == (0, 0)
    with Running(*classify) as running:
        assert running.wait() == 0 and "Fixation" in (tmp_path / "events.tsv").read_text("utf-8")


def test_the_client_programs(embedded):
    programs = [*blocks("README.md", "python"), *blocks("docs/subscribing.md", "python")]
    env = {"IVT_BROKER": embedded.url}
    with Running("replay", "replay/viewing_120hz.tsv", "--loop", "--speed", 5, env=env) as replay:
        replay.says("Publishing")
        for program in programs:
            with Running(command=[sys.executable, "-c", program], env=env) as running:
                assert (running.wait(), running.stderr) == (0, "")
    assert len(programs) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
