"""Local files in headless Firefox, driven through its own Marionette protocol on the loopback."""
import base64
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from support.browser import PATIENCE_S, Page

PREFERENCES = {
    "marionette.port": 0,
    # It is to try no other host.
    "network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.update.disabledForTesting": True, "app.normandy.enabled": False,
    "datareporting.healthreport.uploadEnabled": False, "datareporting.usage.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False, "toolkit.telemetry.server": "",
    "extensions.update.enabled": False, "extensions.systemAddon.update.enabled": False,
    "extensions.getAddons.cache.enabled": False, "extensions.blocklist.enabled": False,
    "media.gmp-manager.updateEnabled": False, "dom.push.connection.enabled": False,
    "browser.safebrowsing.update.enabled": False, "browser.region.network.url": "",
    "browser.search.update": False, "browser.topsites.contile.enabled": False,
    "browser.newtabpage.enabled": False, "browser.newtab.preload": False, "browser.startup.page": 0,
    # Fewer processes start sooner.
    "fission.autostart": False, "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009",
        "Escape": "\ue00c", "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014",
        "ArrowDown": "\ue015"}


class Firefox(Page):
    """`errors` lacks those from before the page had loaded."""

    def __init__(self):
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._serial, self._size, folder = 0, None, Path(self._profile.name)
        (folder / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in PREFERENCES.items()))
        self._process = subprocess.Popen(
            ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder],
            env=dict(os.environ, HOME=str(folder), MOZ_REMOTE_SETTINGS_DEVTOOLS="1",
                     MOZ_CRASHREPORTER_DISABLE="1"),
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self._connect(folder / "MarionetteActivePort")
        except BaseException:
            self.__exit__()
            raise

    def _connect(self, port):
        deadline = time.monotonic() + PATIENCE_S
        while not (port.exists() and port.read_text()):
            assert self._process.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.1)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE_S) as peer:
            self._stream = peer.makefile("rwb")
        self._receive()
        self.call("NewSession", timeouts={"script": 1000 * PATIENCE_S})

    def __exit__(self, *_):
        self._process.kill()  # its other processes quit without it
        self._process.wait()
        self._profile.cleanup()

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)) != b":":
            assert digit, "Firefox has quit"
            length += digit
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **params):
        """Any command of WebDriver."""
        self._serial += 1
        message = json.dumps([0, self._serial, "WebDriver:" + command, params]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, f"{command} {params}: {error['message']}"
        return result

    def prepare(self, width, height, dark):
        assert not dark, "ask for the theme in the address"
        if self._size != (width, height):
            frame = self.run("outerHeight - innerHeight")
            self.call("SetWindowRect", width=width, height=height + frame)
            self._size = width, height

    def load(self, url):
        self.call("Navigate", url=url)
        if url != "about:blank":
            self.run("addEventListener('error', event => window.faults = event.message)")

    @property
    def errors(self):
        return self.run("window.faults ? [window.faults] : []")

    def run(self, script):
        """The value of one expression, awaited if it is a promise."""
        return self.call("ExecuteScript", script=f"return ({script})")["value"]

    def _act(self, source, actions, held=None):
        keys = [{"type": kind, "value": KEYS[held]} for kind in ("keyDown", "keyUp") if held]
        for kind, part in ("key", keys[:1]), (source, actions), ("key", keys[1:]):
            if part:
                self.call("PerformActions", actions=[{"type": kind, "id": kind, "actions": part}])

    def pointer(self, points, is_pressed=True, held=None):
        first, *rest = [{"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in points]
        down, up = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [first, down, *rest, up] if is_pressed else [first], held)
        if is_pressed:
            self.call("ReleaseActions")  # or else the next click would be a double one

    def wheel(self, x, y, down, held=None):
        self._act("wheel", [{"type": "scroll", "x": round(x), "y": round(y), "deltaX": 0,
                             "deltaY": down}], held)

    def press(self, *keys):
        self._act("key", [{"type": kind, "value": KEYS.get(key, key)}
                          for key in keys for kind in ("keyDown", "keyUp")])
        self.settle()

    def type(self, text):
        self.press(*text)

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("TakeScreenshot", full=False)["value"]))
