"""Agreement with Tobii Pro Lab's labels per recording, beside tobii-ivt-filter's.

IVT_RECORDINGS names the folder of public recordings, and IVT_PEER_PYTHON a Python that has
tobii-ivt-filter 1.0.0. Both tools get every sample, and scikit-learn scores both.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import polars as pl
from sklearn.metrics import cohen_kappa_score

from benchmarks.report import Row, main
from ivt_stream.config import Settings
from ivt_stream.formats.read.reader import open_table
from tools.support.tables import labelled, read_table, succeed

#: It merges and discards only with --post-smoothing-ms, and 1 ms changes nothing else.
PEER_FLAGS = """--classify --no-plot --time-column time_us --time-unit us --post-smoothing-ms 1
    --velocity-method ray3d --tobii-eye-offset-interpolation --window 20
    --smoothing median_strict --smooth-window-samples 3
    --merge-close-fixations --discard-short-fixations
    --merge-fix-max-gap-velocity-deg-per-sec 10000"""

#: A window of two samples, and the one that its README recommends. Each recording gets the better.
PEER_WINDOWS = (
    "--asymmetric-neighbor-window",
    "--auto-fixed-window-from-ms --shifted-valid-window --shifted-valid-fallback shrink",
)


def peer_command(source, target, flags=PEER_FLAGS):
    python = os.environ.get("IVT_PEER_PYTHON")
    words = ["-m", "ivt_filter.cli", "--input", source, "--output", target, *flags.split()]
    return python and [python, *words]


def save_for_peer(table, path):
    """It reads decimal commas, and Pro Lab's words for validity."""
    words = pl.col("^validity_.*$").replace_strict({0: "Valid", 1: "Invalid"})
    table = table.with_columns(words, time_ms=pl.col("time_us") / 1000)
    table.write_csv(path, separator="\t", decimal_comma=True)


def peer_labels(slim, folder, flags):
    source, target = folder / "peer_in.tsv", folder / "peer_out.tsv"
    if not (command := peer_command(source, target, flags)):
        return None
    save_for_peer(read_table(slim).select("time_us", "^(gaze|eye|validity|gt)_.*$"), source)
    subprocess.run(command, check=True, capture_output=True)
    return pl.read_csv(target, separator="\t", infer_schema=False)["ivt_event_type_post"]


def _labels(path, name, folder):
    slim, one = folder / "slim.tsv", ("--recording", name)
    keep = "--keep-calibration", "--keep-no-stimulus"
    succeed("convert", path, *one, *keep, "--force", "--output", slim)
    rows = labelled(path, *one).select(true="Eye movement type", ours="ivt_event_type")
    lifted = labelled(path, *one, "--max-latency-ms", "inf")["ivt_event_type"]
    tries = [peer_labels(slim, folder, f"{PEER_FLAGS} {window}") for window in PEER_WINDOWS]
    best = None if tries[0] is None else min(tries, key=lambda found: (found != rows["true"]).sum())
    return rows.with_columns(lifted=lifted, peer=best)


def _row(what, rows, pooled=False):
    def differ(name):
        return (rows[name] != rows["true"]).sum()

    def figures(name):
        return f"{differ(name):,} differ, kappa {cohen_kappa_score(rows['true'], rows[name]):.4f}"

    what = f"{what}, {len(rows):,} samples"
    ours = f"{figures('ours')}; bound lifted: {figures('lifted')}"
    if rows["peer"].null_count() == len(rows):
        return Row(what, ours, "set IVT_PEER_PYTHON to run tobii-ivt-filter")
    beside = f"tobii-ivt-filter: {figures('peer')}"
    if pooled:
        return Row(
            what, ours, beside, "a tenth as many differ", differ("ours") * 10 <= differ("peer")
        )
    return Row(what, ours, beside)


def measure(quick):
    if not (recordings := os.environ.get("IVT_RECORDINGS")):
        yield Row("agreement with Pro Lab", "set IVT_RECORDINGS to measure it")
        return
    tables = []
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(Path(recordings, "prolab").glob("*.tsv"))[: 2 if quick else None]:
            names = open_table(path, Settings()).recording_names()
            for name in names:
                tables.append(_labels(path, name, Path(folder)))
                yield _row(f"`{path.stem}`" + f" {name}" * (len(names) > 1), tables[-1])
    yield _row("agreement with Pro Lab, pooled", pl.concat(tables), pooled=True)


if __name__ == "__main__":
    main(measure)
