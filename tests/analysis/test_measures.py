from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from ivt_stream.analysis.measures import Error, Measures, Runs, Truth, kappa


def codes(letters):
    """Fixation, Saccade, EyesNotFound, Unclassified, Blink, and a dot for no label."""
    return np.array(["FSEUB.".index(letter) for letter in letters], np.int8)


def tally(true, found, time_us=None):
    time_us = np.arange(len(true)) * 10_000 if time_us is None else np.array(time_us)
    return Truth(codes(true), time_us, 100).score(Runs.of(codes(found)))


def measure(*arguments):
    return Measures.of(tally(*arguments))


def filled(counts):
    return {name: count for name, count in counts.items() if count}


def test_kappa_worked_out():
    # 35 of 50 agree, and by chance (25 * 30 + 25 * 20) / 50**2 = 0.5 would.
    assert kappa(np.array([[20, 5], [10, 15]])) == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert kappa(np.array([[9, 0], [0, 0]])) is None


def test_samples_worked_out():
    samples = measure("FFFFSSFFFF", "FFFSSSFFFU").samples
    assert (samples.count, samples.differ, samples.agreement) == (10, 2, 0.8)
    assert samples.kappa == pytest.approx((0.8 - 0.54) / (1 - 0.54))
    assert list(samples.recall.values()) == [0.75, 1, None, None]


def test_events_worked_out():
    events = measure("FFFFFFSSFFFFFFFFEE", "FFFFFSSSSFFSFFFFFF").events
    # The second fixation is found in two pieces. The later shares 4 of 10 samples with it and
    # 2 of 6 with the gap, so it goes to the fixation, and the gap is missed.
    assert {name: filled(row) for name, row in events.confusion.items()} == {
        "Fixation": {"Fixation": 2},
        "Saccade": {"Saccade": 1},
        "EyesNotFound": {"missed": 1},
        "Unclassified": {},
    }
    assert filled(events.unmatched_found) == {"Fixation": 1, "Saccade": 1}
    assert events.onset_error["Fixation"] == Error(20, pytest.approx(28.2843), 20)
    assert events.offset_error["Fixation"] == Error(5, pytest.approx(21.2132), 15)
    assert events.onset_error["Saccade"] == Error(-10, None, 10)


def test_events_match_whatever_their_label():
    assert filled(measure("SSFFFSS", "SSUUUSS").events.confusion["Fixation"]) == {"Unclassified": 1}


def test_blinks_and_unlabelled_samples_are_not_scored():
    result = measure("FFFBBBBFFF...", "FFFSEESFFFSUS")
    assert (result.samples.count, result.samples.kappa, result.samples.unlabelled) == (6, None, 3)
    assert filled(result.samples.blinks) == {"Saccade": 2, "EyesNotFound": 2}
    assert filled(result.events.blinks) == {"EyesNotFound": 1}
    assert (result.events.count, filled(result.events.unmatched_found)) == (2, {})


@pytest.mark.parametrize(("next_us", "count"), [(50_000, 1), (2_000_000, 2), (0, 2)])
def test_a_long_hole_or_a_jump_back_ends_an_event(next_us, count):
    events = measure("FFFF", "FFFF", [0, 10_000, next_us, next_us + 10_000]).events
    assert (events.count, events.recall) == (count, 1)


def spans(letters):
    runs = (list(run) for _, run in groupby(range(len(letters)), letters.__getitem__))
    return [(letters[run[0]], set(run)) for run in runs]


@given(st.lists(st.tuples(*[st.sampled_from("FFFSSEU")] * 2), min_size=1, max_size=60))
@pytest.mark.slow
def test_against_scikit_learn_and_plain_greedy_matching(pairs):
    true, found = ("".join(side) for side in zip(*pairs, strict=True))
    result = tally(true, found)
    if len(set(true + found)) > 1:
        counts = confusion_matrix(codes(true), codes(found), labels=range(4))
        assert (result.samples[:4] == counts).all()
        assert kappa(result.samples[:4]) == pytest.approx(
            cohen_kappa_score(list(true), list(found))
        )

    expected, left, right = np.zeros((4, 5), int), spans(true), spans(found)
    overlaps = [(a, b) for a in left for b in right if a[1] & b[1]]
    for a, b in sorted(overlaps, key=lambda p: -len(p[0][1] & p[1][1]) / len(p[0][1] | p[1][1])):
        if a in left and b in right:
            left.remove(a)
            right.remove(b)
            expected[tuple(codes(a[0] + b[0]))] += 1
    for letter, _ in left:
        expected[codes(letter), 4] += 1
    assert (result.events[:4] == expected).all()
    assert result.unmatched.sum() == len(right)
