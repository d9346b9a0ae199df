"""`report` on a simulated study of recorded runs, as a whole process. Needs Linux or macOS.

The full study takes about 3 GB in the folder for temporary files.
"""

import tempfile
from pathlib import Path

from benchmarks.files import cost, ratio_row
from benchmarks.report import Row, main
from tools.support.programs import IVT
from tools.support.studies import search_session, write_run

RATE_HZ = 300


def measure(quick):
    count, minutes = (8, 5) if quick else (40, 30)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = [
            write_run(folder / f"P{seed}", *search_session(f"P{seed}", minutes * 60, RATE_HZ, seed))
            for seed in range(count)
        ]
        report = *IVT, "report", "--force", "--output", folder / "report"
        # The first of these runs may have to compile.
        quarter = cost(*report, *runs[: count // 4], runs=2)
        whole = cost(*report, *runs, runs=1)
        classify = cost(*IVT, "classify", *runs, "--events", folder / "events.tsv", runs=1)

    what = f"`report`, {count} participants of {minutes} min at {RATE_HZ} Hz"
    yield Row(
        what,
        f"{whole.seconds:.1f} s, {whole.peak_mb:.0f} MB",
        f"{count // 4} participants: {quarter.seconds:.1f} s, {quarter.peak_mb:.0f} MB",
        "" if quick else "under 60 s and 1 GB, and linear (within 15 %)",
        None if quick else whole.seconds < min(60, 4.6 * quarter.seconds) and whole.peak_mb < 1000,
    )
    yield ratio_row(what, whole, classify, "`classify --events`", 1.5)


if __name__ == "__main__":
    main(measure)
