"""A real browser with no network, driven over a pipe by Chrome's DevTools protocol."""

import base64
import json
import os
import subprocess
import time

from tests.tools import need_program

_OPTIONS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--remote-debugging-pipe"),
    *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_READY = """document.readyState === "complete"
    && [...document.querySelectorAll(".timeline .rows canvas")].every((canvas) => canvas.dataset.view)
    && [...document.querySelectorAll(".figure")].every((figure) => figure.querySelector(".xtick"))"""


class Browser:
    def __init__(self, directory):
        program = need_program("chromium", "chromium-browser", "google-chrome")
        # It reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", program, *_OPTIONS]
        self._process = subprocess.Popen(
            [*command, f"--user-data-dir={directory}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._received, self._count, self._session, self.errors = b"", 0, {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log"):
            self.send(f"{domain}.enable")

    def close(self):
        self._session = {}
        self.send("Browser.close")
        self._process.communicate(timeout=60)

    def send(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._next()).get("id") != self._count:
            if answer["method"] in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
                self.errors.append(answer["params"])
        assert "error" not in answer, answer
        return answer["result"]

    def _next(self):
        while b"\0" not in self._received:
            piece = os.read(self._process.stdout.fileno(), 1 << 20)
            assert piece, "the browser has ended"
            self._received += piece
        message, _, self._received = self._received.partition(b"\0")
        return json.loads(message)

    def __call__(self, expression):
        """The value of some JavaScript, in which `$` and `$$` find elements."""
        prelude = "const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];"
        code = f"{{ {prelude} {expression} }}"
        result = self.send("Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def until(self, expression):
        deadline = time.monotonic() + 120
        while not self(expression):
            assert not self.errors and time.monotonic() < deadline, (expression, self.errors)
            time.sleep(0.03)

    def open(self, url, width=1280, scheme="light"):
        self.send("Page.navigate", url="about:blank")
        self.until("location.href === 'about:blank'")
        self.send(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.send("Page.navigate", url=url)
        self.until(f"location.protocol === 'file:' && {_READY}")
        self(_FRAMES)

    def url(self):
        """Once the page has had time to bring it up to date."""
        return self("new Promise((done) => setTimeout(() => done(location.href), 200))")

    def text(self, selector):
        return self(f"$({json.dumps(selector)}).innerText")

    def texts(self, selector):
        """Of those that show."""
        return self(f"$$({json.dumps(selector)}).filter((e) => e.checkVisibility()).map((e) => e.innerText)")

    def box(self, selector, text=""):
        """Of the first such element that shows and has this text, which is brought into the window."""
        return self(
            f"""const e = $$({json.dumps(selector)})
                .find((e) => e.checkVisibility() && e.textContent.includes({json.dumps(text)}));
            e.scrollIntoView({{ block: "center" }});
            e.getClientRects()[0].toJSON()"""
        )

    def mouse(self, *steps):
        for kind, x, y in steps:
            button = "none" if kind == "Moved" else "left"
            self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button=button, clickCount=1)
        self(_FRAMES)

    def click_at(self, x, y):
        self.mouse(("Pressed", x, y), ("Released", x, y))

    def click(self, selector, text=""):
        box = self.box(selector, text)
        self.click_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def picture(self, path, top=0, height=None):
        width, whole = self("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": top, "width": width, "height": height or whole - top, "scale": 1}
        shot = self.send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(shot["data"]))
