"""A paragraph for a methods section, from the settings and the quality of real sessions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import isinf
from statistics import fmean, stdev

from ivt_stream import __version__
from ivt_stream.analysis.study.sessions import Facts
from ivt_stream.config import FilterSettings
from ivt_stream.precision import Tally

_EYES = {
    "average": "the mean of both eyes, or one eye where the other was lost",
    "strict_average": "the mean of both eyes, and only samples that had both",
    "left": "the left eye",
    "right": "the right eye",
}

#: The sentences give these settings in words. Any other is named if it was changed.
_IN_WORDS = {
    "preset",
    "early_onsets",
    "eye",
    "gap_fill",
    "gap_fill_max_ms",
    "smoothing",
    "smooth_window_samples",
    "window",
    "fixed_window_samples",
    "threshold",
    "adaptive_threshold",
    "adaptive_noise_factor",
    "adaptive_window_ms",
    "merge_close_fixations",
    "merge_fix_max_gap_ms",
    "merge_fix_max_angle_deg",
    "discard_short_fixations",
    "min_fixation_duration_ms",
    "max_latency_ms",
}


def paragraph(sessions: Sequence[Facts]) -> str:
    return " ".join([*_recording(sessions), *_filters(sessions), *_quality(sessions)])


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def _either(texts: Iterable[str]) -> str:
    """What all sessions share, or each variant with the number of sessions that have it."""
    counts = Counter(texts)
    if len(counts) == 1:
        return next(iter(counts))
    return " or ".join(f"{text} ({_count(n, 'session')})" for text, n in counts.most_common())


def _recording(sessions: Sequence[Facts]) -> Iterable[str]:
    participants = _count(len({facts.participant for facts in sessions}), "participant")
    rates = _either(f"{_nominal(facts.setup.rate_hz)} Hz" for facts in sessions)
    yield (
        f"Gaze of {participants} was recorded in {_count(len(sessions), 'session')} at {rates} "
        f"with {_either(facts.tracker or '[the eye tracker]' for facts in sessions)}, "
        f"on {_either(map(_screen, sessions))}."
    )
    minutes = sum(facts.duration_ms for facts in sessions) / 60_000
    if not all(facts.has_trials for facts in sessions):
        yield f"The recordings lasted {minutes:,.1f} minutes in all."
        return
    trials = _count(sum(facts.trial_count for facts in sessions), "trial")
    incomplete = sum(facts.incomplete_count for facts in sessions)
    share = f", {incomplete:,} of them incomplete," if incomplete else ""
    yield f"The data had {trials}{share} with a total length of {minutes:,.1f} minutes."


def _nominal(rate_hz: float) -> int:
    """A rate that is measured from a file is a little off the tracker's own, a multiple of ten."""
    nearest = round(rate_hz / 10) * 10
    return nearest if abs(nearest - rate_hz) < 0.01 * rate_hz else round(rate_hz)


def _screen(facts: Facts) -> str:
    screen, sizes = facts.setup.screen, []
    if screen.width_mm and screen.height_mm:
        sizes.append(f"{screen.width_mm:.0f} × {screen.height_mm:.0f} mm")
    if screen.width_px and screen.height_px:
        sizes.append(f"{screen.width_px} × {screen.height_px} pixels")
    return f"a screen of {' and '.join(sizes) or '[its size]'}"


def _filters(sessions: Sequence[Facts]) -> Iterable[str]:
    yield (
        f"Fixations and saccades were detected with ivt-stream {__version__}, which uses a "
        "velocity-threshold (I-VT) filter based on Olsen (2012)."
    )
    counts = Counter(" ".join(_filter(facts)) for facts in sessions)
    for text, count in counts.most_common():
        yield text if len(counts) == 1 else f"For {_count(count, 'session')}: {text}"


def _filter(facts: Facts) -> Iterable[str]:
    settings, channels = facts.settings, facts.setup.channels
    eye = settings.eye if channels.left and channels.right else "left" if channels.left else "right"
    yield f"The filter used the preset {settings.preset}, and {_EYES[eye]}."
    if not channels.distance_measured and settings.distance_mm:
        yield f"The viewing distance was taken to be {settings.distance_mm:g} mm."
    if settings.gap_fill:
        yield f"Gaps shorter than {settings.gap_fill_max_ms:g} ms were filled linearly."
    if settings.smoothing != "none":
        kind = "median" if settings.smoothing.startswith("median") else "average"
        yield f"Gaze was smoothed with a moving {kind} of {settings.smooth_window_samples} samples."
    samples = settings.fixed_window_samples
    window = f"{samples} samples" if samples else f"{settings.window:g} ms"
    if settings.adaptive_threshold:
        yield (
            "The threshold for saccades followed the noise. It combined "
            f"{settings.adaptive_noise_factor:g} standard deviations of the recent velocity, "
            f"measured over {settings.adaptive_window_ms:g} ms, with a floor of "
            f"{settings.threshold:g}°/s."
        )
    else:
        yield (
            f"Velocity was measured over {window}, and samples at or above "
            f"{settings.threshold:g}°/s were classified as saccades."
        )
    if settings.merge_close_fixations:
        bound = settings.max_latency_ms
        yield (
            f"Fixations less than {settings.merge_fix_max_gap_ms:g} ms and at most "
            f"{settings.merge_fix_max_angle_deg:g}° apart were merged"
            + ("." if isinf(bound) else f", which was decided within {bound:g} ms.")
        )
    if settings.discard_short_fixations:
        yield f"Fixations shorter than {settings.min_fixation_duration_ms:g} ms were discarded."
    usual = FilterSettings(preset=settings.preset).filter_values()
    changed = [
        f"{name} = {str(value).lower()}"
        for name, value in settings.filter_values().items()
        if value != usual[name] and name not in _IN_WORDS
    ]
    if changed:
        yield f"These settings also differed from the preset: {', '.join(changed)}."


def _quality(sessions: Sequence[Facts]) -> Iterable[str]:
    """Each participant counts once, however many sessions they had."""
    tallies, accuracies = defaultdict[str, Tally](Tally), defaultdict[str, list[float]](list)
    for facts in sessions:
        tallies[facts.participant] += facts.quality
        accuracies[facts.participant] += facts.accuracies_deg

    def summary(values: Iterable[float | None], write: Callable[[float], str]) -> str | None:
        known = [value for value in values if value is not None]
        if not known:
            return None
        text = write(fmean(known))
        if len(known) > 1:
            text += (
                f" on average across participants (SD {write(stdev(known))}, "
                f"range {write(min(known))} to {write(max(known))})"
            )
        if len(known) < len(tallies):
            text += f", for the {_count(len(known), 'participant')} with this measure"
        return text

    if loss := summary((each.loss for each in tallies.values()), "{:.1%}".format):
        yield f"Data loss, the share of samples that were missing or had neither eye, was {loss}."
    if precision := summary((each.precision_deg for each in tallies.values()), "{:.3f}°".format):
        yield (
            "Precision, the root mean square of each eye's sample-to-sample distances within "
            f"fixations, was {precision}."
        )
    if accuracy := summary((fmean(each) for each in accuracies.values() if each), "{:.2f}°".format):
        yield f"Accuracy, from the latest validation before each trial, was {accuracy}."
    else:
        yield "[The recordings hold no validation for these data, so add the accuracy yourself.]"
