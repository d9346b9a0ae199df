"""One stream: its newest run, and how long ago the service was heard."""

from collections import deque
from math import inf
from typing import Any

from ivt_stream.messages.base import Message
from ivt_stream.messages.present import Head
from ivt_stream.messages.state import Info, Quality, Status
from ivt_stream.monitor.run import Run

#: About a minute of `status` and `quality`.
_TRANSITS_KEPT = 300

#: `head` comes ten times a second, so one of this age no longer tells the present.
_HEAD_LASTS_S = 1.0


class Stream:
    """Times called `now_s` are on the monitor's monotonic clock."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.run = Run("")
        self._transits_s: deque[float] = deque(maxlen=_TRANSITS_KEPT)
        self._sent_s = 0.0
        self._head: Head | None = None
        self._head_s = -inf

    def take(self, message: Message, now_s: float) -> None:
        if message.run_id != self.run.id:
            self.run = Run(message.run_id)
            self._transits_s.clear()
        if isinstance(message, Status | Quality):
            sent_s = message.sent_unix_us / 1e6
            if sent_s != self._sent_s or not self._transits_s:
                self._sent_s = sent_s
                self._transits_s.append(now_s - sent_s)
        elif isinstance(message, Head):
            self._head, self._head_s = message, now_s
        self.run.take(message)

    def head(self, now_s: float) -> Head | None:
        return self._head if now_s - self._head_s < _HEAD_LASTS_S else None

    def age_s(self, now_s: float) -> float:
        """How long ago the newest report was sent, whether it is the last or was held up.

        The two machines' clocks need not agree: the quickest recent transit counts as no delay.
        """
        return now_s - self._sent_s - min(self._transits_s, default=now_s - self._sent_s)

    def summary(self, now_s: float) -> dict[str, Any]:
        run, info = self.run, self.run.info
        return {
            "name": self.name,
            "run_id": run.id,
            "age_s": round(self.age_s(now_s), 2),
            # A single report may be one that the broker has kept from long ago.
            "heard": len(self._transits_s) > 1,
            "status": run.status,
            "quality": run.quality,
            "totals": run.totals,
            "point_mm": run.point_mm,
            "info": info
            and {
                "source": info.source,
                "screen": info.screen,
                "rate_hz": info.rate_hz,
                "speed": info.clock.speed,
                "gaze_interval_ms": info.settings.get("gaze_interval_ms", 0),
                "threshold": _fixed_threshold(info),
                "alarm_precision_deg": info.settings.get("alarm_precision_deg"),
            },
        }


def _fixed_threshold(info: Info) -> float | None:
    """An adaptive threshold follows the noise, so no line can stand for it."""
    return None if info.settings.get("adaptive_threshold") else info.settings.get("threshold")
