"""The newest sample, over a connection that the caller's own thread reads.

A receiving thread would need the interpreter for each sample, and a busy frame loop hands that
over only every 5 ms. Here the samples wait in the socket, and a call decodes only the last one.
paho logs in and writes. It would spend longer on a frame's worth of samples than a frame loop can
spare, so this module steps over the packets itself.
"""

import logging
import secrets
import select
import socket
import ssl
import sys
import threading
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import TYPE_CHECKING

import msgspec
from paho.mqtt.client import Client as Paho
from paho.mqtt.enums import CallbackAPIVersion

from ivt_stream.messages import wire
from ivt_stream.messages.present import Sample
from ivt_stream.mqtt import packets, topics

if TYPE_CHECKING:
    from ivt_stream.mqtt.address import Address

log = logging.getLogger(__name__)

#: When nobody has asked for this long, the service is no longer asked for samples either.
IDLE_S = 60.0
#: The longest that a first call waits for its sample.
FIRST_WAIT_S = 0.5

#: Between calls the socket is emptied this often, so that the broker never has to hold samples.
_DRAIN_S = 0.04
_RENEW_S, _RECONNECT_S, _ANSWER_S, _KEEPALIVE_S = 1.0, 0.2, 4.0, 60
#: A connection that brings nothing for this long may be dead without a sign, and is made anew.
_SILENCE_S = 5.0
_READ_BYTES = 2**16

_decode = msgspec.json.Decoder(Sample).decode


def _keep_flowing(sock: socket.socket) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        # Linux delays its acknowledgements while data lies unread, and the broker's side then holds
        # back the newest samples. Below this mark it acknowledges at once. Reading is not affected.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, _READ_BYTES)


class SampleFeed:
    """It connects at the first call. Its thread renews the connection and the request."""

    def __init__(self, address: "Address", stream: str) -> None:
        self._address, self._stream = address, stream
        #: Guards the connection and what has been read from it.
        self._lock = threading.Lock()
        self._paho: Paho | None = None
        self._socket: socket.socket | None = None
        self._unread = b""
        self._sample: Sample | None = None
        self._called_s = self._read_s = self._renewed_s = self._arrived_s = -inf
        self._missed_since_s, self._warned = inf, False
        self._thread: threading.Thread | None = None
        self._connected, self._closed = threading.Event(), threading.Event()

    def newest(self, run_id: str, streaming: bool) -> Sample | None:
        """Only the first call waits, and the first after `IDLE_S` without one."""
        now_s = perf_counter()
        with self._lock:
            first, self._called_s = now_s - self._called_s > IDLE_S, now_s
            if self._thread is None:
                self._thread = threading.Thread(target=self._keep_up, daemon=True)
                self._thread.start()
            self._read()
            if first:
                self._sample, self._missed_since_s, self._arrived_s = None, inf, now_s
                self._renew()
        if first and streaming:
            self._wait_for_a_sample(now_s + FIRST_WAIT_S)
        sample = self._sample
        if sample is None and streaming:
            self._warn_if_none_come(now_s)
        return sample if sample and sample.run_id == run_id else None

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._hang_up()

    def _warn_if_none_come(self, now_s: float) -> None:
        self._missed_since_s = min(self._missed_since_s, now_s)
        if now_s - self._missed_since_s > _SILENCE_S and not self._warned:
            self._warned = True
            log.error("position() gets no samples. May this login publish on control/position?")

    def _wait_for_a_sample(self, deadline_s: float) -> None:
        self._connected.wait(FIRST_WAIT_S)
        while self._sample is None and perf_counter() < deadline_s and (sock := self._socket):
            with suppress(OSError, ValueError):  # The other thread has closed it.
                select.select([sock], [], [], 0.001)
            with self._lock:
                self._read()

    def _read(self) -> None:
        self._read_s = perf_counter()
        while self._socket:
            try:
                data = self._socket.recv(_READ_BYTES)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                return
            except OSError:
                data = b""
            if not data:
                self._hang_up()
                return
            self._arrived_s = self._read_s
            self._take(self._unread + data)
            # TLS gives one record at a time, so there a short read does not mean the last.
            if len(data) < _READ_BYTES and not self._address.tls:
                return

    def _take(self, data: bytes) -> None:
        spans, _ = packets.whole_packets(data)
        self._unread = data[spans[-1][2] :] if spans else data
        for start, body, end in reversed(spans):
            # This first byte also says that it was sent at QoS 0 and was not retained.
            if data[start] == packets.PUBLISH:
                with suppress(*wire.UNREADABLE):
                    self._sample = _decode(data[packets.text_end(data, body) : end])
                    return

    def _renew(self) -> None:
        if self._paho:
            self._renewed_s = perf_counter()
            self._paho.publish(topics.topic(self._stream, "control/position"), b"{}")

    def _hang_up(self) -> None:
        if self._paho and self._socket:
            self._paho.disconnect()
            self._socket.close()
        self._paho = self._socket = None
        self._unread = b""
        self._connected.clear()

    def _keep_up(self) -> None:
        while True:
            idle = perf_counter() - self._called_s > IDLE_S
            if self._paho is None:
                self._connect()
            with self._lock:
                now_s = perf_counter()
                if now_s - self._read_s > _DRAIN_S:
                    self._read()
                if not idle and now_s - self._arrived_s > _SILENCE_S:
                    self._hang_up()
                # A new run, or a service that was away, must be asked at once.
                silent = now_s - self._arrived_s > _RECONNECT_S
                if not idle and now_s - self._renewed_s > (_RECONNECT_S if silent else _RENEW_S):
                    self._renew()
                elif self._paho and now_s - self._renewed_s > _KEEPALIVE_S / 2:
                    self._renewed_s = now_s
                    self._paho.unsubscribe("ivt/none")  # Any packet keeps the connection alive.
            if self._closed.wait(_DRAIN_S if self._paho else _RECONNECT_S):
                return

    def _connect(self) -> None:
        address, subscribed = self._address, threading.Event()
        paho = Paho(
            CallbackAPIVersion.VERSION2, f"ivt-{secrets.token_hex(8)}", reconnect_on_failure=False
        )
        paho.username_pw_set(address.username, address.password)
        if address.tls:
            paho.tls_set_context(address.tls)
        paho.on_subscribe = lambda *_: subscribed.set()
        try:
            paho.connect(address.host, address.port, _KEEPALIVE_S)
            paho.subscribe(topics.topic(self._stream, "sample"))
            deadline_s = perf_counter() + _ANSWER_S
            while not subscribed.is_set() and paho.socket() and perf_counter() < deadline_s:
                paho.loop(0.1)
        except OSError:
            return  # The client's main connection reports what is wrong with the broker.
        with self._lock:
            if isinstance(sock := paho.socket(), socket.socket):
                self._paho, self._socket = paho, sock
            if self._socket and subscribed.is_set() and not self._closed.is_set():
                _keep_flowing(self._socket)
                self._arrived_s = perf_counter()
                self._renew()
                self._connected.set()
            else:
                self._hang_up()
