"""Reading each dialect into samples, beside Polars only parsing the same rows.

Polars gets the bare table, without the lines that it could not read, and is told how lost values
are written. Both run in this process by turns, and the quickest run of each counts.
"""

import gzip
import io
import tempfile
import time
import tracemalloc
from pathlib import Path

import polars as pl

from benchmarks.report import Row, main
from ivt_stream.config import Settings
from ivt_stream.formats.read.reader import open_table
from ivt_stream.sources.simulation import simulate
from tools.support.dialects import WRITERS

LIMIT = 3
LOST_VALUES = ("1.#INF", "-1.#IND0")


def bare_table(text, header):
    """The header, and the rows of its width below it."""
    lines = io.StringIO(text[text.index("\t".join(header)) :])
    return "".join(line for line in lines if line.count("\t") == len(header) - 1)


def count_samples(path, settings):
    recordings = open_table(path, settings).recordings()
    return sum(len(block.samples) for recording in recordings for block in recording.blocks())


def seconds(work):
    """On the clock, and of processor time."""
    began = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - began[0], time.process_time() - began[1]


def peak_mb(path, settings):
    """What Python and NumPy hold."""
    tracemalloc.start()
    count_samples(path, settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(what, path, bare, settings, count, runs, lost=()):
    options = {"separator": "\t", "null_values": lost or None}
    if count_samples(path, settings) != count:
        raise RuntimeError(f"{what} does not give its {count} samples")
    pairs = [
        (
            seconds(lambda: count_samples(path, settings)),
            seconds(lambda: pl.read_csv(bare, **options)),
        )
        for _ in range(runs)
    ]
    (ours, our_cpu), (floor, floor_cpu) = map(min, zip(*pairs, strict=True))
    return Row(
        f"read {what}, {count:,} samples",
        f"{ours:.2f} s ({ours / floor:.1f} times; {our_cpu / floor_cpu:.1f} in processor time), "
        f"{peak_mb(path, settings):.0f} MB",
        f"Polars parsing: {floor:.2f} s",
        f"at most {LIMIT} times",
        ours / floor <= LIMIT,
    )


def measure(quick):
    made = simulate(200 if quick else 1000, 1200, seed=31)
    count, runs = len(made.samples), 2 if quick else 3
    with tempfile.TemporaryDirectory() as folder:
        path, bare = Path(folder, "gaze.tsv"), Path(folder, "bare.tsv")
        for name, (write, given) in WRITERS.items():
            text = write(made, 3600) if name.startswith("eprime") else write(made)
            path.write_text(text, "utf-8")
            settings = Settings(**given)
            bare.write_text(bare_table(text, open_table(path, settings).header), "utf-8")
            lost = [word for word in LOST_VALUES if word in text]
            yield compare(f"`{name}`", path, bare, settings, count, runs, lost)
            if name == "slim":
                packed = path.with_suffix(".tsv.gz")
                packed.write_bytes(gzip.compress(path.read_bytes(), 1))
                yield compare("`slim`, gzipped", packed, packed, settings, count, runs)


if __name__ == "__main__":
    main(measure)
