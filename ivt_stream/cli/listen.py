"""`ivt-stream listen`"""

import argparse
import asyncio
import logging
import os
import stat
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ivt_stream import loop
from ivt_stream.config import Settings
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.errors import UserError, reader_has_left
from ivt_stream.messages import events, wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.mqtt import topics

if TYPE_CHECKING:
    from ivt_stream.client import Client

log = logging.getLogger(__name__)

SECTIONS = (BrokerSettings,)

_ROW = "{:>7} {:>10} {:<17} {:>8}  {}"
_LASTING = (events.End, events.BlinkEnd)
_MOST_AT_ONCE = 1000
#: After Ctrl-C, the reader has this long to take what has arrived.
_LAST_LINES_S = 2.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="JSON Lines, also on a terminal")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write JSON Lines to this file")
    parser.add_argument("--all-streams", action="store_true", help="every stream on the broker")
    parser.add_argument(
        "--also",
        action="append",
        default=[],
        choices=(*topics.RETAINED, *topics.FLEETING),
        help="print this topic too",
    )
    parser.add_argument("--from-seq", type=int, metavar="N", help="begin with this past event")
    parser.add_argument("--run-id", metavar="ID", help="the run that --from-seq counts in")
    parser.add_argument("--until-finished", action="store_true", help="exit when the run ends")


def run(args: argparse.Namespace, settings: Settings) -> int:
    from ivt_stream.client import Client

    client = Client(
        settings,
        topics.ALL_STREAMS if args.all_streams else None,
        also=args.also,
        from_seq=args.from_seq,
        run_id=args.run_id,
        until_finished=args.until_finished,
    )
    with _open(args.output, resuming=args.run_id is not None) as file:
        printer = _Printer(file, file.isatty() and not args.json, args.all_streams)
        loop.run(_listen(client, printer))
    if printer.lost:
        raise UserError("some events could not be fetched; see the events_lost lines")
    if dropped := client.inbox.dropped_events:
        raise UserError(f"{dropped} events were dropped, as the output was not read in time")
    return 0


def _open(path: Path | None, resuming: bool) -> BinaryIO:
    """Without a buffer, so that nothing is left to flush to a reader that has stopped."""
    if path is None and sys.stdout is None:
        raise UserError("the standard output is closed; give --output FILE")
    if path is None:
        return open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)
    try:
        if not resuming and path.is_file() and path.stat().st_size:
            raise UserError(
                f"{path} exists; choose another name, or continue it with --from-seq and --run-id"
            )
        # Gaze is personal data, so only its owner may read a new file.
        return open(path, "ab", buffering=0, opener=partial(os.open, mode=0o600))
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


class _Printer:
    def __init__(self, file: BinaryIO, as_table: bool, with_stream: bool) -> None:
        self._file, self._as_table, self._with_stream = file, as_table, with_stream
        self.lost = False

    async def head(self) -> None:
        if self._as_table:
            await self._write(_ROW.format("seq", "time s", "event", "ms", "details").encode())

    async def print(self, messages: list[Message]) -> None:
        self.lost = self.lost or any(isinstance(m, events.EventsLost) for m in messages)
        await self._write(b"\n".join(map(self._line, messages)))

    def _line(self, message: Message) -> bytes:
        if not self._as_table:
            return wire.encode(message)
        stream = f"{message.stream} " if self._with_stream else ""
        return (stream + row(message)).encode()

    async def _write(self, lines: bytes) -> None:
        # On a thread, so that the connection is served however slow the reader is.
        try:
            await loop.in_thread(self._write_whole, lines + b"\n")
        except OSError as error:
            is_file = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
            if reader_has_left(error) and not is_file:
                raise
            raise UserError(f"cannot write the events: {error.strerror}") from None

    def _write_whole(self, data: bytes) -> None:
        while data:
            data = data[self._file.write(data) :]


async def _listen(client: "Client", printer: _Printer) -> None:
    async with client:
        log.info("Listening to %s#", topics.topic(client.stream))
        printing = asyncio.create_task(_print_all(client, printer))
        try:
            await asyncio.wait([printing])
        except asyncio.CancelledError:
            await client.close()
            await asyncio.wait([printing], timeout=_LAST_LINES_S)
    if not printing.done():
        raise UserError("stopped while events were still waiting for the output to be read")
    printing.result()


async def _print_all(client: "Client", printer: _Printer) -> None:
    await printer.head()
    async for message in client:
        more = min(len(client.inbox), _MOST_AT_ONCE)
        await printer.print([message, *(client.inbox.take() for _ in range(more))])


def row(message: Message) -> str:
    if not isinstance(message, Event):
        return wire.encode(message).decode()
    time_us = getattr(message, "time_us", getattr(message, "start_us", message.decided_us))
    duration = f"{message.duration_us / 1000:.1f}" if isinstance(message, _LASTING) else ""
    return _ROW.format(
        message.seq, f"{time_us / 1e6:.3f}", message.type, duration, _details(message)
    )


def _details(event: Event) -> str:
    """Users' text is quoted, so that it cannot steer the terminal."""
    match event:
        case events.Start():
            return _place(event) + " (late)" * event.late
        case events.FixationEnd():
            return " ".join([_place(event), *map(repr, event.aois)])
        case events.SaccadeEnd(amplitude_deg=float(degrees)):
            return f"{degrees:.1f} deg" + ", beside a gap" * event.touches_gap
        case events.GapEnd():
            return "likely a blink" if event.likely_blink else event.cause
        case events.Retract():
            return event.reason
        case events.Marker():
            return repr(event.text)
        case events.AoiEvent():
            return repr(event.aoi)
        case events.AoiCross():
            return f"{event.aoi!r} at {_place(event)}"
        case events.BlinkEnd():
            return f"by {event.method}"
        case events.TrialStart():
            return f"{event.trial} {event.name!r} {event.variables!r}"
        case events.TrialEnd():
            outcome = "" if event.completed else " (not completed)"
            return f"{event.trial} {event.name!r} {event.variables!r}{outcome}"
        case events.SessionStart() | events.SessionEnd():
            return " ".join(repr(name) for name in (event.participant, event.session) if name)
        case events.Validation():
            accuracy = "no data" if event.accuracy_deg is None else f"{event.accuracy_deg:.2f} deg"
            return f"{event.kind} {'passed' if event.passed else 'failed'}, {accuracy}"
        case events.Calibration():
            return f"{event.state}, by {event.origin}"
        case events.RateChange():
            return f"{event.rate_hz:g} Hz"
        case events.EventsLost():
            return f"{event.from_seq} to {'the end' if event.end_unknown else event.to_seq}"
    return ""


def _place(at: events.Start | events.FixationEnd | events.AoiCross) -> str:
    if at.x_px is not None:
        return f"{at.x_px:.0f}, {at.y_px:.0f} px"
    return "" if at.x_mm is None else f"{at.x_mm:.1f}, {at.y_mm:.1f} mm"
