"""Prints all that two pylsl inlets and a plain MQTT subscriber get, until the outlets close."""

import json
import sys
import time

import pylsl

from tools.support.live import Tap

inlets, report = {}, {}
for kind in ("Gaze", "Markers"):
    (found,) = pylsl.resolve_byprop("type", kind, timeout=60)
    inlets[kind] = inlet = pylsl.StreamInlet(found)
    inlet.open_stream(60)
    report[kind] = {"xml": inlet.info().as_xml(), "values": [], "times": []}
tap = Tap(int(sys.argv[1]), "ivt/main/events/+", "ivt/main/info")
print("inlets are open", file=sys.stderr, flush=True)

# The test closes our input when the service has exited.
sys.stdin.read()
for kind, inlet in inlets.items():
    while (chunk := inlet.pull_chunk(timeout=0.3))[1]:
        report[kind]["values"] += chunk[0]
        report[kind]["times"] += chunk[1]

# The closest of many pairs of readings, as any one of them may be interrupted.
readings = [(pylsl.local_clock(), time.time(), pylsl.local_clock()) for _ in range(100)]
before_s, unix_s, _ = min(readings, key=lambda reading: reading[2] - reading[0])
report |= {
    "lsl_less_unix_s": before_s - unix_s,
    "events": tap.on("events/+"),
    "info": tap.on("info"),
}
print(json.dumps(report))
