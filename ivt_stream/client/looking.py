"""Waits until the service says that gaze rests somewhere."""

from math import inf
from time import perf_counter

from ivt_stream.client.calls import check_area
from ivt_stream.client.connection import Connection
from ivt_stream.client.pending import Pending, StreamDown
from ivt_stream.client.presence import GRACE_S
from ivt_stream.client.stream import Stream
from ivt_stream.client.view import View
from ivt_stream.messages import wire
from ivt_stream.messages.events import AoiDwell, FixationStart
from ivt_stream.messages.present import Looking

#: What the service said this long before a call still answers it, so a frame loop cannot flood.
_REUSE_S = 0.02
#: The service is asked again this often, which renews its promise to tell of each change.
_RENEW_S = 1.0
_ANSWER_S, _CHECK_S = 5.0, 0.1


async def wait_for_fixation(
    connection: Connection, area: str | None, timeout: float | None
) -> AoiDwell | FixationStart | None:
    """Either answer rests on a `looking` message that is recent, and that arrived after the
    answer to the script's last change of areas or trial. Without one it asks, or raises."""
    stream, called_s = connection.stream(), perf_counter()
    deadline_s = called_s + (inf if timeout is None else timeout)
    change = stream.last_change
    question: Pending | None = None
    missed_samples = False
    try:
        while True:
            connection.check_open()
            stream.raise_unseen()
            if absence := stream.absence():
                raise StreamDown(absence.cause)
            if question and question.failure and question.run_id in (None, _run_id(stream)):
                question.result()
            now_s, view = perf_counter(), stream.view
            looking = _looking_since(view, change)
            sees = view is not None and view.state not in ("starting", "stalled")
            # A tracker that sends nothing must not pass for a participant who did not look.
            if looking and not sees and now_s >= deadline_s + GRACE_S:
                raise StreamDown(f"the stream {stream.name!r} gets no samples from its source")
            if view and view.state == "stalled" and now_s < deadline_s:
                missed_samples = True
            must_ask = not (looking and question and now_s - question.made_s < _RENEW_S)
            if view and looking and area is not None:
                check_area(stream, area)
            if view and looking and sees:
                found = _resting(looking, area)
                if found or now_s >= deadline_s:
                    if view.sent_s(looking) > max(now_s - wire.LATE_S, called_s - _REUSE_S):
                        if missed_samples and not found:
                            raise StreamDown(
                                f"the stream {stream.name!r} got no samples for a part of the wait"
                            )
                        return found
                    must_ask = True
            if must_ask and (question is None or question.done()):
                question = stream.submit("looking", {}, _ANSWER_S)
            left_s = deadline_s - now_s
            await connection.news(left_s if 0 < left_s < _CHECK_S else _CHECK_S)
    except BaseException:
        if question:
            question.cancel()
        raise


def _run_id(stream: Stream) -> str | None:
    return stream.view.run_id if stream.view else None


def _looking_since(view: View | None, change: Pending | None) -> Looking | None:
    if view is None or view.state in ("finished", "offline"):
        return None
    if change and not change.cancelled() and view.looking_arrived_s < change.settled_s:
        return None
    return view.looking


def _resting(looking: Looking, area: str | None) -> AoiDwell | FixationStart | None:
    if area is None:
        return looking.fixation
    return next((dwell for dwell in looking.dwells if dwell.aoi == area), None)
