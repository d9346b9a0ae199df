"""The client against a service that is late, odd, doubled or dead."""

import asyncio
import json
from time import perf_counter

import pytest
from msgspec.structs import replace

from ivt_stream.client import (
    ALL_STREAMS,
    Client,
    StreamDown,
    UserError,
    connection,
    looking,
    presence,
    samples,
)
from ivt_stream.client.view import View
from ivt_stream.clock import unix_us
from ivt_stream.messages import wire
from ivt_stream.messages.events import FixationStart
from ivt_stream.messages.present import Looking, Sample
from ivt_stream.messages.state import Clock
from tools.support.puppet import Puppet, status, until

RESTING = Looking(0, FixationStart(1, 0, *[0.5] * 6, decided_us=0), ())
MOVING = Looking(0, None, ())


@pytest.fixture
def hasty(monkeypatch):
    """Shortens the waits for a service that will never come."""
    monkeypatch.setattr(connection, "_TICK_S", 0.02)
    monkeypatch.setattr(presence, "GRACE_S", 0.05)
    monkeypatch.setattr(presence, "DEAD_S", 0.2)


@pytest.fixture
async def client(puppet, monkeypatch):
    # A puppet has no heartbeat.
    monkeypatch.setattr(presence, "SILENT_S", 1000)
    async with Client(puppet.url) as client:
        puppet.say(status())
        await until(lambda: client.status)
        yield client
        await client.close(raise_unseen=False)


async def texts(client, count):
    return [getattr(await anext(client), "text", "lost") for _ in range(count)]


async def test_an_unknown_event_is_skipped_and_an_unreadable_one_is_reported(puppet, client):
    head = {"stream": "main", "run_id": "first", "decided_us": 0}
    puppet.write("events/wink", json.dumps(head | {"type": "wink", "seq": 0}).encode())
    for junk in (b"\xff", b"[" * 9999, b"{}", json.dumps(head | {"type": "news"}).encode()):
        puppet.write("events/marker", junk)
    puppet.mark(1)
    puppet.write("events/marker", json.dumps(head | {"type": "marker", "seq": 2}).encode())
    puppet.mark(3)
    assert await texts(client, 3) == ["first 1", "lost", "first 3"]


async def test_two_services_under_one_name_give_no_event_twice(puppet, client):
    for run_id, seq in [("first", 0), ("second", 0), ("first", 1), ("second", 1), ("first", 2)]:
        puppet.run_id = run_id
        puppet.mark(*range(seq + 1))
    assert await texts(client, 5) == ["first 0", "second 0", "first 1", "second 1", "first 2"]


async def test_resuming_a_run_that_has_been_succeeded_tells_of_its_end(puppet):
    async with Client(puppet.url, from_seq=7, run_id="earlier") as client:
        puppet.mark(0)
        lost, first = await anext(client), await anext(client)
    assert (lost.run_id, lost.from_seq, lost.end_unknown) == ("earlier", 7, True)
    assert first.text == "first 0"


async def test_until_finished_waits_for_every_stream(puppet):
    await (other := Puppet(puppet.port, "other", "second")).connect()
    async with Client(puppet.url, ALL_STREAMS, until_finished=True, also="status") as client:
        other.say(status())
        await anext(client)
        puppet.mark(0), puppet.say(status("finished", 1))
        await anext(client), await anext(client)
        assert not client.finished
        other.mark(0), other.say(status("finished", 1))
        assert [message.type async for message in client] == ["marker", "status"]
    other.die()


async def test_until_finished_raises_after_the_last_event_of_a_killed_service(puppet, hasty):
    async with Client(puppet.url, until_finished=True) as client:
        puppet.say(status()), puppet.mark(0), puppet.mark(2)
        await until(lambda: client.inbox)
        puppet.die()
        assert await texts(client, 3) == ["first 0", "lost", "first 2"]
        with pytest.raises(StreamDown, match="did not finish"):
            await anext(client)


