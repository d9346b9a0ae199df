"""The commands and programs in the pages on the file commands run as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from ivt_stream.analysis.study.measures import AreaRow, FixationRow, TrialRow
from ivt_stream.items import Mark
from ivt_stream.sources.simulation import simulate
from tools.support.programs import ROOT
from tools.support.studies import search_session, woven, write_run
from tools.support.tables import pro_lab, read_table, save, succeed, write_items


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.S)


def run_commands(name):
    lines = "".join(blocks(name, "sh")).splitlines()
    assert lines and all(line.startswith("ivt-stream ") for line in lines)
    return [succeed(*shlex.split(line)[1:]) for line in lines]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = simulate(5, 60)
    Path("data").mkdir()
    for name in ("export.tsv", "data/a.tsv", "data/b.tsv"):
        save(pro_lab(made), Path(name))
    for number in (1, 2):
        write_run(f"recordings/{number}", *search_session(f"00{number}", 7, 60, number))
    texts = ["show cat left", "response", "show owl right", "response"]
    marks = [Mark(1_000_000 * number, text) for number, text in enumerate(texts)]
    write_items(Path("gaze.tsv"), [made.setup, *woven(made.samples, marks)])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["classify", "evaluation", "moving-over", "methods"])
def test_commands(name):
    run_commands(name)


@pytest.mark.slow
def test_the_page_on_the_report(capsys):
    Path("areas.toml").write_text(*blocks("report", "toml"))
    run_commands("report")
    found = read_table("marked/areas.tsv").select("trial_name", "aoi").rows()
    assert found == [("cat", "header"), ("cat", "face"), ("owl", "header"), ("owl", "cue")]
    exec(*blocks("report", "python"), {})
    assert "002" in capsys.readouterr().out
    for column in (*TrialRow._fields, *AreaRow._fields, *FixationRow._fields):
        assert f"`{column}`" in page("report")


def test_the_paragraph_to_adapt_has_the_default_settings():
    printed = succeed("methods", "recordings").out
    adaptable = " ".join(page("methods").replace(">", "").split())
    phrases = re.findall(r"(?:median of|over|above|than|most) [\d.]+(?: ms|°| samples)", printed)
    assert len(phrases) == 6
    assert all(phrase in adaptable for phrase in phrases)
