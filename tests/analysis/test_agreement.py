"""The default settings against Tobii Pro Lab's own results, as they stand in its exports."""

import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score

from tools.support.tables import read_table, succeed

COLUMNS = {
    "true": "^Eye movement type$",
    "number": "^Eye movement type index$",
    "true_ms": "^(Gaze|Eye movement) event duration.*$",
    "true_x": r"^Fixation point X( \[DACS px\])?$",
    "true_y": r"^Fixation point Y( \[DACS px\])?$",
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def samples(recordings, tmp_path_factory):
    """Each sample with Pro Lab's event and with ours."""
    folder, tables = tmp_path_factory.mktemp("agreement"), []
    for path in sorted((recordings / "prolab").glob("*.tsv")):
        succeed("classify", path, "--output", folder, "--events", folder)
        rows = read_table(folder / f"{path.stem}_classified.tsv").select(
            **{name: pl.col(pattern) for name, pattern in COLUMNS.items()},
            file=pl.lit(path.name),
            recording="Recording name",
            id="ivt_event_index",
            found="ivt_event_type",
        )
        events = read_table(folder / f"{path.stem}_events.tsv")
        events = events.select("recording", "id", "duration_us", "x_px", "y_px", "sample_count")
        tables.append(rows.join(events, on=["recording", "id"], how="left"))
    return pl.concat(tables, how="vertical_relaxed")


@pytest.fixture(scope="module")
def fixations(samples):
    """Each of Pro Lab's, with our event at its middle."""
    return (
        samples.filter(true="Fixation")
        .group_by("file", "recording", "number")
        .agg(pl.all().get(pl.len() // 2), count=pl.len(), parts=pl.col("id").n_unique())
    )


def test_kappa(samples):
    assert samples["file"].n_unique() >= 6
    assert cohen_kappa_score(samples["true"], samples["found"]) >= 0.994
    for file, rows in samples.group_by("file"):
        assert cohen_kappa_score(rows["true"], rows["found"]) >= 0.985, file


def test_fixation_positions(fixations):
    across, down = (fixations[f"{a}_px"] - fixations[f"true_{a}"] for a in "xy")
    assert ((across**2 + down**2).sqrt() <= 1).fill_null(False).mean() >= 0.95


def test_durations_of_matched_fixations(fixations):
    matched = fixations.filter(pl.col("count") == pl.col("sample_count"), parts=1)
    assert len(matched) >= 0.95 * len(fixations)
    # The exports are excerpts, so each one's last fixation may lack its end.
    whole = matched.filter(pl.col("number") < pl.col("number").max().over("file", "recording"))
    assert (whole["duration_us"] / 1000 - whole["true_ms"]).abs().max() <= 1
