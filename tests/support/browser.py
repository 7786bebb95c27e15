"""Local files in headless Chromium, driven through its DevTools pipe."""
import base64
import fcntl
import json
import os
import select
import subprocess
import tempfile
from pathlib import Path

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
PATIENCE_S = 120
MODIFIERS = {None: 0, "Control": 2, "Shift": 8}
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32}


def pipe_above_4():
    """Chromium wants its ends as 3 and 4, and moving one there must not replace the other."""
    low = os.pipe()
    ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in low]
    for end in low:
        os.close(end)
    return ends


class Page:
    """
    What a reader does with one tab, in any browser. Since the last open(), `errors` holds console
    errors, exceptions and dialogs. `held` is "Control" or "Shift".
    """

    def __enter__(self):
        return self

    def open(self, path, width=1280, height=800, dark=False, fragment=""):
        self.prepare(width, height, dark)
        self.load("about:blank")
        self.load(Path(path).resolve().as_uri() + fragment)
        self.wait_for("document.readyState === 'complete'")  # the event may have been about:blank's
        self.settle()

    def settle(self):
        """Waits until what has happened so far is drawn."""
        self.run("""(async () => {
            for (let i = 0; i < 2; i++) {
                await new Promise(setTimeout);
                await new Promise(requestAnimationFrame);
            }
            await new Promise(requestAnimationFrame); })()""")

    def wait_for(self, condition):
        self.run(f"""(async () => {{
            while (!({condition}))
                await new Promise(requestAnimationFrame); }})()""")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})]"
                        ".map(node => node.textContent)")

    def middle(self, selector, text=""):
        """Scrolls to the first match that holds `text`, and gives its middle as x, y."""
        return self.run(f"""(() => {{
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(match => match.textContent.includes({json.dumps(text)}));
            node.scrollIntoView({{block: "nearest"}});
            const box = node.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2]; }})()""")

    def hover(self, x, y):
        self.pointer([(x, y)], is_pressed=False)
        self.settle()

    def click_at(self, x, y, held=None):
        self.drag((x, y), held=held)

    def drag(self, *points, held=None):
        self.pointer(points, held=held)
        self.settle()

    def click(self, selector, text=""):
        self.click_at(*self.middle(selector, text))

    def visit_all(self, tabs, subtabs):
        """Follows each link of the first selector, and each of the second on its page."""
        for tab in self.texts(tabs):
            self.click(tabs, tab)
            yield self.texts("main")[0]
            for subtab in self.texts(subtabs)[1:]:
                self.click(subtabs, subtab)
                yield self.texts("main")[0]

    def back(self):
        """Timers fire in order, so the report's late rewrite of its address is over by then."""
        self.run("""new Promise(done => {
            addEventListener("popstate", () => done(), {once: true});
            setTimeout(() => history.back(), 100); })""")
        self.settle()


class Browser(Page):
    """Chromium. `requests` holds every URL that was asked for since the last open()."""

    def __init__(self):
        self.errors, self.requests = [], []
        self._unread, self._serial, self._session, self._loaded = b"", 0, None, False
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        commands, self._commands = pipe_above_4()
        self._replies, replies = pipe_above_4()
        flags = FLAGS + [f"--user-data-dir={self._profile.name}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        self._process = subprocess.Popen(
            ["bash", "-c", f'exec chromium "$@" 3<&{commands} 4>&{replies}', "-", *flags,
             "about:blank"], pass_fds=(commands, replies), stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(commands)
        os.close(replies)
        tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(domain + ".enable")

    def __exit__(self, *_):
        os.close(self._commands)  # Chromium quits at the end of its pipe
        try:
            self._process.wait(20)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        os.close(self._replies)
        self._profile.cleanup()

    def _send(self, method, params):
        self._serial += 1
        message = {"id": self._serial, "method": method, "params": params}
        if self._session:
            message["sessionId"] = self._session
        with open(self._commands, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(message).encode() + b"\0")
        return self._serial

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], PATIENCE_S)[0], "Chromium does not answer"
            more = os.read(self._replies, 1 << 20)
            assert more, "Chromium has quit, or did not start"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        self._note(message.get("method"), message.get("params"))
        return message

    def _note(self, event, params):
        if event == "Page.loadEventFired":
            self._loaded = True
        elif event == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif event == "Runtime.exceptionThrown":
            self.errors.append(str(params["exceptionDetails"]))
        elif event == "Runtime.consoleAPICalled" and params["type"] in ("error", "assert"):
            self.errors.append(str(params["args"]))
        elif event == "Log.entryAdded" and params["entry"]["level"] == "error":
            self.errors.append(params["entry"]["text"])
        elif event == "Page.javascriptDialogOpening":
            self.errors.append("a dialog opened: " + params["message"])
            self._send("Page.handleJavaScriptDialog", {"accept": False})

    def call(self, method, **params):
        """Any command of the DevTools protocol."""
        serial = self._send(method, params)
        while (reply := self._receive()).get("id") != serial:
            pass
        assert "error" not in reply, f"{method}: {reply['error']}"
        return reply["result"]

    def prepare(self, width, height, dark):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])

    def load(self, url):
        self.errors, self.requests, self._loaded = [], [], False
        assert "errorText" not in self.call("Page.navigate", url=url), f"cannot load {url}"
        while not self._loaded:
            self._receive()

    def run(self, script):
        """The value of the script's last expression, awaited if it is a promise."""
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, f"{script}\n{reply['result'].get('description')}"
        return reply["result"].get("value")

    def pointer(self, points, is_pressed=True, held=None):
        def send(kind, point, **more):
            self.call("Input.dispatchMouseEvent", type="mouse" + kind, x=point[0], y=point[1],
                      modifiers=MODIFIERS[held], **more)

        send("Moved", points[0])
        if is_pressed:
            send("Pressed", points[0], button="left", clickCount=1)
            for point in points[1:]:
                send("Moved", point, button="left")
            send("Released", points[-1], button="left", clickCount=1)

    def wheel(self, x, y, down, held=None):
        self.call("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, deltaX=0, deltaY=down,
                  modifiers=MODIFIERS[held])

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def type(self, text):
        self.call("Input.insertText", text=text)
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
