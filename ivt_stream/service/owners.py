"""Notices that the script which started a trial or a procedure has died."""

from dataclasses import dataclass

#: An owner is dead after this much silence, or this long after its last will or goodbye. A client
#: whose connection only broke is back by then.
_SILENCE_S, _AFTER_WILL_S = 10.0, 2.0


@dataclass
class _Sign:
    #: On the stream's clock.
    heard_us: int
    left_s: float
    gone: bool = False


class Owners:
    """Its time passes only through `tick`, so an outage or a suspension counts against nobody."""

    def __init__(self) -> None:
        self._signs: dict[str, _Sign] = {}

    def heard(self, client_id: str, time_us: int) -> None:
        self._signs[client_id] = _Sign(time_us, _SILENCE_S)

    def gone(self, client_id: str, time_us: int) -> None:
        self._signs[client_id] = _Sign(time_us, _AFTER_WILL_S, gone=True)

    def tick(self, seconds: float, owners: set[str]) -> None:
        """Forgets all clients but the present `owners`."""
        self._signs = {name: sign for name, sign in self._signs.items() if name in owners}
        for sign in self._signs.values():
            sign.left_s -= seconds

    def give_time(self) -> None:
        """After an outage, each owner needs a moment to come back."""
        for sign in self._signs.values():
            sign.left_s = max(sign.left_s, _AFTER_WILL_S)

    def died_us(self, client_id: str | None, succeeded: bool = False) -> int | None:
        """When a dead owner was last heard. One that is gone is not waited for once another script
        has `succeeded` it."""
        sign = self._signs.get(client_id or "")
        return sign.heard_us if sign and (sign.left_s <= 0 or (sign.gone and succeeded)) else None
