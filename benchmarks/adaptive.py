"""The preset `adaptive` against twelve coders, beside I2MC, and on simulated gaze."""

import os
from pathlib import Path

import numpy as np

from benchmarks.engine import least_seconds
from benchmarks.engine_peers import ask, i2mc_fixations
from benchmarks.report import Row, main
from ivt_stream.engine import FilterSettings, Label
from ivt_stream.sources.simulation import simulate
from tools.support.coded import (
    CODED_DISTANCE_MM,
    CODED_HZ,
    f1,
    f1_of,
    fixations_us,
    messages_of,
    read_trials,
    spans_us,
)

ADAPTIVE = FilterSettings(preset="adaptive")
CODED_SCREEN_MM = (509, 286)


def _i2mc(trials):
    """Its F1 and its CPU time, or None."""
    answer = ask(
        i2mc_fixations,
        np.concatenate([trial.points_mm for trial in trials]),
        trial_lengths=[len(trial.samples) for trial in trials],
        rate_hz=CODED_HZ,
        screen_mm=CODED_SCREEN_MM,
        distance_mm=CODED_DISTANCE_MM,
    )
    if answer is None:
        return None
    pairs = zip(trials, answer[0], strict=True)
    return f1((trial.fixations_us, np.multiply(found, 1000)) for trial, found in pairs), answer[1]


def _coded_rows(name, trials, with_peer):
    held_out = trials[1::2]
    score, peer = f1_of(held_out, ADAPTIVE), _i2mc(held_out) if with_peer else None
    beside = f"default preset: {f1_of(held_out, None):.3f}; I2MC: "
    beside += f"{peer[0]:.3f}" if peer else "not run"
    what = f"`adaptive`, fixation F1, {len(held_out)} held-out {name} trials"
    yield Row(what, f"{score:.3f}", beside, "0.93", bool(score >= 0.93))
    for every in (2, 5):
        score, what = f1_of(held_out, ADAPTIVE, every), f"the same at {CODED_HZ // every} Hz"
        beside = f"default preset: {f1_of(held_out, None, every):.3f}"
        yield Row(what, f"{score:.3f}", beside, "0.93", bool(score >= 0.93))
    yield Row("the trials that the constants were chosen on", f"{f1_of(trials[::2], ADAPTIVE):.3f}")
    if peer:
        seconds = least_seconds(
            list, lambda _: [messages_of(t.setup, t.samples, ADAPTIVE) for t in held_out]
        )
        ratio, beside = peer[1] / seconds, f"I2MC: {peer[1]:.1f} s"
        ours = f"{seconds * 1000:.1f} ms, {ratio:.0f} times as fast"
        yield Row(
            f"`adaptive`, time for the held-out {name} trials",
            ours,
            beside,
            "100 times",
            ratio >= 100,
        )


def _simulated_row(rate_hz, noise_deg):
    simulated = simulate(60, rate_hz, seed=31, noise_deg=noise_deg)
    true = spans_us(simulated.samples["time_us"], simulated.labels == Label.Fixation)
    ours, default = (
        f1([(true, fixations_us(simulated.setup, simulated.samples, settings))])
        for settings in (ADAPTIVE, None)
    )
    what = f"`adaptive`, fixation F1, simulated, {rate_hz} Hz, noise {noise_deg}°"
    return Row(what, f"{ours:.3f}", f"default preset: {default:.3f}", "0.93", bool(ours >= 0.93))


def measure(quick):
    if root := os.environ.get("IVT_RECORDINGS"):
        yield from _coded_rows("adult", read_trials(Path(root, "coded")), with_peer=not quick)
        infants = read_trials(Path(root, "infants"))
        yield from _coded_rows("infant", infants[:8] if quick else infants, with_peer=True)
    else:
        yield Row("`adaptive` against coders", "not run: set IVT_RECORDINGS")
    for rate_hz in (60, 300, 1200):
        for noise_deg in (0.02, 0.6):
            yield _simulated_row(rate_hz, noise_deg)


if __name__ == "__main__":
    main(measure)
