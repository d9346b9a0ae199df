"""`ivt-stream methods`: a paragraph with the settings and the data quality of some recordings."""

import argparse

from ivt_stream.cli import evaluate, inputs, report
from ivt_stream.config import Settings

SECTIONS, WITHOUT = report.SECTIONS, report.WITHOUT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_inputs(parser, several=True)


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.analysis.study.methods import paragraph
    from ivt_stream.analysis.study.study import settled

    batch = inputs.Batch(inputs.study_paths(args))
    sessions = settled(report.measure_all(batch, settings, lambda each: each.facts), settings)
    evaluate.show(paragraph([facts for facts in sessions if facts.trial_count]))
    return batch.finish()
