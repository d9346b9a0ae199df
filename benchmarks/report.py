"""One row for each figure, beside its peer or floor from the same run."""

import argparse
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    ours: str
    beside: str = ""
    target: str = ""
    met: bool | None = None


def show(rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print("| What | ivt-stream | Beside | Target | Met |\n|---|---|---|---|---|", flush=True)
    for *cells, met in rows:
        verdict = "" if met is None else "yes" if met else "**no**"
        print("| " + " | ".join([*cells, verdict]) + " |", flush=True)


def main(measure):
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true", help="shorter runs and smaller inputs")
    show(measure(parser.parse_args().quick))
