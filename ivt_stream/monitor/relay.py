"""From the broker's messages to the frames that pages ask for.

A page asks, gets one frame with all that is new to it, and asks again. Nothing is queued for a
page, so a frozen one costs no memory, and it wakes to the present rather than to a backlog.
"""

from math import inf
from typing import Any

from msgspec import Struct

from ivt_stream.client.connection import MAX_STREAMS
from ivt_stream.messages.base import Message
from ivt_stream.monitor.run import Run
from ivt_stream.monitor.stream import Stream

#: Seconds between frames: for a stream that moves, for the overview, and for anything else.
LIVE_S, _OVERVIEW_S, _IDLE_S = 1 / 30, 0.1, 0.25

#: A page that shows one stream gets the summaries of all this often.
_SUMMARY_S = 0.2


class Ask(Struct, frozen=True):
    """`watch` is None for the overview. `hidden` says that the tab is not being looked at."""

    watch: str | None = None
    hidden: bool = False


class Relay:
    """The streams by name. The client limits their number."""

    def __init__(self) -> None:
        self.streams: dict[str, Stream] = {}

    def take(self, message: Message, now_s: float) -> None:
        if message.stream not in self.streams:
            self.streams[message.stream] = Stream(message.stream)
        self.streams[message.stream].take(message, now_s)


class Viewer:
    """One page's place in the relay."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._run: Run | None = None
        #: How much of the run's gaze, events, areas and trials the page has had.
        self._had: dict[str, int] = {}
        #: When the page was last told how every stream stands.
        self.summarised_s = -inf

    def period_s(self, ask: Ask) -> float:
        if ask.hidden:
            return _IDLE_S
        if ask.watch is None:
            return _OVERVIEW_S
        stream = self._relay.streams.get(ask.watch)
        moving = stream and stream.run.status and stream.run.status.state == "streaming"
        return LIVE_S if moving else _IDLE_S

    def frame(self, ask: Ask, now_s: float) -> dict[str, Any]:
        frame: dict[str, Any] = {}
        streams = self._relay.streams
        stream = None if ask.watch is None else streams.get(ask.watch)
        if stream is None or stream.run is not self._run or now_s >= self.summarised_s + _SUMMARY_S:
            self.summarised_s = now_s
            frame["streams"] = [
                each.summary(now_s) | ({"study": each.run.study} if each is stream else {})
                for each in streams.values()
            ]
            frame["full"] = len(streams) >= MAX_STREAMS
        if stream is None:
            self._run = None
        else:
            frame["feed"] = self._feed(stream, now_s)
        return frame

    def _feed(self, stream: Stream, now_s: float) -> dict[str, Any]:
        run = stream.run
        if run is not self._run:
            self._run, self._had = run, {}
        feed: dict[str, Any] = {
            "name": stream.name,
            "run_id": run.id,
            "fixation": run.fixation,
            "head": stream.head(now_s),
            "trials": run.trials.since(self._had.get("trials", 0)),
        }
        self._had["trials"] = run.trials.changes
        for name, log in (("gaze", run.gaze), ("events", run.events), ("areas", run.areas)):
            feed[name] = log.since(self._had.get(name, 0))
            self._had[name] = log.count
        return feed
