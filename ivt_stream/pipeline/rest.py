"""Whether gaze rests at this moment, and in which fixation."""

from collections.abc import Iterable

from ivt_stream.messages.base import Event
from ivt_stream.messages.events import FixationStart, Start
from ivt_stream.samples import GazeState
from ivt_stream.screen import Screen

#: Lost samples end a rest only after this long, as a noisy tracker drops single ones all the time.
_LOST_US = 20_000


class Rest:
    def __init__(self) -> None:
        #: The newest state, as long as gaze rests.
        self.state: GazeState | None = None
        self._start: FixationStart | None = None
        self._lost_since_us: int | None = None

    def follow(self, decided: Iterable[Event | GazeState]) -> None:
        for item in decided:
            if isinstance(item, GazeState):
                self._follow_state(item)
            elif isinstance(item, FixationStart):
                self._start = item
            elif isinstance(item, Start):
                self.state = None

    def fixation(self, screen: Screen) -> FixationStart | None:
        """The start of the fixation that gaze rests in. One that goes on after a merge, or that
        was never announced, gets a start made for it."""
        if (state := self.state) is None:
            return None
        if self._start is None or self._start.id != state.fixation_id:
            position = screen.position(state.x_mm, state.y_mm)
            self._start = FixationStart(
                state.fixation_id, state.start_us, *position, decided_us=state.time_us
            )
        return self._start

    def _follow_state(self, state: GazeState) -> None:
        if state.gaze != "lost":
            self.state, self._lost_since_us = state if state.gaze == "resting" else None, None
        elif self._lost_since_us is None:
            self._lost_since_us = state.time_us
        elif state.time_us - self._lost_since_us >= _LOST_US:
            self.state = None
