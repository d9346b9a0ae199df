"""The commands of docs/files.md run."""

import re

import polars as pl

from tools.support import dialects
from tools.support.programs import ROOT
from tools.support.tables import pro_lab, read_table, save, slim, succeed


def test_its_commands_find_the_fixations(tmp_path, monkeypatch):
    page, made = (ROOT / "docs/files.md").read_text("utf-8"), dialects.tour()
    monkeypatch.chdir(tmp_path)
    save(pro_lab(made), tmp_path / "export.tsv")
    own = slim(made).select(
        t=pl.col("time_us") / 1e6,
        LX=pl.col("gaze_left_x_mm") / 527 * 1920,
        LY=pl.col("gaze_left_y_mm") / 296 * 1080,
    )
    save(own, tmp_path / "own.tsv")
    (tmp_path / "subject-1.gazedata").write_text(dialects.eprime(made))
    (tmp_path / "controller.tsv").write_text(dialects.controller(made))
    (tmp_path / "lab.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    commands = re.findall(r"```sh\nivt-stream (.*)\n```", page)
    assert len(commands) == page.count("```sh") > 0
    for words in map(str.split, commands):
        succeed(*words)
        found = read_table(tmp_path / words[-1]).filter(type="Fixation")
        assert found.select(pl.col("x", "y").round(2)).rows() == list(dialects.TARGETS)
