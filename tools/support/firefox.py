"""An installed Firefox, driven through WebDriver BiDi. Playwright drives only its own build."""

import json
import re
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from websockets.sync.client import connect

from tools.support.live import Running
from tools.support.programs import wait_until

#: Firefox turns off updates and reports by itself when it is driven. These keep it on loopback.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.normandy.enabled": False,
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}

ENTER, LEFT = "\ue007", "\ue012"


@contextmanager
def firefox(path, width, height):
    """One tab, on a screen of that size."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = [f'user_pref("{key}", {json.dumps(v)});' for key, v in _PREFERENCES.items()]
        Path(profile, "user.js").write_text("\n".join(lines))
        words = "--headless", "--profile", profile, "--remote-debugging-port", 0, "about:blank"
        screen = {"MOZ_HEADLESS_WIDTH": str(width), "MOZ_HEADLESS_HEIGHT": str(height)}
        with Running(*words, command=[path], env={"HOME": profile, **screen}) as running:
            running.says("WebDriver BiDi listening")
            url = re.search(r"ws://127\.0\.0\.1:\d+", running.stderr)[0]
            with connect(f"{url}/session", proxy=None, open_timeout=60, ping_interval=None) as link:
                yield Tab(link)


class Tab:
    """`errors` collects those of the page's scripts."""

    def __init__(self, link):
        self._link, self._ids, self.errors = link, count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        # The first tab leaves the focus in the address bar, and so is denied full screen.
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.activate", context=self._context)

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        """As in Playwright, for a function that returns what JSON can hold."""
        call = f"({function})({json.dumps(argument)})"
        expression = f"Promise.resolve({call}).then((value) => JSON.stringify(value ?? null))"
        target = {"context": self._context}
        done = self._call(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def wait_for_text(self, selector, text):
        read = "(selector) => document.querySelector(selector)?.innerText ?? ''"
        wait_until(lambda: text in self.evaluate(read, selector), f"{text!r} in {selector}")

    def type(self, keys):
        presses = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._act("key", presses)

    def click(self, selector):
        box = self.evaluate("(s) => document.querySelector(s).getBoundingClientRect()", selector)
        middle = {"x": round(box["x"] + box["width"] / 2), "y": round(box["y"] + box["height"] / 2)}
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", **middle}, *press])

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def _call(self, method, **params):
        number = next(self._ids)
        self._link.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._link.recv(90))).get("id") != number:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]
