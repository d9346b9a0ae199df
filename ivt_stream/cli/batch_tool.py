"""The flags that let a command written for tobii-ivt-filter run as `ivt-stream classify`."""

import argparse

from ivt_stream.errors import UserError

_SWITCHES = {
    "--with-events": "write the events beside --output, as NAME_events.tsv",
    "--evaluate": "also print what ivt-stream evaluate would",
    "--exclude-calibration": "with --evaluate, leave Pro Lab's calibration unscored",
    "--classify": "accepted; this command always classifies",
    "--no-plot": "accepted; this command never plots",
}

#: Its options that we lack, each with the values that ask for what we do anyway.
_LACKING = {
    "--coordinate-rounding": ("none",),
    "--discard-fixation-target": ("Unclassified",),
    "--near-threshold-strategy": ("inverse",),
    "--post-smoothing-ms": ("0", "1", "0.0", "1.0"),
    "--sampling-rate-method": ("all_samples",),
    "--confident-switch-method": (),
    "--merge-fix-max-gap-velocity-deg-per-sec": (),
    "--near-threshold-band-lower": (),
    "--near-threshold-band-upper": (),
}
_LACKING_SWITCHES = (
    "--allow-asymmetric-window",
    "--asymmetric-neighbor-window",
    "--average-fallback-single-eye",
    "--average-window-impute-neighbor",
    "--average-window-single-eye",
    "--fixed-window-edge-fallback",
    "--near-threshold-neighbor-check",
    "--near-threshold-require-same-side",
    "--no-fallback-valid-samples",
    "--post-smoothing-no-context",
    "--post-smoothing-no-sample-col",
    "--sample-symmetric-window",
    "--symmetric-round-window",
    "--use-fixed-dt",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("For commands written for tobii-ivt-filter")
    for flag, text in _SWITCHES.items():
        group.add_argument(flag, action="store_true", help=text)
    group.add_argument(
        "--eye-jump-threshold",
        dest="eye_jump_threshold_mm",
        default=argparse.SUPPRESS,
        metavar="X",
        help="the same as --eye-jump-threshold-mm",
    )
    for flag in _LACKING:
        group.add_argument(flag, dest=flag, help=argparse.SUPPRESS)
    for flag in _LACKING_SWITCHES:
        group.add_argument(flag, dest=flag, action="store_const", const="", help=argparse.SUPPRESS)


def check(args: argparse.Namespace) -> None:
    """An option that would change that tool's result is refused, never ignored."""
    for flag in (*_LACKING, *_LACKING_SWITCHES):
        if (value := getattr(args, flag)) not in (None, *_LACKING.get(flag, ())):
            raise UserError(
                f"{f'{flag} {value}'.strip()} is an option of tobii-ivt-filter that ivt-stream "
                "lacks; leave it out, and see docs/moving-over.md for what to use instead"
            )
    if args.exclude_calibration and not args.evaluate:
        raise UserError("--exclude-calibration acts on the scores alone; add --evaluate")
