"""An experiment's frame loop. It needs only the standard library, so it runs in PsychoPy too."""

import time


def frame_loop(call, seconds, busy, rate_hz=60):
    """Calls `call()` once a frame, and gives `(before_s, after_s, unix_us_after, result)` of each.

    A `busy` loop computes in Python between frames, and so never gives up the interpreter.
    """
    # A real display's clock is not the tracker's. Without this, each frame would meet a sample at
    # the same point of the sample interval.
    period_s = 1.00137 / rate_hz
    frames, due_s = [], time.perf_counter()
    for _ in range(round(seconds * rate_hz)):
        due_s = max(due_s + period_s, time.perf_counter())
        if busy:
            while time.perf_counter() < due_s:
                pass
        else:
            time.sleep(max(0, due_s - time.perf_counter()))
        before_s = time.perf_counter()
        result = call()
        frames.append((before_s, time.perf_counter(), time.time_ns() // 1000, result))
    return frames
