"""The signals with which a user or the system asks a program to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)
]


@contextmanager
def on_stop_signals(handler: Callable[[int, object], None]) -> Iterator[None]:
    """For Ctrl-C, SIGTERM and the closing of the terminal."""
    before = {
        number: signal.signal(number, handler)
        for number in _STOP_SIGNALS
        # Under nohup the user has asked for the run to outlast the terminal.
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
