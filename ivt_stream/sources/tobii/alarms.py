"""What the tracker source has to tell the experimenter."""

import logging
from time import perf_counter

from ivt_stream.messages.state import Alarm

log = logging.getLogger(__name__)


class Alarms:
    def __init__(self) -> None:
        self._raised: dict[str, tuple[str, float]] = {}

    def current(self) -> list[Alarm]:
        now_s = perf_counter()
        return [Alarm(name, text) for name, (text, end_s) in self._raised.items() if end_s > now_s]

    def add(self, name: str, text: str, seconds: float = 10.0) -> None:
        """It is logged when it begins, and an alarm shows only the first line of its text."""
        if all(alarm.name != name for alarm in self.current()):
            log.warning("%s.", text.rstrip("."))
        self._raised[name] = text.partition("\n")[0].rstrip("."), perf_counter() + seconds

    def clear(self, name: str) -> None:
        self._raised.pop(name, None)
