"""Small gaze streams with known answers, and the checks that every stream must pass."""

from itertools import pairwise

import numpy as np

from ivt_stream.engine import Engine, Eye, FilterSettings, Screen, Setup, make_samples
from ivt_stream.messages import events

SCREEN = Screen(500.0, 300.0, 2000, 1200)
CENTRE_X, CENTRE_Y, DISTANCE = 250.0, 150.0, 600.0
LOST = np.nan

#: Each sample is judged by its step from the one before, and nothing is merged or discarded.
BARE = {"preset": "strict", "fixed_window_samples": 2}


def mm(degrees):
    """The screen's x where the eye looks this far to the right."""
    return CENTRE_X + DISTANCE * np.tan(np.radians(degrees))


def path(*pieces):
    """Degrees for each sample, from (count, degrees) and (count, from degrees, to degrees)."""
    return np.concatenate([np.linspace(ends[0], ends[-1], n + 2)[1:-1] for n, *ends in pieces])


def gaze(left, right=None, rate_hz=100.0, start_us=0):
    """Samples from horizontal angles, seen from in front of the screen's centre."""
    left = np.asarray(left, float)
    right = left if right is None else np.asarray(right, float)
    time_us = start_us + np.round(np.arange(len(left)) * 1e6 / rate_hz).astype(np.int64)
    eyes = [Eye(mm(side), CENTRE_Y, CENTRE_X, CENTRE_Y, DISTANCE) for side in (left, right)]
    return make_samples(time_us, *eyes)


def play(engine, *items):
    return [message for item in items for message in engine.feed(item)] + list(engine.flush())


def run(*items, rate_hz=100.0, **settings):
    """Every message, after checking the promises."""
    messages = play(Engine(Setup(rate_hz, SCREEN), FilterSettings(**settings)), *items)
    check_promises(messages)
    return messages


def trace(samples, rate_hz=100.0, setup=None, **settings):
    engine = Engine(setup or Setup(rate_hz, SCREEN), FilterSettings(**settings), trace=True)
    play(engine, samples)
    return engine.take_trace()


def letters(rows):
    """A trace's labels as F, S, G (gap) and U."""
    return "".join("FSGU"[label] for label in rows["label"])


def only(kind, messages):
    return [message for message in messages if isinstance(message, kind)]


def story(messages):
    """The final events as F, S, G and U."""
    return "".join(end.type[0].upper() for end in only(events.End, messages))


def check_promises(messages):
    """Ends tile each timeline, blinks are in order, and each start gets one end or one retract."""
    waiting, used, ended, last, last_blink = {}, set(), set(), None, None
    for message in messages:
        if isinstance(message, events.Start | events.BlinkStart):
            assert message.id not in used, message
            used.add(message.id)
            waiting[message.id] = message.type.removesuffix("_start")
        elif isinstance(message, events.Retract):
            assert waiting.pop(message.id, None), message
            assert (message.reason == "merged") == (message.merged_into is not None), message
        elif isinstance(message, events.End | events.BlinkEnd):
            if message.id in used:
                assert waiting.pop(message.id, None) == message.type.removesuffix("_end"), message
            used.add(message.id)
            assert message.duration_us == message.end_us - message.start_us >= 0, message
            ended.add((message.type, message.id))
        if isinstance(message, events.End):
            assert last is None or message.start_us == last, message
            last = message.end_us
        elif isinstance(message, events.BlinkEnd):
            assert last_blink is None or message.start_us >= last_blink, message
            last_blink = message.end_us
        elif isinstance(message, events.Timeline):
            assert not waiting, message
            assert message.previous_end_us == last, message
            last, last_blink = message.start_us, None
    assert not waiting
    for retract in only(events.Retract, messages):
        assert retract.merged_into is None or ("fixation_end", retract.merged_into) in ended
    for before, after in pairwise(messages):
        assert before.decided_us <= after.decided_us or isinstance(after, events.Timeline), after
