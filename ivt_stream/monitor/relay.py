"""From the broker's messages to the frames that pages ask for.

A page asks, gets one frame with all that is new to it, and asks again. Nothing is queued for a
page, so a frozen one costs no memory, and it wakes to the present rather than to a backlog.
"""

from typing import Any

from msgspec import Struct

from ivt_stream.client.client import MAX_STREAMS
from ivt_stream.messages.base import Message
from ivt_stream.messages.control import Aois
from ivt_stream.monitor.stream import Run, Stream

#: Seconds between frames: for a stream that moves, for the overview, and for anything else.
_LIVE_S, _OVERVIEW_S, _IDLE_S = 1 / 30, 0.1, 0.25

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
        self._aois: Aois | None = None
        self._gaze_count = self._event_count = 0
        self._summary_due_s = 0.0

    def period_s(self, ask: Ask) -> float:
        if ask.hidden:
            return _IDLE_S
        if ask.watch is None:
            return _OVERVIEW_S
        stream = self._relay.streams.get(ask.watch)
        moving = stream and stream.status and stream.status.state == "streaming"
        return _LIVE_S if moving else _IDLE_S

    def frame(self, ask: Ask, now_s: float) -> dict[str, Any]:
        frame: dict[str, Any] = {}
        streams = self._relay.streams
        stream = None if ask.watch is None else streams.get(ask.watch)
        if stream is None or stream.run is not self._run or now_s >= self._summary_due_s:
            self._summary_due_s = now_s + _SUMMARY_S
            frame["streams"] = [each.summary(now_s) for each in streams.values()]
            frame["full"] = len(streams) >= MAX_STREAMS
        if stream is None:
            self._run = None
        else:
            frame["feed"] = self._feed(stream)
        return frame

    def _feed(self, stream: Stream) -> dict[str, Any]:
        run = stream.run
        feed: dict[str, Any] = {"name": stream.name, "run_id": run.id, "fixation": run.fixation}
        if run is not self._run or stream.aois is not self._aois:
            self._aois = stream.aois
            feed["aois"] = self._aois.aois if self._aois else []
        if run is not self._run:
            self._run = run
            self._gaze_count = self._event_count = 0
        feed["gaze"] = run.gaze.since(self._gaze_count)
        feed["events"] = run.events.since(self._event_count)
        self._gaze_count, self._event_count = run.gaze.count, run.events.count
        return feed
