"""The program that looks for trackers through one binding. It imports little, to start quickly."""

import json
import os

from ivt_stream.sources.tobii.device import Found, load_sdk

#: Begins the line with the answer, as the SDK may print lines of its own.
ANSWER = "ivt-stream found "


def main(binding: str, address: str) -> None:
    found: list[Found] = []
    problem, doing = None, "cannot be loaded"
    try:
        sdk = load_sdk(binding)
        doing = "cannot reach that address" if address else "cannot look for trackers"
        found = sdk.find(address or None)
    except Exception as error:
        problem = f"{doing}: {error}"
    print(f"\n{ANSWER}{json.dumps([found, problem])}", flush=True)
    os._exit(0)  # The SDK's own shutdown can hang, and nothing here needs it.
