"""Blinks from eye openness and from gaps, and the events that overlap them."""

import numpy as np
import pytest

from ivt_stream.engine import Engine, Setup
from ivt_stream.messages.events import BlinkEnd, BlinkStart, FixationEnd, Retract, SaccadeEnd
from ivt_stream.sources.simulation import simulate
from tools.support.blink_rules import blinks_in_whole_array, errors_us
from tools.support.coded import messages_of, read_recording
from tools.support.streams import LOST, check_promises, gaze, only, path, run, story

OPEN = (100, 10)
BLINK = (5, 10, 0), (3, 0), (10, 0, 10)


def lids(*pieces):
    """Steady gaze at 100 Hz, with this openness."""
    openness_mm = path(*pieces)
    samples = gaze(np.zeros(len(openness_mm)))
    samples["left"]["openness_mm"] = samples["right"]["openness_mm"] = openness_mm
    return samples


def blinks_us(messages):
    return [(blink.start_us, blink.end_us) for blink in only(BlinkEnd, messages)]


def flags(messages):
    return [end.overlaps_blink for end in only(FixationEnd | SaccadeEnd, messages)]


def test_a_blink_in_openness_lies_over_a_fixation_that_goes_on():
    messages = run(lids(OPEN, *BLINK, OPEN))
    (start,), (end,) = only(BlinkStart, messages), only(BlinkEnd, messages)
    assert (end.id, end.start_us, end.end_us, end.method) == (
        start.id,
        987_000,
        1_183_000,
        "openness",
    )
    assert start.decided_us <= 1_040_000
    assert (story(messages), flags(messages)) == ("F", [True])


@pytest.mark.parametrize(
    ("pieces", "count"),
    [
        ([(5, 10, 8), (10, 8, 10)], 1),  # partial
        ([(5, 10, 9.3), (10, 9.3, 10)], 0),  # too shallow
        ([(5, 10, 7), (100, 7), (5, 7, 10)], 0),  # a look downward
        ([*BLINK, (8, 10), *BLINK], 1),
        ([*BLINK, (20, 10), *BLINK], 2),
        ([(5, 10, 2), (3, LOST), (10, 2, 10)], 1),
        ([(5, 10, 2), (15, LOST)], 1),  # it opens unseen
        ([(15, LOST)], 0),
    ],
)
def test_which_dips_are_blinks(pieces, count):
    messages = run(lids(OPEN, *pieces, OPEN))
    assert len(only(BlinkEnd, messages)) == len(only(BlinkStart, messages)) == count


def test_losing_the_wider_eye_is_no_blink():
    samples = lids((300, 10))
    samples["left"]["openness_mm"] = path((100, 14), (20, LOST), (180, 14))
    assert not only(BlinkStart | BlinkEnd, run(samples))


@pytest.mark.parametrize(
    "samples",
    [lids(OPEN, (5, 10, 0), (300, 0), (10, 0, 10), OPEN), gaze(path((30, 0), (90, LOST), (30, 0)))],
)
def test_the_start_is_retracted_when_the_eyes_stay_closed(samples):
    messages = run(samples)
    (start,) = only(BlinkStart, messages)
    assert start.id in [retract.id for retract in only(Retract, messages)]
    assert not only(BlinkEnd, messages)


def test_without_openness_a_blink_is_a_gap_with_the_false_saccades_beside_it():
    samples = gaze(path((30, 0), (4, 0, 5), (15, LOST), (4, 5, 0), (30, 0)))
    messages = run(samples)
    closing, opening = only(SaccadeEnd, messages)
    assert blinks_us(messages) == [(closing.start_us, opening.end_us)]
    assert flags(messages) == [False, True, True, False]
    assert [blink.method for blink in Engine(Setup(100.0)).feed(samples).blinks()] == ["gap"]


def test_a_hole_or_a_loss_with_open_eyes_is_no_blink():
    lost = lids((200, 10))
    lost["left"]["gaze_x_mm"][100:115] = lost["right"]["gaze_x_mm"][100:115] = LOST
    for samples in (lost, np.delete(gaze(np.zeros(200)), slice(100, 115))):
        messages = run(samples)
        assert (story(messages), blinks_us(messages)) == ("FGF", [])


@pytest.mark.parametrize("rate_hz", [60, 120, 300])
def test_simulated_blinks_are_found_within_two_samples(rate_hz):
    simulated = simulate(120, rate_hz, seed=9, blinks_per_minute=25)
    found = blinks_us(messages_of(simulated.setup, simulated.samples))
    true = [(blink.start_s * 1e6, blink.end_s * 1e6) for blink in simulated.blinks]
    is_close = np.abs(errors_us(true, found)).max(axis=1) <= 2e6 / rate_hz
    assert is_close.sum() >= 0.95 * len(true) > 40
    assert len(found) <= len(true)


@pytest.mark.parametrize("openness", [True, False])
@pytest.mark.parametrize("rate_hz", [60, 600])
def test_exactly_the_events_that_overlap_a_blink_say_so(rate_hz, openness):
    simulated = simulate(60, rate_hz, seed=9, blinks_per_minute=25, openness=openness)
    messages = messages_of(simulated.setup, simulated.samples)
    check_promises(messages)
    blinks = blinks_us(messages)
    assert len(blinks) > 15
    assert flags(messages) == [
        any(start_us < end.end_us and end_us > end.start_us for start_us, end_us in blinks)
        for end in only(FixationEnd | SaccadeEnd, messages)
    ]


@pytest.mark.slow
def test_real_blinks_agree_with_the_published_rules_on_the_whole_array(recordings):
    setup, samples = next(read_recording(recordings / "dialects" / "blinks_120hz.tsv"))
    true, found = blinks_in_whole_array(samples), blinks_us(messages_of(setup, samples))
    errors = np.abs(errors_us(true, found))
    assert len(errors) >= 0.9 * max(len(true), len(found)) > 10
    # These blinks are slow and their openness is noisy, so either end may pause on its way.
    assert (np.median(errors, axis=0) <= (35_000, 125_000)).all()