@pytest.mark.parametrize("fate", ["no service publishes", "has finished", "has died"])
async def test_every_wait_raises_when_the_service_is_down(puppet, hasty, fate):
    async with Client(puppet.url, "mian" if "no service" in fate else "main") as client:
        if "no service" not in fate:
            puppet.say(status())
            await until(lambda: client.status)
            puppet.die() if "died" in fate else puppet.say(status("finished"))
        for call in (
            client.wait_for_fixation,
            lambda: client.wait_for_fixation("cross", timeout=0),
            lambda: client.mark("text", timeout=1000),
            lambda: client.set_aois([], timeout=1000),
            lambda: client.start_session("p1"),
            lambda: client.start_trial("first"),
            lambda: client.look_at(0.5, 0.5),
            lambda: client.validate(lambda x, y: None),
        ):
            with pytest.raises(StreamDown, match=fate):
                await call()
        assert client.position() is None and not client.live


async def test_looking_that_is_old_or_from_before_a_trial_is_no_answer(puppet, client):
    start = client.start_trial("next", time_us=1)
    waiting = asyncio.create_task(client.wait_for_fixation(timeout=0))
    request = await puppet.asked("start_trial")
    puppet.say(RESTING), puppet.answer(request)
    question = await puppet.asked("looking")
    puppet.say(RESTING, age_s=2), puppet.answer(question)
    while not waiting.done():
        asking = asyncio.create_task(puppet.asked("looking"))
        await asyncio.wait([asking, waiting], return_when=asyncio.FIRST_COMPLETED)
        if not asking.cancel():
            puppet.say(MOVING), puppet.answer(asking.result())
    assert waiting.result() is None and start.accepted
    client.end_trial(time_us=2).cancel()


async def test_a_source_without_samples_is_not_a_participant_who_did_not_look(
    puppet, client, monkeypatch
):
    monkeypatch.setattr(looking, "GRACE_S", 0)
    puppet.say(status("stalled"))
    await until(lambda: client.status.state == "stalled")
    waiting = asyncio.create_task(client.wait_for_fixation(timeout=0))
    question = await puppet.asked("looking")
    puppet.say(RESTING), puppet.answer(question)
    with pytest.raises(StreamDown, match="no samples"):
        await waiting


@pytest.mark.parametrize("then", [MOVING, RESTING], ids=["moving", "resting"])
async def test_a_wait_that_missed_some_samples_never_says_that_nobody_looked(
    puppet, client, monkeypatch, then
):
    clock_s = [perf_counter()]
    monkeypatch.setattr(looking, "perf_counter", lambda: clock_s[0])
    monkeypatch.setattr(wire, "LATE_S", 1000)
    puppet.say(status("stalled"))
    await until(lambda: client.status.state == "stalled")
    waiting = asyncio.create_task(client.wait_for_fixation(timeout=0.5))
    question = await puppet.asked("looking")
    puppet.say(status()), puppet.say(then), puppet.answer(question)
    await until(lambda: client.status.state == "streaming")
    clock_s[0] += 0.5
    if then is RESTING:
        assert await waiting == RESTING.fixation
    else:
        with pytest.raises(StreamDown, match="no samples for a part of the wait"):
            await waiting


async def test_position_is_none_for_a_sample_that_was_held_up_anywhere(puppet, client, monkeypatch):
    monkeypatch.setattr(wire, "LATE_S", 1000)
    monkeypatch.setattr(samples, "FIRST_WAIT_S", 0)
    monkeypatch.setattr(View, "stream_clock", Clock("simulation", 0, unix_us(), 1))
    assert client.position() is None
    await puppet.asked("position")
    fresh = Sample(0, *[0.5] * 8, None, None)
    for held_up, age_s in [
        (fresh, 2000),
        (replace(fresh, time_us=-2 * 10**9), 0),
        (replace(fresh, x_mm=None), 0),
    ]:
        puppet.say(fresh)
        await until(client.position)
        puppet.say(held_up, age_s)
        await until(lambda: client.position() is None)


