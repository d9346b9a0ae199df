import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ivt_stream.client import Client
from ivt_stream.loop import cancel
from ivt_stream.messages.events import EventsLost, Marker
from ivt_stream.messages.state import Status
from ivt_stream.mqtt.address import Address
from ivt_stream.mqtt.history import History
from ivt_stream.mqtt.publisher import Publisher


@given(st.integers(1, 300), st.integers(0, 900))
def test_it_holds_the_newest_and_little_more(limit, count):
    history = History(limit)
    for seq in range(count):
        history.append(b"%d" % seq)
    kept = range(history.first_seq, history.next_seq)
    assert min(limit, count) <= len(kept) < limit + 100 and history.next_seq == count
    assert [history[seq] for seq in reversed(kept)] == [b"%d" % seq for seq in reversed(kept)]
    with pytest.raises(IndexError):
        history[history.first_seq - 1]


async def test_what_an_outage_pushes_out_is_counted_and_announced(mosquitto):
    publisher = Publisher(Address("127.0.0.1", mosquitto.port), "main", "run", 100)
    for number in range(250):
        publisher.stamp(marker := Marker(number, "text", "client", decided_us=number, seq=number))
        publisher.event(marker)
    async with Client(mosquitto.url) as client:
        await publisher.connect(0)
        publisher.status(Status("streaming", None, None, False, False, (), {}))
        running = asyncio.create_task(publisher.run())
        lost, *rest = [await anext(client) for _ in range(101)]
        await cancel(running)
    assert isinstance(lost, EventsLost) and (lost.from_seq, lost.to_seq) == (0, 149)
    assert [event.time_us for event in rest] == list(range(150, 250))
    assert publisher.counters["events_lost"] == 150
