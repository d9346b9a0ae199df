"""Every command on files takes the files of other programs, and tells the same story about them."""

import polars as pl
import pytest

from tools.support.studies import report
from tools.support.tables import events, labelled, succeed

SCREEN = "--screen-mm", "518x324", "--screen-px", "1920x1200", "--distance-mm", "650"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("studio2_60hz.tsv.gz", ("--screen-mm", "518x324")),
        ("eprime_60hz.gazedata", SCREEN),
        ("psychopy_tobii_controller_90hz.tsv", (*SCREEN, "--gaze-unit", "norm")),
    ],
)
def test_converting_keeps_events_markers_and_trials(recordings, tmp_path, name, flags):
    source, slim = recordings / "others" / name, tmp_path / "slim.tsv"
    succeed("convert", source, "--output", slim, "--keep-no-stimulus", *flags)
    table = events(source, *flags)
    assert events(slim).equals(table)
    assert len(labelled(source, *flags)) >= table["sample_count"].sum() > 0
    reports = [report(*words, output=tmp_path / "out") for words in ([slim], [source, *flags])]
    converted, original = (
        each.fixations.select(pl.exclude("participant", "session")) for each in reports
    )
    assert converted.equals(original) and len(original)
    succeed("plot", source, *flags, "--kind", "scanpath", "--output", tmp_path)
