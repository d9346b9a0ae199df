"""Whether a stream's service is there, and if not, the words for why."""

from typing import NamedTuple

from ivt_stream.client.ordering import PATIENCE_AWAY_S
from ivt_stream.client.view import View

#: A service that is starting, or renewing its connection, is heard within this time.
GRACE_S = 1.0
#: It sends its status each second. After this much silence, nothing is known about the present.
SILENT_S = 3.0
#: After this much, no call waits for it any longer.
AWAY_S = 15.0
#: A service that has only lost its connection, or its embedded broker, is back by then.
DEAD_S = 8.0


class Absence(NamedTuple):
    cause: str
    #: False while it may be only a short outage.
    gone: bool
    #: True if no run is there that could come back.
    final: bool


class Presence:
    """It counts time in the client's own ticks. So a script that keeps the interpreter to itself
    for a while does not take the messages that it has not read yet for silence."""

    def __init__(self, stream: str, broker: str, start_wait_s: float) -> None:
        self._stream, self._broker = f"the stream {stream!r}", broker
        self._start_wait_s = max(start_wait_s, GRACE_S)
        self._ever_heard = self._ended_abruptly = False
        self._connected_s = 0.0
        self._connected = True
        self.quiet_s = 0.0

    def heard(self, last_will: bool) -> None:
        # The broker sends the will at once if the program has ended, and after a silence if the
        # network has failed or the machine sleeps.
        self._ended_abruptly = last_will and self.quiet_s < SILENT_S - GRACE_S
        self._ever_heard, self.quiet_s = True, 0.0

    def tick(self, step_s: float, connected: bool) -> None:
        self.quiet_s += step_s
        self._connected = connected
        self._connected_s = self._connected_s + step_s if connected else 0.0

    def absence(self, view: View | None) -> Absence | None:
        state = view.state if view else None
        if state == "finished" and self._ever_heard:
            return Absence(f"the run of {self._stream} has finished", True, True)
        if self.quiet_s <= GRACE_S:
            return None
        if not self._ever_heard and (view is None or state in ("finished", "offline")):
            if self.quiet_s <= self._start_wait_s:
                return None
            cause = f"no service publishes {self._stream} on {self._broker}"
            return Absence(
                f"{cause}; start one, or check the stream's name", True, state != "offline"
            )
        if state == "offline" and self._connected_s > GRACE_S:
            return Absence(
                f"the service of {self._stream} has died or lost its broker", True, False
            )
        if self._broker_went_with_it(view):
            return Absence(f"the service of {self._stream} and its broker have gone", True, False)
        # After an outage of the broker, the service too needs a moment to come back.
        if self.quiet_s <= SILENT_S or (self._connected and self._connected_s <= 2 * GRACE_S):
            return None
        cause = f"{self._stream} has been silent for {self.quiet_s:.0f} s"
        if not self._connected:
            cause += f", as the broker at {self._broker} cannot be reached"
        return Absence(cause, self.quiet_s > AWAY_S, False)

    def given_up(self, view: View) -> str | None:
        """Why the end of this run is no longer worth waiting for. A service that is only cut off
        keeps its events, so it gets much longer than one that seems dead."""
        died = self._ended_abruptly and self._connected_s > DEAD_S
        patience_s = DEAD_S if died or self._broker_went_with_it(view) else PATIENCE_AWAY_S
        absence = self.absence(view)
        overdue = self.quiet_s > max(patience_s, self._start_wait_s)
        return absence.cause if absence and overdue else None

    def _broker_went_with_it(self, view: View | None) -> bool:
        return bool(not self._connected and view and view.info and view.info.own_broker)
