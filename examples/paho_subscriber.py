"""Prints fixations with nothing but paho-mqtt, until the run ends.

python examples/paho_subscriber.py [HOST [PORT]]
"""

import json
import socket
import sys

import paho.mqtt.client as mqtt

newest = {}


def on_connect(client, userdata, flags, reason, properties):
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe([("ivt/main/events/#", 1), ("ivt/main/status", 1)])


def on_message(client, userdata, message):
    event = json.loads(message.payload)
    if event["type"] == "status":
        if event["state"] == "finished" and not message.retain:
            client.disconnect()
    # QoS 1 may deliver twice, and anyone may ask for a resend.
    elif event["seq"] > newest.get(event["run_id"], -1):
        newest[event["run_id"]] = event["seq"]
        if event["type"] == "fixation_end" and event["x_px"] is not None:
            # As in pygame and OpenCV, pixels count from the top left and y runs down.
            print(
                f"{event['duration_us'] / 1000:.0f} ms at {event['x_px']:.0f}, {event['y_px']:.0f}"
            )


client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
client.on_connect, client.on_message = on_connect, on_message
client.on_subscribe = lambda *_: print("listening", file=sys.stderr, flush=True)
client.connect(*sys.argv[1:2] or ["127.0.0.1"], *map(int, sys.argv[2:3]))
client.loop_forever()