async def test_requests_are_repeated_in_order_and_never_reach_a_later_run(puppet, client):
    marks = [asyncio.create_task(client.mark(text, 5, timeout=1000)) for text in "abc"]
    a, b, c = [await puppet.asked("marker") for _ in "abc"]
    assert [r.get("after") for r in (a, b, c)] == [None, a["request_id"], b["request_id"]]
    puppet.answer(a)
    while (again := await puppet.asked("marker")).get("after") or again["text"] == "a":
        pass
    assert again == {key: value for key, value in b.items() if key != "after"}
    puppet.run_id = "second"
    puppet.say(status())
    outcomes = await asyncio.gather(*marks, return_exceptions=True)
    assert outcomes[0].accepted and all(isinstance(o, StreamDown) for o in outcomes[1:])
    assert {a["run_id"], b["run_id"], c["run_id"]} == {"first"}


async def test_a_new_run_gets_the_scripts_areas_as_it_last_moved_them(puppet, client):
    async def obey(name, call):
        outcome = asyncio.ensure_future(call)
        puppet.answer(await puppet.asked(name))
        await outcome

    await obey("aois", client.set_aois([{"Name": "dot", "x": 1, "y": 1}]))
    await obey("update_aois", client.update_aois([{"name": "dot", "x": 2}], time_us=1))
    await obey("start_trial", client.start_trial("own", aois=[{"name": "dot"}], time_us=2))
    await obey("update_aois", client.update_aois([{"name": "dot", "x": 9}], time_us=3))
    puppet.run_id = "second"
    puppet.say(status())
    while (again := await puppet.asked("aois"))["run_id"] != "second":
        pass
    puppet.answer(again)
    assert again["aois"] == [{"name": "dot", "x": 2, "y": 1}]
    end = client.end_trial(time_us=4)
    request = await puppet.asked("end_trial")
    puppet.answer(request, "it was meant for an earlier run")
    assert request["run_id"] == "first"
    with pytest.raises(StreamDown, match="earlier run"):
        await end


async def test_a_login_that_may_send_only_markers_still_places_them(puppet, client):
    mark = asyncio.create_task(client.mark("text", timeout=1000))
    await puppet.asked("alive")
    for _ in range(3):
        puppet.say(status())
    puppet.answer(await puppet.asked("marker"))
    assert (await mark).accepted


async def test_a_run_that_passed_while_the_client_was_cut_off_is_reported(puppet, hasty):
    async with Client(puppet.url) as client:
        puppet.mark(0)
        assert await texts(client, 1) == ["first 0"]
        client.script.connection._link.abort()
        puppet.run_id = "second"
        puppet.say(status("finished", 5))
        first = await anext(client)
        puppet.run_id = "third"
        puppet.mark(0)
        second = await anext(client)
    assert (first.run_id, first.from_seq, first.end_unknown) == ("first", 1, True)
    assert (second.run_id, second.from_seq, second.to_seq) == ("second", 0, 4)


async def test_a_refusal_that_nobody_asked_for_is_raised_at_closing(puppet, client):
    moved = client.update_aois([{"name": "dot", "radius": -1}], time_us=1)
    puppet.answer(await puppet.asked("update_aois"), "too small")
    await until(moved.done)
    with pytest.raises(UserError, match=r"earlier update_aois failed.*too small"):
        await client.close()
    with pytest.raises(UserError, match="has been closed"):
        await client.mark("text")


async def test_a_fault_in_the_background_is_raised_to_the_caller(puppet, client, monkeypatch):
    waiting = asyncio.create_task(client.set_aois([], timeout=1000))
    await puppet.asked("aois")
    monkeypatch.setattr(View, "note", lambda *_: 1 / 0)
    puppet.say(status())
    for call in (waiting, anext(client), client.wait_for_fixation()):
        with pytest.raises(ZeroDivisionError):
            await call
