"""Finds MQTT's packets in a stream of bytes, for the two places that see every sample."""

from typing import TypeAlias

#: The upper half of a packet's first byte.
CONNECT, PUBLISH, PUBACK, DISCONNECT = 0x10, 0x30, 0x40, 0xE0

#: Where a packet starts, where its body starts, and where it ends.
Span: TypeAlias = tuple[int, int, int]

_MAX_LENGTH_BYTES = 4


def whole_packets(data: bytes | bytearray) -> tuple[list[Span], int]:
    """The packets that are complete, and the size of the next one if it is known, or else 0."""
    spans: list[Span] = []
    start, size = 0, len(data)
    while start + 1 < size:
        # The body's length follows the first byte, seven bits at a time. The top bit says "more".
        body, length, shift = start + 2, data[start + 1] & 127, 7
        while data[body - 1] > 127 and body - start <= _MAX_LENGTH_BYTES:
            if body == size:
                return spans, 0
            length |= (data[body] & 127) << shift
            body, shift = body + 1, shift + 7
        if body + length > size:
            return spans, body + length - start
        spans.append((start, body, body + length))
        start = body + length
    return spans, 0


def text_end(data: bytes | bytearray, start: int) -> int:
    """Where the text at `start` ends. A topic is such a text: two bytes of length come first."""
    return start + 2 + int.from_bytes(data[start : start + 2], "big")
