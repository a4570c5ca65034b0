"""Headless Chromium, driven through its DevTools pipe.

RSPCA_REQUIRE_CHROMIUM makes a missing Chromium a failure instead of a skip.
"""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest

OPTIONS = (
    "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
    "--disable-component-update", "--no-first-run", "--remote-debugging-pipe",
)  # fmt: skip


class Browser:
    def __init__(self, process):
        self.process, self.numbers, self.unread, self.session = process, count(1), b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")

    def call(self, method, **params):
        number = self._send(method, params)
        answer = self._wait(lambda message: message.get("id") == number)
        assert "error" not in answer, answer
        return answer["result"]

    def _send(self, method, params):
        message = {"id": next(self.numbers), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        return message["id"]

    def _wait(self, wanted):
        while True:
            while b"\0" not in self.unread:
                more = self.process.stdout.read(1 << 20)
                assert more, "Chromium ended"
                self.unread += more
            text, _, self.unread = self.unread.partition(b"\0")
            if wanted(message := json.loads(text)):
                return message

    def open(self, file, width):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.call("Page.navigate", url=file.as_uri())
        while self.value("document.readyState + location.href") != f"complete{file.as_uri()}":
            pass

    def value(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")


@contextmanager
def browser(folder):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        required = os.environ.get("RSPCA_REQUIRE_CHROMIUM")
        (pytest.fail if required else pytest.skip)("Chromium not found")
    # The pipe is file descriptors 3 and 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    command = [*shell, program, *OPTIONS, f"--user-data-dir={folder}"]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
