import hashlib
import json
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from ivt_stream.formats.read import text
from ivt_stream.sources.simulation import simulate
from tools.support.tables import between, command, labelled, pro_lab, refuse, save, slim, succeed

MADE = simulate(8, 120, seed=31, noise_deg=0.15)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # One time repeats, and one is a stray.
    save(between(between(slim(MADE), 61, 62, time_us=500_000), 300, 301, time_us=7), Path("a.tsv"))
    save(pl.concat([pro_lab(simulate(4, 60, seed), f"R{seed}") for seed in (1, 2)]), Path("b.tsv"))


def results(*words):
    return json.loads(succeed("evaluate", *words, "--json").out)["results"]


@pytest.mark.slow
def test_kappa_per_file_and_pooled_is_that_of_the_labels_that_classify_writes(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARS", 20_000)
    (result,) = results("a.tsv", "b.tsv")
    tables = [
        labelled(name).select(true=true, found="ivt_event_type")
        for name, true in (("a.tsv", "gt_event_type"), ("b.tsv", "Eye movement type"))
    ]
    printed = succeed("evaluate", "a.tsv", "b.tsv").out
    scored = [*result["files"], result["pooled"]]
    for measures, rows in zip(scored, [*tables, pl.concat(tables)], strict=True):
        assert measures["samples"]["count"] == len(rows)
        assert measures["samples"]["kappa"] == pytest.approx(cohen_kappa_score(*rows))
        assert f"{measures['samples']['kappa']:.4f}" in printed
    assert [each["recording"] for each in result["files"][1]["recordings"]] == ["R1", "R2"]


def test_a_sweep_ranks_what_single_runs_give_and_reads_the_file_once(monkeypatch):
    passes, chunks = [], text.TextTable.chunks
    monkeypatch.setattr(
        text.TextTable, "chunks", lambda *a, **k: passes.append(1) or chunks(*a, **k)
    )
    ranked = results("a.tsv", "--sweep", "threshold=10,30,90", "gap-fill=on,off", "--eye", "left")
    assert (len(ranked), len(passes)) == (6, 1)
    kappas = [result["pooled"]["samples"]["kappa"] for result in ranked]
    assert kappas == sorted(kappas, reverse=True) != kappas[::-1]
    for result in ranked:
        threshold, fill = result["swept"].values()
        flags = "--threshold", threshold, "--gap-fill" if fill else "--no-gap-fill", "--eye", "left"
        assert results("a.tsv", *flags)[0]["pooled"] == result["pooled"]
    assert "With preset=" in succeed("evaluate", "a.tsv", "--sweep", "preset=strict,olsen-2012").out


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ("threshold", "SETTING=A,B"),
        ("treshold=1,2", "did you mean threshold"),
        ("threshold=20,-1", "--sweep threshold=-1: should be greater than 0"),
        ("merge_fix_max_angle_deg=0,5,0,7", "decimals with a point"),
        ("time_unit=us,ms", "only the filter's settings"),
        ("threshold=" + ",".join(map(str, range(1, 1002))), "the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_sweep(sweep, message):
    assert message in refuse("evaluate", "a.tsv", "--sweep", sweep)


def test_blinks_are_reported_apart():
    labels = pl.col("gt_event_type").replace("EyesNotFound", "blink")
    table = slim(simulate(8, blinks_per_minute=60)).with_columns(labels)
    count = (table["gt_event_type"] == "blink").sum()
    samples = results(save(table, Path("c.tsv")))[0]["pooled"]["samples"]
    assert samples["blinks"]["EyesNotFound"] == count > 0
    assert samples["count"] == len(table) - count
    assert "Blink (not scored)" in succeed("evaluate", "c.tsv").out


def test_calibration_can_be_excluded():
    save(pro_lab(MADE, stimulus=pl.Series(["Eyetracker Calibration", "cat"] * 480)), Path("c.tsv"))
    assert results("c.tsv", "--exclude-calibration")[0]["pooled"]["samples"]["count"] == 480


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop("gt_event_type"), "no true labels"),
        (lambda t: between(t, 0, 9999, gt_event_type=None), "none of its samples"),
        (lambda t: between(t, 8, 9, gt_event_type=pl.lit("PSO")), "line 10: the label 'PSO'"),
        (lambda t: t.with_columns(filter_name=pl.lit("Raw")), "Raw filter"),
    ],
)
def test_what_is_no_truth_is_refused_and_other_files_go_on(change, message):
    assert message in refuse("evaluate", save(change(slim(MADE)), Path("c.tsv")))
    code, out, _ = command("evaluate", "c.tsv", "a.tsv", "--json")
    assert (code, list(json.loads(out)["inputs"])) == (1, ["a.tsv"])


def test_saved_evaluations_are_listed_and_compared():
    succeed("evaluate", "a.tsv", "--save", "kept", "--name", "plain")
    succeed("evaluate", "a.tsv", "--save", "kept", "--name", "high", "--threshold", "80")
    saved = json.loads(Path("kept/high.json").read_text())
    assert saved["inputs"] == {"a.tsv": hashlib.sha256(Path("a.tsv").read_bytes()).hexdigest()}
    assert saved["versions"]["polars"] == pl.__version__
    assert saved["results"] == results("a.tsv", "--threshold", "80")

    _, first, second = succeed("evaluate", "--list", "kept").out.splitlines()
    assert (first.split()[::6], second.split()[::6]) == (
        ["plain", "defaults"],
        ["high", "threshold=80"],
    )
    compared = succeed("evaluate", "--compare", "kept/plain", "kept/high.json").out
    assert compared.splitlines()[1].split() == ["threshold", "30", "80"]
    assert f"{saved['results'][0]['pooled']['samples']['kappa']:.4f}" in compared
    assert "inputs differ" not in compared

    for _ in range(2):
        succeed("evaluate", "b.tsv", "--save", "kept")
    assert len(json.loads(succeed("evaluate", "--list", "kept", "--json").out)) == 4
    assert "inputs differ" in succeed("evaluate", "--compare", "kept").out
    assert "already" in refuse("evaluate", "a.tsv", "--save", "kept", "--name", "high")
    assert "only letters" in refuse("evaluate", "a.tsv", "--save", "kept", "--name", "../up")
    assert "not a saved evaluation" in refuse("evaluate", "--compare", "kept/high", "a.tsv")
