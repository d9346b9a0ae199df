"""The calls that never wait. Both clients have them, and they run in the caller's thread."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any

from msgspec.structs import replace

from ivt_stream import units
from ivt_stream.client.areas import Tables, as_list, name_of
from ivt_stream.client.connection import Connection
from ivt_stream.client.pending import Pending, StreamDown
from ivt_stream.client.presence import AWAY_S
from ivt_stream.client.samples import SampleFeed
from ivt_stream.client.stream import Stream
from ivt_stream.client.trials import Trial, Trials
from ivt_stream.client.view import View
from ivt_stream.errors import UserError
from ivt_stream.messages import wire
from ivt_stream.messages.present import Sample
from ivt_stream.messages.state import Info, Status

#: What a tracker itself may take before it hands a sample over.
_SLOWEST_TRACKER_S = 0.1


class Script:
    """What one client holds. The blocking client shares it with the asyncio client inside it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.samples = SampleFeed(connection.arguments.address, connection.arguments.stream)
        self._trials: Trials | None = None

    def trials(self) -> Trials:
        stream = self.connection.stream()
        self._trials = self._trials or Trials(stream)
        return self._trials

    def started_trials(self) -> Trials | None:
        return self._trials


class ImmediateCalls:
    def __init__(self, script: Script) -> None:
        self._script, self._connection = script, script.connection
        self.stream = script.connection.arguments.stream
        self.client_id = script.connection.client_id

    @property
    def connected(self) -> bool:
        return self._connection.connected

    @property
    def live(self) -> bool:
        """Whether the service is running and is being heard."""
        stream, status = self._connection.streams.get(self.stream), self.status
        return bool(self.connected and stream and status and status.live and not stream.absence())

    @property
    def info(self) -> Info | None:
        return view.info if (view := self._connection.view()) else None

    @property
    def status(self) -> Status | None:
        return view.status if (view := self._connection.view()) else None

    def now_us(self, stream: str | None = None) -> int | None:
        """The stream's clock now, or None before its first sample and in an unpaced replay."""
        return view.time_us(perf_counter()) if (view := self._connection.view(stream)) else None

    def position(
        self, unit: str | None = None, origin: str | None = None, distance_mm: float | None = None
    ) -> Sample | None:
        """The newest raw sample, or None while gaze is lost or the sample is stale.

        With `unit` or `origin`, its `x` and `y` are given in those. The first call asks the
        service for samples, and waits for the first one. Later calls never wait.
        """
        view = self._connection.stream().view
        if view is None:
            return None
        sample = self._script.samples.newest(view.run_id, view.state == "streaming")
        if sample is None or sample.x_mm is None or _is_stale(sample, view):
            return None
        if unit is None and origin is None:
            return sample
        if view.info is None:
            return None
        distance_mm = distance_mm or sample.distance_mm
        try:
            frame = units.frame(view.info.screen, unit or "fraction", origin, distance_mm)
        except UserError as error:
            raise UserError(f"the position {error}") from None
        x, y = frame.from_mm(sample.x_mm, sample.y_mm)
        return replace(sample, x=x, y=y)

    def update_aois(self, aois: Tables, time_us: float | None = None) -> Pending:
        """Move or resize areas, and keep their visits. Give each `name` and what changes."""
        stream, tables = self._connection.stream(), as_list(aois)
        stream.raise_unseen()
        # Moves come on every frame, so they are not heaped up through a long outage.
        if stream.presence.quiet_s > AWAY_S and (cause := stream.gone()):
            raise StreamDown(cause)
        for table in tables:
            check_area(stream, name_of(table))
        return stream.submit("update_aois", {"aois": tables, "time_us": time_us})

    def trial(
        self,
        name: str,
        variables: Mapping[str, Any] | None = None,
        aois: Tables | None = None,
        time_us: float | None = None,
    ) -> Trial:
        """A trial that lasts as long as a `with` block. Its areas hold until it ends."""
        return Trial(self._script.trials(), name, variables, aois, time_us)

    def start_trial(
        self,
        name: str,
        variables: Mapping[str, Any] | None = None,
        aois: Tables | None = None,
        time_us: float | None = None,
    ) -> Pending:
        """Start a trial now, or at `time_us`."""
        return self._script.trials().start(self.trial(name, variables, aois), time_us)

    def end_trial(
        self,
        variables: Mapping[str, Any] | None = None,
        time_us: float | None = None,
        completed: bool = True,
    ) -> Pending:
        """End the trial now, or at `time_us`. `variables` are added to those of its start."""
        return self._script.trials().end(variables, time_us, completed)


def _is_stale(sample: Sample, view: View) -> bool:
    """It may have been held up on its way from the service, or before the service sent it."""
    now_s = perf_counter()
    if now_s - view.sent_s(sample) > wire.LATE_S:
        return True
    oldest_us = view.time_us(now_s - wire.LATE_S - _SLOWEST_TRACKER_S)
    return oldest_us is not None and sample.time_us < oldest_us


def check_area(stream: Stream, name: str) -> None:
    if (names := stream.area_names()) is not None and name not in names:
        raise UserError(
            f"the stream has no area named {name!r}; give it to set_aois or to the trial first"
        )
