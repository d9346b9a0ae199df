"""The order of events, without a broker."""

import random

import pytest

from ivt_stream.client import ordering
from ivt_stream.client.inbox import Inbox
from ivt_stream.client.ordering import Order
from ivt_stream.messages.events import EventsLost, FixationStart, Marker
from ivt_stream.messages.state import Status


def event(seq):
    return Marker(seq, "text", "client", decided_us=seq, seq=seq)


def status(next_seq, state="streaming"):
    return Status(state, None, next_seq, False, False, (), {})


@pytest.mark.parametrize("seed", range(20))
def test_loss_duplicates_and_disorder_give_each_event_once_in_order(seed, monkeypatch):
    monkeypatch.setattr(ordering, "MAX_HELD", 40)
    rng, order, got, now_s = random.Random(seed), Order("main", "run", 0), [], 0.0
    on_the_way = list(range(1500))
    while on_the_way or not order.complete:
        now_s += 0.01
        if on_the_way and rng.random() < 0.9:
            seq = on_the_way.pop(rng.randrange(min(3, len(on_the_way))))
            for _ in range(rng.choice([0, 1, 1, 1, 1, 2])):
                got += order.add(event(seq), now_s)
        if not on_the_way:
            order.status(status(1500), True, now_s)
        if hole := order.wanted(now_s):
            on_the_way += range(hole[0], hole[1] + 1)
    assert [e.seq for e in got] == list(range(1500))


def test_joining_begins_at_the_first_live_message():
    order = Order("main", "run", 90, joining=True)
    assert order.add(event(5), 0) == [] and order.add(event(100), 0) == [event(100)]
    assert order.wanted(1) is None


def test_a_hole_is_given_up_soon_if_the_service_is_heard_and_late_if_it_is_away():
    order = Order("main", "run", 0)
    assert order.add(event(2), 1000) == [] and order.wanted(1000) == (0, 1)
    assert not order.overdue(1100) and order.overdue(1121)
    for now_s in range(1100, 1111):
        assert not order.overdue(now_s - 0.1)
        order.status(status(5), True, now_s)
    assert order.overdue(1111)
    first, held, last = order.give_up(1111)
    assert (first.from_seq, first.to_seq, held, last.from_seq, last.to_seq) == (
        0,
        1,
        event(2),
        3,
        4,
    )


def test_events_that_the_service_no_longer_has_are_skipped():
    order = Order("main", "run", 0)
    order.add(event(3), 0), order.add(event(10), 0)
    lost = EventsLost(0, 9, decided_us=0, seq=9)
    assert order.add(lost, 0) == [lost, event(10)] and order.complete


def test_a_run_that_ended_before_we_came_is_not_reported_as_lost():
    order = Order("main", "run", 0)
    order.status(status(50, "finished"), False, 0)
    assert order.give_up(20) == []


def test_a_subscriber_that_was_cut_off_is_told_that_it_may_lack_the_end():
    order = Order("main", "run", 0)
    order.add(event(0), 0)
    order.cut_off()
    (lost,) = order.end(1)
    assert (lost.from_seq, lost.end_unknown, lost.run_id) == (1, True, "run")
    assert order.end(2) == [] and order.add(event(1), 3) == [event(1)]


@pytest.mark.parametrize("state, live", [("finished", False), ("streaming", True)])
def test_one_that_has_heard_the_run_again_is_not(state, live):
    order = Order("main", "run", 0)
    order.add(event(0), 0)
    order.cut_off()
    order.status(status(1, state), live, 1)
    assert order.end(2) == []


def test_a_start_that_waited_is_late():
    inbox, start = Inbox(), FixationStart(1, 0, *[None] * 6, decided_us=0)
    inbox.put(start, float("inf")), inbox.put(start, float("-inf"))
    assert [inbox.take().late, inbox.take().late] == [False, True]
