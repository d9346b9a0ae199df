"""The checks of some seconds of samples."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from ivt_stream.doctor.findings import Finding
from ivt_stream.samples import Samples

MAX_RATE_ERROR, MAX_MISSING, MAX_WITHOUT_EYES = 0.05, 0.01, 0.2
#: The slowest of Tobii's trackers take about 70 ms from the picture to the sample.
MAX_DELIVERY_MS = 100.0
#: Less than a third of a frame at 60 Hz.
MAX_LATENCY_MS = 5.0

_BUSY = (
    "Close other programs, plug a laptop in, and choose the power plan for high performance.\n"
    "Then run this check again."
)
_CABLE = (
    "Plug the tracker straight into the computer, without a hub, and try another port or cable.\n"
    "Close other programs that use the tracker."
)


def of_samples(samples: Samples, rate_hz: float) -> Iterator[Finding]:
    span_s = int(np.ptp(samples["time_us"])) / 1e6 if len(samples) else 0.0
    if not span_s:
        advice = f"Check that Tobii Pro Eye Tracker Manager shows gaze.\n{_CABLE}"
        yield Finding("Samples", "the tracker sent none", False, advice)
        return
    true_hz = (len(samples) - 1) / span_s
    yield Finding(
        "True rate",
        f"{true_hz:.1f} Hz over {span_s:.1f} s; the tracker is set to {rate_hz:g} Hz",
        abs(true_hz / rate_hz - 1) <= MAX_RATE_ERROR,
        _CABLE,
    )
    steps = np.round(np.diff(samples["device_us"]) * rate_hz / 1e6)
    missing = int(np.maximum(steps - 1, 0).sum())
    expected = len(samples) + missing
    yield Finding(
        "Loss on the way",
        f"{missing} of {expected} samples did not arrive",
        missing <= MAX_MISSING * expected,
        _CABLE,
    )
    left, right = (np.isnan(samples[side]["gaze_x_mm"]) for side in ("left", "right"))
    yield Finding(
        "Loss of the eyes",
        f"both in {(left & right).mean():.0%} of the samples, the left in {left.mean():.0%}, "
        f"the right in {right.mean():.0%}",
        bool(max(left.mean(), right.mean()) <= MAX_WITHOUT_EYES),
        "Sit about 65 cm from the tracker, and look at the screen during the check.\n"
        "Keep sunlight off the face and the tracker, and clean any glasses.",
    )
    with_openness = np.isfinite(samples["left"]["openness_mm"])
    with_openness |= np.isfinite(samples["right"]["openness_mm"])
    without = "none; not every model has it, and blinks are then found from lost gaze"
    share = f"in {with_openness.mean():.0%} of the samples"
    yield Finding("Eye openness", share if with_openness.any() else without)


def of_delivery(ages_ms: NDArray[np.float64]) -> Finding:
    """From each sample's own time until the binding handed it over."""
    median_ms = float(np.median(ages_ms))
    return Finding(
        "From the tracker to this program",
        _spread(ages_ms),
        -1 <= median_ms <= MAX_DELIVERY_MS,
        "The samples come late, or the tracker's clock is not in step with this computer's.\n"
        "Markers may then be misplaced. Restart the tracker, and run this check again.",
    )


def of_latency(
    samples: Samples, arrivals_s: NDArray[np.float64], received_s: Mapping[int, float]
) -> Finding:
    name = "Latency from callback to subscriber"
    both = zip(samples["time_us"].tolist(), arrivals_s.tolist(), strict=True)
    delays_ms = np.array([received_s[t] - at_s for t, at_s in both if t in received_s]) * 1000
    if not len(delays_ms):
        advice = "Allow Python to use connections within this computer, in firewall and antivirus."
        return Finding(name, "no sample reached the subscriber", False, advice)
    good = bool(np.percentile(delays_ms, 99) <= MAX_LATENCY_MS)
    return Finding(name, f"{_spread(delays_ms)}, over {len(delays_ms)} samples", good, _BUSY)


def _spread(times_ms: NDArray[np.float64]) -> str:
    median, high = np.percentile(times_ms, [50, 99])
    return f"median {median:.2f} ms, 99th percentile {high:.2f} ms"
