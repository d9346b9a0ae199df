"""How soon starts come, how many are wrong, and how well blinks are found. All times are stream
time, so no figure depends on the machine. Public recordings are found through IVT_RECORDINGS."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.engine_peers import ask, pygaze_starts
from benchmarks.report import Row, main
from ivt_stream.messages.events import (
    BlinkEnd,
    FixationEnd,
    FixationStart,
    SaccadeEnd,
    SaccadeStart,
)
from ivt_stream.sources.simulation import simulate
from tools.support import coded
from tools.support.blink_rules import blinks_in_whole_array, errors_us
from tools.support.coded import found, messages_of


def _score_pygaze(trials):
    score = coded.StartScore()
    for trial in trials:
        # PyGaze measures the noise during its calibration. Here it gets that of the fixations.
        steps = np.diff(trial.points_mm, axis=0)[trial.resting[1:] & trial.resting[:-1]]
        noise_mm = np.sqrt(np.nanmean(steps**2, axis=0)).tolist()
        geometry = {"rate_hz": coded.CODED_HZ, "distance_mm": coded.CODED_DISTANCE_MM}
        if starts := ask(pygaze_starts, trial.points_mm, noise_mm=noise_mm, **geometry):
            score.add(coded.runs(trial.resting), trial.points_mm, *starts)
    return score


def _found_text(delays):
    if not delays:
        return "not run"
    share, delay_ms = found(delays)
    return f"{round(share * len(delays))}/{len(delays)} at {delay_ms:.1f} ms"


def _coded_rows(name, trials):
    score, pygaze = coded.score_starts(trials), _score_pygaze(trials)
    for kind, least, most_ms in (("fixations", 0.98, 10), ("saccades", 0.97, 17)):
        share, delay_ms = found(getattr(score, kind))
        yield Row(
            f"starts on {name}: {kind} found, median delay",
            _found_text(getattr(score, kind)),
            f"PyGaze: {_found_text(getattr(pygaze, kind))}",
            f"{least:.0%} within {most_ms} ms",
            bool(share >= least and delay_ms < most_ms),
        )
    what, beside = (
        f"starts on {name}: false saccades",
        pygaze.false if pygaze.saccades else "not run",
    )
    yield Row(what, str(score.false), f"PyGaze: {beside}", "at most 7", score.false <= 7)


def _delay_rows(source, runs):
    """Delays count from the final event's own start."""
    for name, start_kind, end_kind in (
        ("fixation", FixationStart, FixationEnd),
        ("saccade", SaccadeStart, SaccadeEnd),
    ):
        delays, over, ends = [], 0, 0
        for messages in runs:
            starts = {m.id: m for m in messages if type(m) is start_kind}
            for end in (m for m in messages if type(m) is end_kind):
                if end_kind is FixationEnd or (
                    (end.amplitude_deg or 0) > 1 and not end.touches_gap
                ):
                    ends += 1
                    if start := starts.get(end.id):
                        delays.append((start.decided_us - end.start_us) / 1000)
                        over += start.decided_us > end.end_us
        median, p95 = np.percentile(delays, [50, 95])
        retracted = coded.retracted_share(runs, start_kind)
        ours = (
            f"{len(delays) / ends:.0%} have one, median {median:.0f} ms, p95 {p95:.0f} ms, "
            f"{over / len(delays):.0%} after the end, {retracted:.0%} retracted"
        )
        target = ("under 15 % retracted", retracted < 0.15) if end_kind is FixationEnd else ()
        yield Row(f"{source}: `{name}_start`", ours, "", *target)


def _blinks_us(setup, samples):
    return [(m.start_us, m.end_us) for m in messages_of(setup, samples) if type(m) is BlinkEnd]


def _simulated_blink_row(rate_hz, seconds):
    simulated = simulate(seconds, rate_hz, seed=12, blinks_per_minute=20)
    true = [(blink.start_s * 1e6, blink.end_s * 1e6) for blink in simulated.blinks]
    errors = np.abs(errors_us(true, _blinks_us(simulated.setup, simulated.samples))).max(axis=1)
    close = np.sum(errors <= 2e6 / rate_hz) / len(true)
    ours = (
        f"{len(errors)}/{len(true)} found, {close:.0%} with both ends within two samples, "
        f"p95 of the worse end {np.percentile(errors, 95) / 1000:.1f} ms"
    )
    return Row(f"blinks, simulated, {rate_hz} Hz", ours, "", "95 %", bool(close >= 0.95))


def _recorded_blink_row(path):
    setup, samples = next(coded.read_recording(path))
    true, ours = blinks_in_whole_array(samples), _blinks_us(setup, samples)
    errors_ms = np.abs(errors_us(true, ours)) / 1000
    start_ms, end_ms = np.median(errors_ms, axis=0)
    text = f"{len(ours)} blinks; median errors {start_ms:.0f} and {end_ms:.0f} ms"
    beside = f"the rules on the whole array: {len(true)}, of which {len(errors_ms)} are found"
    return Row(f"blinks, `{path.stem}`", text, beside)


def _recorded_rows(root):
    adults = coded.read_trials(root / "coded")
    yield from _coded_rows("all adult trials", adults)
    yield from _coded_rows("the second half of them", adults[1::2])
    for name, trials in (("adult", adults), ("infant", coded.read_trials(root / "infants"))):
        yield from _delay_rows(f"{name} trials", [messages_of(t.setup, t.samples) for t in trials])
    by_rate = defaultdict(list)
    for _, setup, samples in coded.read_recordings(root / "prolab"):
        by_rate[round(setup.rate_hz, -1)].append(messages_of(setup, samples))
    for rate_hz, runs in sorted(by_rate.items()):
        yield from _delay_rows(f"Pro Lab, {rate_hz:.0f} Hz", runs)
    yield _recorded_blink_row(root / "dialects" / "blinks_120hz.tsv")


def measure(quick):
    if root := os.environ.get("IVT_RECORDINGS"):
        yield from _recorded_rows(Path(root))
    else:
        yield Row("starts and blinks in public recordings", "not run: set IVT_RECORDINGS")
    seconds = 120 if quick else 600
    for rate_hz in (60, 1200):
        simulated = simulate(seconds, rate_hz, seed=11)
        runs = [messages_of(simulated.setup, simulated.samples)]
        yield from _delay_rows(f"simulated, {rate_hz} Hz", runs)
    for rate_hz in (60, 120, 300, 600, 1200):
        yield _simulated_blink_row(rate_hz, seconds)


if __name__ == "__main__":
    main(measure)
