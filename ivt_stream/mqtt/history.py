"""The run's recent events, for a broker that was away and for subscribers that missed some."""

import zlib
from collections import deque

_PAGE = 50


class History:
    """Holds at least the newest `limit` payloads, which are single lines, compressed."""

    def __init__(self, limit: int) -> None:
        self._pages: deque[bytes] = deque(maxlen=-(-limit // _PAGE))
        self._open: list[bytes] = []
        self._unpacked: tuple[int, list[bytes]] = -1, []
        self.next_seq = 0

    @property
    def first_seq(self) -> int:
        return self.next_seq - len(self._open) - _PAGE * len(self._pages)

    def append(self, payload: bytes) -> None:
        self._open.append(payload)
        self.next_seq += 1
        if len(self._open) == _PAGE:
            self._pages.append(zlib.compress(b"\n".join(self._open), 1))
            self._open = []

    def __getitem__(self, seq: int) -> bytes:
        if not self.first_seq <= seq < self.next_seq:
            raise IndexError(seq)
        page, place = divmod(seq, _PAGE)
        if page == self.next_seq // _PAGE:
            return self._open[place]
        if self._unpacked[0] != page:
            packed = self._pages[page - self.first_seq // _PAGE]
            self._unpacked = page, zlib.decompress(packed).split(b"\n")
        return self._unpacked[1][place]
