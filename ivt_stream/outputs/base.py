"""What the service asks of an output."""

from collections.abc import Mapping, Sequence

from ivt_stream.items import Note
from ivt_stream.messages.base import Event
from ivt_stream.messages.state import Alarm


class Output:
    """Receives everything that passes through the pipeline, and never calls back.

    Only `receive` must be written. It runs on the event loop for every sample, so it leaves slow
    work to a timer or a thread.
    """

    def receive(self, item: bytes | Note | None, events: Sequence[Event]) -> None:
        """An item and the events that it decided, which are numbered and stamped. Samples come as
        the bytes of one or more `SAMPLE`. The first item is a `Setup`, and the last is None."""
        raise NotImplementedError

    async def close(self) -> None:
        """Hand over what is left. Raises `UserError` if something was lost."""

    @property
    def counters(self) -> Mapping[str, int]:
        return {}

    @property
    def alarms(self) -> Sequence[Alarm]:
        return ()
