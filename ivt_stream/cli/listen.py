"""`ivt-stream listen`"""

import argparse
import io
import logging
import sys

from ivt_stream.config import Settings
from ivt_stream.config.broker import BrokerSettings
from ivt_stream.messages import events, wire
from ivt_stream.messages.base import Event, Message
from ivt_stream.mqtt import topics

log = logging.getLogger(__name__)

SECTIONS = (BrokerSettings,)

_ROW = "{:>7} {:>10} {:<17} {:>8}  {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="JSON Lines, also on a terminal")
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
    from ivt_stream import loop
    from ivt_stream.client import Client

    as_table = sys.stdout.isatty() and not args.json
    client = Client(
        settings,
        topics.ALL_STREAMS if args.all_streams else None,
        also=args.also,
        from_seq=args.from_seq,
        run_id=args.run_id,
        until_finished=args.until_finished,
    )
    lost = 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    async def listen() -> None:
        nonlocal lost
        async with client:
            log.info("Listening to %s#", topics.topic(client.stream))
            if as_table:
                print(_ROW.format("seq", "time s", "event", "ms", "details"), flush=True)
            async for message in client:
                if isinstance(message, events.EventsLost):
                    lost += message.to_seq - message.from_seq + 1
                if as_table:
                    print(f"{message.stream} " * args.all_streams + row(message), flush=True)
                else:
                    sys.stdout.buffer.write(wire.encode(message) + b"\n")
                    if not client.inbox:
                        sys.stdout.buffer.flush()

    loop.run(listen())
    if lost:
        log.error("ivt-stream: %d events could not be fetched; see the events_lost lines", lost)
    return int(lost > 0)


def row(message: Message) -> str:
    if not isinstance(message, Event):
        return wire.encode(message).decode()
    time_us = getattr(message, "start_us", getattr(message, "time_us", message.decided_us))
    duration = f"{message.duration_us / 1000:.1f}" if isinstance(message, events.End) else ""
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
        case events.RateChange():
            return f"{event.rate_hz:g} Hz"
        case events.EventsLost():
            return f"{event.from_seq} to {event.to_seq}"
    return ""


def _place(at: events.Start | events.FixationEnd) -> str:
    if at.x_px is not None:
        return f"{at.x_px:.0f}, {at.y_px:.0f} px"
    return "" if at.x_mm is None else f"{at.x_mm:.1f}, {at.y_mm:.1f} mm"
