"""Headless Chromium, driven through its debugging pipe."""

import json
import os
import select
import subprocess
from contextlib import contextmanager

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--remote-debugging-pipe",
)
SECONDS = 120


class Tab:
    def __init__(self, process):
        self._process, self._sent, self._buffer, self._session = process, 0, b"", {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Network.enable")
        # With the page's own policy on, a request that it holds would be blocked and go unseen.
        self.call("Page.setBypassCSP", enabled=True)

    def call(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        reply = self._wait(lambda message: message.get("id") == self._sent)
        assert "error" not in reply, reply
        return reply["result"]

    def _wait(self, wanted):
        while True:
            while b"\0" not in self._buffer:
                assert select.select([self._process.stdout], [], [], SECONDS)[0], "Chromium hangs"
                more = os.read(self._process.stdout.fileno(), 2**20)
                assert more, "Chromium has quit"
                self._buffer += more
            text, _, self._buffer = self._buffer.partition(b"\0")
            self.events.append(message := json.loads(text))
            if wanted(message):
                return message

    def open(self, path, width):
        """Load a file, and return every address that it asked for."""
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        if not any(map(is_load, self.events)):
            self._wait(is_load)
        sent = [each for each in self.events if each.get("method") == "Network.requestWillBeSent"]
        return [each["params"]["request"]["url"] for each in sent]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")


def is_load(message):
    return message.get("method") == "Page.loadEventFired"


@contextmanager
def new_tab(chromium, profile):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium listens on descriptor 3 and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 0</dev/null 1>/dev/null 2>&1', "sh"]
    command = [*shell, chromium, *FLAGS, *as_root, f"--user-data-dir={profile}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
