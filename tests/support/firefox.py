"""Stock Firefox, driven over WebDriver BiDi. Playwright works only with a patched build of its own."""

import itertools
import json
import os
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support import wait_until

ENTER = "\ue007"
PREFERENCES = {"network.dns.disabled": True}  # it reaches nothing but the address that it is given
SHOWN = """[...document.querySelectorAll({selector})].findLast(
  (element) => element.checkVisibility() && (element.value || element.textContent).toLowerCase().includes({text}))"""


class Firefox:
    """One tab. `errors` holds what its scripts have thrown."""

    def __init__(self, socket):
        self.errors = []
        self._socket = socket
        self._numbers = itertools.count()
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def find(self, selector, text=""):
        """Wait for a visible element that holds `text`."""
        expression = SHOWN.format(selector=json.dumps(selector), text=json.dumps(text.lower()))
        return {"sharedId": wait_until(lambda: self._evaluate(expression).get("sharedId"), 120)}

    def click(self, selector, text=""):
        element = self.find(selector, text)
        scroll = "(element) => element.scrollIntoView({ block: 'center' })"
        self._script("callFunction", functionDeclaration=scroll, arguments=[element])
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": element}}
        self._perform("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, text):
        self._perform("key", [{"type": stroke, "value": key} for key in text for stroke in ("keyDown", "keyUp")])

    def choose_file(self, within, path):
        self.find(within)
        element = self._evaluate(f"document.querySelector('{within} input[type=file]')")
        self._send("input.setFiles", context=self._context, element=element, files=[str(path)])

    def _evaluate(self, expression):
        return self._script("evaluate", expression=expression)["result"]

    def _script(self, command, **parameters):
        return self._send(f"script.{command}", target={"context": self._context}, awaitPromise=False, **parameters)

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _send(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(120))).get("id") != number:
            if message["params"]["type"] == "javascript":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def launched(program, profile):
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in PREFERENCES.items()]
    (profile / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    process = subprocess.Popen(command, env={**os.environ, "HOME": str(profile)})
    try:
        announcement = profile / "WebDriverBiDiServer.json"
        address = json.loads(wait_until(lambda: announcement.exists() and announcement.read_text(), 120))
        with connect(f"ws://127.0.0.1:{address['ws_port']}/session", proxy=None, ping_interval=None) as socket:
            yield Firefox(socket)
    finally:
        process.terminate()
        process.wait(30)
